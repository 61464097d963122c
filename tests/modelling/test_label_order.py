"""Each model is right with its data in the dim's order, and is refused with the same data in another."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pyxmc as px
from pyxmc.modelling import joint_density

COORDS = {"county": ["Cass", "Pine", "Rice"], "measure": ["radon", "uranium"]}
SHUFFLED = pd.Series({"Pine": 2.0, "Rice": 3.0, "Cass": 1.0})
ORDERED = SHUFFLED.sort_index()
BOTH = ("measure", "county")


def as_xarray(s):
    return xr.DataArray(s, dims="county")


def codes():
    return px.index("county", 2 * COORDS["county"])


def table(s):
    return pd.DataFrame({"u": s.to_numpy(), "v": np.arange(3)})[["u", "v"] if s is ORDERED else ["v", "u"]]


def square(s):
    array = xr.DataArray(np.eye(3), dims=("i", "j"))
    return array if s is ORDERED else array.T


USES = {
    "no dims": lambda a, s: px.Normal("y", a * s),
    "sum": lambda a, s: px.Normal("y", (a * s).sum()),
    "potential": lambda a, s: px.Potential("y", -((a - s) ** 2)),
    "two arguments": lambda a, s: px.Normal("y", a, s),
    "observed": lambda a, s: px.Normal("y", 2 * a, observed=s),
    "observed xarray": lambda a, s: px.Normal("y", a, observed=as_xarray(s).rename(county="place")),
    "observed list": lambda a, s: px.Normal("y", a, observed=[s, s]),
    "observed list with dims": lambda a, s: px.Normal("y", observed=[as_xarray(s)] * 2, dims=BOTH),
    "list as an argument": lambda a, s: px.Normal("y", [s, s], dims=BOTH),
    "list in arithmetic": lambda a, s: px.Normal("y", px.Normal("b", shape=2) @ [s, 2 * s], dims="county"),
    "list in a product": lambda a, s: px.Normal("y", [s, 2 * s] @ a),
    "list in data": lambda a, s: px.data("x", [s, 2 * s], dims=BOTH),
    "mixed list in data": lambda a, s: px.data("x", [s, ORDERED], dims=("measure", None)),
    "mixed indexes": lambda a, s: px.Normal("y", observed=[s, ORDERED]),
    "mixed columns": lambda a, s: px.Normal("y", observed=[table(s), table(ORDERED)]),
    "mixed dims": lambda a, s: px.Normal("y", observed=[square(s), square(ORDERED)]),
    "xarray": lambda a, s: px.Normal("y", a * as_xarray(s)),
    "xarray indexed": lambda a, s: px.Normal("y", (a * as_xarray(s))[codes()]),
    "columns": lambda a, s: px.Normal("y", a * pd.DataFrame([s, 2 * s])),
    "functions": lambda a, s: px.Normal("y", a * px.math.sqrt(px.math.log(s))),
    "astype": lambda a, s: px.Normal("y", a * px.math.astype(s > 1, int)),
    "stack": lambda a, s: px.Normal("y", a * px.math.stack([s, 2 * s])),
    "beside aligned data": lambda a, s: px.Normal(
        "y", px.Normal("b") * (px.data("x", s, dims="county") - 1), observed=s
    ),
}


def declare(use, column):
    with px.Model(coords=COORDS) as model:
        use(px.Normal("a", dims="county"), column)
    joint_density(model)


@pytest.mark.parametrize("use", USES)
def test_labels_in_another_order_are_refused(use):
    declare(USES[use], ORDERED)
    with pytest.raises(px.DataError, match=r"order|indexes of"):
        declare(USES[use], SHUFFLED)


RIGHT = {
    "a row for each group": lambda a, s: px.Normal(
        "y", (a + px.data("u", s, dims="county"))[px.index("county", s.index)] * s, observed=s
    ),
    "own codes": lambda a, s: px.Normal("y", a[np.array([1, 2, 0])] * px.math.log(s), observed=s),
    "reordered by a function": lambda a, s: px.Normal("y", a * px.math.take(s, [2, 0, 1])),
    "unrelated": lambda a, s: px.Normal("y", a.sum() * s, observed=s),
    "aligned": lambda a, s: px.Normal("y", a, observed=px.data("x", s, dims="county")),
}


@pytest.mark.parametrize("use", RIGHT)
def test_another_order_is_accepted_where_it_does_not_meet_the_dim(use):
    declare(RIGHT[use], SHUFFLED)


def test_a_list_in_data_keeps_its_rows_beside_the_outcome():
    column = pd.Series([5.0, 6.0, 7.0], index=[2, 0, 1])
    with px.Model(coords={"row": range(3)}) as model:
        x = px.data("x", [column, 2 * column], dims=("feature", "row"))
        px.Normal("y", px.Normal("b", shape=2) @ x, observed=column)
    joint_density(model)
    np.testing.assert_array_equal(x, [[5, 6, 7], [10, 12, 14]])


def test_a_listed_argument_may_hold_other_rows_but_not_the_same_in_another_order():
    @px.model
    def regression(columns):
        px.Normal("y", np.column_stack(columns) @ px.Normal("b", shape=2), observed=np.ones(3))

    joint_density(regression([SHUFFLED, SHUFFLED.rename(str.upper)]))
    with pytest.raises(px.DataError, match="item 1 of the argument 'columns' and item 0"):
        joint_density(regression([SHUFFLED, ORDERED]))
