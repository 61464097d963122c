"""The DataTree that every method of inference returns."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.modelling import JointDensity
from pyxmc.modelling.labels import keys
from pyxmc.modelling.positions import CHECKSUM
from pyxmc.modelling.snapshots import snapshot
from pyxmc.prediction.renumbering import OTHER_LABELS
from pyxmc.results import Labelled, build_tree

if TYPE_CHECKING:
    import xarray as xr


def assemble_fit(
    joint: JointDensity,
    posterior: Mapping[str, np.ndarray],
    statistics: Mapping[str, np.ndarray],
    attrs: Mapping[str, str | int | float],
) -> xr.DataTree:
    """The draws, each (chain, draw, ...), with the model's labels and a copy of its data."""

    def labelled(arrays: Mapping[str, np.ndarray], copy: bool) -> dict[str, Labelled]:
        return {name: Labelled(snapshot(x) if copy else x, joint.dims[name]) for name, x in arrays.items()}

    groups = {
        "posterior": labelled(posterior, copy=False),
        "sample_stats": {name: Labelled(values) for name, values in statistics.items()},
        "observed_data": labelled(joint.observed_data, copy=True),
        "constant_data": labelled(joint.constant_data, copy=True),
    }
    tree = build_tree(groups, joint.coords, attrs)
    tree.attrs["model"] = joint.description
    for name in joint.checksums.keys() & posterior.keys():
        tree["posterior"].variables[name].attrs[CHECKSUM] = joint.checksums[name]
    used = {dim for group in tree.children.values() for dim in group.dims}
    others = {dim: list(map(str, keys(labels))) for dim, labels in joint.coords.items() if dim not in used}
    if others and posterior:
        tree["posterior"].attrs[OTHER_LABELS] = json.dumps(others)
    return tree
