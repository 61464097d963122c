"""Outcomes beside data that the model simulated."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.results.reporting.charts import Axis, Chart, bin_edges, histogram_axes, inliers
from pyxmc.results.scalars import attrs_of, draws_in, group_of, spaced

if TYPE_CHECKING:
    import xarray as xr

_MOST_OUTCOMES = 6
_MOST_DRAWS = 400
_MOST_ROWS = 5000
_MOST_INTERVALS = 80
_CALIBRATION_BINS = 10
_BANDS = [0.05, 0.25, 0.75, 0.95]


@dataclass(frozen=True)
class Check:
    name: str
    charts: list[Chart]
    remarks: list[str]


def checks(fit: xr.DataTree, group: str) -> tuple[list[Check], int]:
    """Of the first outcomes in a predictive group, and how many are left out."""
    if (simulated := group_of(fit, group)) is None:
        return [], 0
    data = group_of(fit, "observed_data")
    observed = {} if data is None else {k: v for k, v in data.data_vars.items() if v.dtype.kind in "biuf"}
    outcomes = [name for name, array in draws_in(simulated).items() if array.size]
    names = sorted(outcomes, key=lambda name: name not in observed)[:_MOST_OUTCOMES]
    model = str(attrs_of(fit).get("model", ""))
    found = [
        _check(
            name, simulated[name].transpose("chain", "draw", ...), observed.get(name), _has_flags(model, name)
        )
        for name in names
    ]
    return found, len(outcomes) - len(names)


def _has_flags(model: str, name: str) -> bool:
    return bool(re.search(rf"^ +{re.escape(name)}(\[.*\])? ~ Censored\(.*censored=", model, re.M))


def _check(name: str, simulated: xr.DataArray, observed: xr.DataArray | None, censored: bool) -> Check:
    remarks = []
    if observed is not None and (observed := _aligned(observed, simulated)) is None:
        remarks.append("The simulated rows are not those of the data, so the two are not compared.")
    shape = simulated.shape[2:] or (1,)
    usable = np.arange(math.prod(shape)) if observed is None else np.flatnonzero(np.isfinite(observed.values))
    if not usable.size:
        return Check(name, [], ["All of its values are missing."])
    rows = usable[spaced(len(usable), _MOST_ROWS)]
    if len(rows) < len(usable):
        remarks.append(f"This shows {len(rows):,} of its {len(usable):,} values.")
    chain, draw = np.unravel_index(spaced(math.prod(simulated.shape[:2]), _MOST_DRAWS), simulated.shape[:2])
    values = simulated.values if simulated.ndim > 2 else simulated.values[:, :, None]
    draws = values[chain[:, None], draw[:, None], *np.unravel_index(rows, shape)].astype(float)
    data = None if observed is None else observed.values.ravel()[rows].astype(float)
    histogram, outside = _histograms(name, draws, data)
    if outside >= 0.005:
        remarks.append(f"{outside:.1%} of the simulated values lie beyond the histogram, or are not finite.")
    if data is None:
        return Check(name, [histogram], remarks)
    if censored:
        remarks.append("The simulated values are not censored, so they should lie beyond the data that are.")
    if np.isin(draws, (0, 1)).all() and np.isin(data, (0, 1)).all():
        return Check(name, [histogram, _calibration(name, draws, data)], remarks)
    bands = np.quantile(draws, _BANDS, axis=0, method="nearest")
    if not censored:
        covered, expected = (np.mean((bands[0] <= x) & (x <= bands[3])) for x in (data, draws))
        remarks.insert(
            0,
            f"The 90% intervals hold {covered:.0%} of the data, and {expected:.0%} of the simulated values.",
        )
    return Check(name, [histogram, _intervals(name, bands, data)], remarks)


def _aligned(observed: xr.DataArray, simulated: xr.DataArray) -> xr.DataArray | None:
    """The data in the order of the simulated rows, if they are the same rows."""
    dims = simulated.dims[2:]
    if set(observed.dims) == set(dims):
        observed = observed.transpose(*dims)
    shared = [dim for dim in dims if dim in observed.indexes and dim in simulated.indexes]
    same = all(observed.indexes[dim].equals(simulated.indexes[dim]) for dim in shared)
    # Some libraries give a single observation an axis.
    return observed if same and (observed.shape or (1,)) == (simulated.shape[2:] or (1,)) else None


def _histograms(name: str, draws: np.ndarray, data: np.ndarray | None) -> tuple[Chart, float]:
    """And the share of the draws that it leaves out."""
    few = draws.shape[1] < 20  # a histogram of each simulated set would be noise
    shown = inliers(draws, 0.01) if data is None else np.concatenate([inliers(draws, 0.01), data])
    edges = bin_edges(shown, 30 if few else int(np.clip(1.5 * math.sqrt(draws.shape[1]), 10, 40)))
    counts = np.array([np.histogram(row[np.isfinite(row)], edges)[0] for row in draws])
    bands = np.array([0 * counts[0], counts.sum(axis=0)]) if few else np.quantile(counts, _BANDS, axis=0)
    seen = np.zeros(1) if data is None or few else np.histogram(data, edges)[0]
    x, y = histogram_axes(
        edges, float(max(bands.max(), seen.max())), f"{name}, with all simulated sets pooled" if few else name
    )
    y = y if few else Axis(y.low, y.high, "rows", whole=True)
    chart = Chart(f"Histograms of {name}, simulated and observed", x, y)
    chart.band("outer", edges, bands[0], bands[-1])
    if not few:
        chart.band("inner", edges, bands[1], bands[2])
    if data is not None and few:
        chart.spans("observed", data, 0, y.high / 5)
    elif data is not None:
        chart.steps("observed", edges, seen)
    return chart, 1 - counts.sum() / draws.size


def _intervals(name: str, bands: np.ndarray, data: np.ndarray) -> Chart:
    rows = np.argsort(bands[1] + bands[2], kind="stable")[spaced(len(data), _MOST_INTERVALS)]
    some = f"{len(rows)} of the " if len(rows) < len(data) else ""
    x = Axis(0, len(rows), f"{some}rows, in order of their predictions", ticked=False)
    return _beside(f"Intervals of {name}", x, name, bands[:, rows], data[rows])


def _calibration(name: str, draws: np.ndarray, data: np.ndarray) -> Chart:
    """An interval of a 0 or a 1 says nothing, so rows of similar probability are pooled."""
    # Sorting by the very draws that are then averaged would put their noise into the slope.
    sorting, rest = (draws[::2], draws[1::2]) if len(draws) > 1 else (draws, draws)
    groups = np.array_split(np.argsort(sorting.mean(axis=0)), np.clip(len(data) // 10, 1, _CALIBRATION_BINS))
    bands = np.quantile([rest[:, group].mean(axis=1) for group in groups], _BANDS, axis=1)
    x = Axis(0, len(groups), "groups of rows, in order of their probability", ticked=False)
    shares = np.array([data[group].mean() for group in groups])
    return _beside(f"Calibration of {name}", x, f"share with {name} = 1", bands, shares)


def _beside(description: str, x: Axis, title: str, bands: np.ndarray, data: np.ndarray) -> Chart:
    chart = Chart(description, x, Axis.round(np.concatenate([bands.ravel(), data]), title))
    places = np.arange(len(data)) + 0.5
    chart.spans("outer", places, bands[0], bands[3])
    chart.spans("inner", places, bands[1], bands[2])
    chart.dots("observed", places, data)
    return chart
