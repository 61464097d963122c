"""What a model reads by position gives a warning when a dim's labels have moved, and only then."""

import numpy as np
import pandas as pd
import pytest

import pyxmc as px
from tests.prediction.fits import fit_at

pytestmark = pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")
MOVED = "'y' depends on the positions of the labels of 'group'"
SIZES = np.array([1.0, 20.0, 300.0])


@px.model
def grouped(group, term, y=None, levels=None):
    codes = px.index("group", group, levels)
    px.Normal("y", px.Normal("alpha", dims="group")[codes] + term(px.Normal("beta"), codes), 1e-9, observed=y)


def fit_with(term):
    return fit_at(grouped(list("abc"), term, np.zeros(3)), 2, alpha=[1.0, 2.0, 3.0], beta=10.0)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (lambda beta, codes: px.math.where(codes == 0, 0, beta), 13),
        (lambda beta, codes: beta * codes, 23),
        (lambda beta, codes: px.math.stack([0, beta, -beta])[codes], -7),
        (lambda beta, codes: beta * SIZES[codes], 3003),
        (lambda beta, codes: beta * px.frozen("size", SIZES)[codes], 3003),
    ],
)
def test_codes_used_as_positions_warn_and_the_advice_works(term, expected):
    fit = fit_with(term)
    with pytest.warns(px.PyxmcWarning, match=MOVED):
        px.predict(grouped(["c"], term), fit)
    with pytest.warns(px.PyxmcWarning, match=MOVED):
        px.log_likelihood(grouped(["c"], term, [0.0]), fit)
    right = px.predict(grouped(["c"], term, levels=list("abc")), fit)
    np.testing.assert_allclose(right.predictions["y"], expected)


@pytest.mark.parametrize("group", [["c"], ["c", "NEW", "OTHER", "a"], pd.Categorical(["a"], list("cba"))])
def test_codes_that_only_pick_labelled_elements_are_silent(group):
    def term(beta, codes):
        return beta

    new = px.predict(grouped(group, term), fit_with(term), new_levels="allow")
    np.testing.assert_allclose(new.predictions["y"][..., 0], {"a": 11, "c": 13}[group[0]])


def test_a_frozen_value_for_each_group_warns_of_a_new_group():
    def term(beta, codes):
        return beta * px.frozen("size", SIZES)[codes]

    with pytest.warns(px.PyxmcWarning, match="frozen value 'size' has an axis as long as 'group'"):
        px.predict(grouped(["NEW"], term), fit_with(term), new_levels="allow")


def test_frozen_column_means_warn_when_the_columns_are_in_another_order():
    @px.model
    def centred(table, y=None):
        table = px.data("table", table, dims=("row", "column"))
        slopes = px.Normal("slopes", dims="column")
        px.Normal("y", (table - px.frozen("means", table.mean(axis=0))) @ slopes, 1, observed=y)

    table = pd.DataFrame({"a": [1.0, 2.0, 3.0], "b": [100.0, 200.0, 300.0]})
    fit = fit_at(centred(table, np.zeros(3)), 2, slopes=[1.0, 2.0])
    px.predict(centred(table[1:]), fit)
    with pytest.warns(px.PyxmcWarning, match="frozen value 'means' has an axis as long as 'column'"):
        px.predict(centred(table[["b", "a"]]), fit)


@pytest.mark.parametrize(
    "labels", [["control", "treated"], [2020, 2021], pd.date_range("2025-01-01", periods=2)]
)
def test_a_saved_fit_keeps_the_labels_of_a_dim_that_no_variable_has(labels, tmp_path):
    @px.model
    def arms(group, y=None):
        px.Normal("y", px.Normal("beta") * px.index("group", group), 1, observed=y)

    px.save(fit_at(arms(labels, [0.0, 1.0]), 2, beta=1.0), tmp_path / "fit.nc")
    fit = px.load(tmp_path / "fit.nc")
    px.predict(arms(labels[::-1]), fit)
    with pytest.warns(px.PyxmcWarning, match=MOVED):
        px.predict(arms(labels[1:]), fit)
