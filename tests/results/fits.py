"""Fits made of given draws, laid out as any library would."""

import numpy as np
import xarray as xr


def fit_of(posterior, coords=None, dims=None, attrs=None, **groups):
    def dataset(group, variables):
        leading = [] if group == "observed_data" else ["chain", "draw"]
        named = {}
        for name, values in variables.items():
            own = [f"{name}_dim_{k}" for k in range(np.ndim(values) - len(leading))]
            named[name] = (leading + (dims or {}).get(name, own), values)
        used = {dim for axes, _ in named.values() for dim in axes}
        return xr.Dataset(named, {dim: labels for dim, labels in (coords or {}).items() if dim in used})

    groups = {"posterior": posterior, **groups}
    fit = xr.DataTree.from_dict({group: dataset(group, variables) for group, variables in groups.items()})
    fit.attrs = attrs or {}
    return fit


def noise(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape)
