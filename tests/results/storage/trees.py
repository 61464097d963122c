"""A small fit, and a comparison that is stricter than xarray's."""

import numpy as np
import xarray as xr

from pyxmc.results import Labelled, build_tree


def small_fit():
    rng = np.random.default_rng(1)
    groups = {
        "posterior": {
            "theta": Labelled(rng.normal(size=(2, 20, 2)), ("school",)),
            "mu": Labelled(rng.normal(size=(2, 20))),
        },
        "sample_stats": {"diverging": Labelled(rng.random((2, 20)) < 0.2)},
        "observed_data": {"y": Labelled(np.array([3, 1]), ("school",))},
    }
    return build_tree(
        groups, {"school": np.array(["B", "A"])}, {"seed": 2**63 - 1, "layout": "", "time": 0.1}
    )


def assert_same(actual, expected):
    """Identical, also in order, in dtypes and in the types of attrs and labels."""
    xr.testing.assert_identical(actual, expected)
    assert _outline(actual) == _outline(expected)


def _outline(tree):
    def described(variable):
        items = repr(variable.values.tolist()) if variable.dtype == object else None
        return variable.dtype, variable.dims, repr(variable.attrs), items

    return [
        (
            node.path,
            repr(node.attrs),
            [(name, described(node.variables[name])) for name in node.data_vars],
            {name: described(node.coords[name]) for name in node.coords},
            [name for name in node.coords if name in node.dims and node.name != "stacked"],
        )
        for node in tree.subtree
    ]
