"""Masks, nulls and labels are heeded on every way by which plain values enter a model."""

import numpy as np
import pandas as pd
import pytest

import pyxmc as px
from pyxmc.modelling import joint_density

MASKED = np.ma.array([1.0, -99.0, 3.0], mask=[False, True, False])
CODES = np.ma.array([0, 1, 2], mask=[False, True, False])
SHUFFLED = pd.Series([0, 1, 2], index=[2, 0, 1])
NULLABLE = pd.DataFrame({"u": np.ones(3), "v": pd.array([1, None, 3], dtype="Int64")})


@pytest.mark.parametrize(
    ("mean", "message"),
    [
        (lambda a: a[SHUFFLED], "indexes"),
        (lambda a: px.math.take(a, SHUFFLED), "indexes"),
        (lambda a: a * px.math.exp(SHUFFLED), "indexes"),
        (lambda a: a * px.math.asarray(SHUFFLED), "indexes"),
        (lambda a: a * px.math.astype(SHUFFLED, float), "indexes"),
        (lambda a: px.math.repeat(a, SHUFFLED), "indexes"),
        (lambda a: a * px.jit(px.math.exp)(SHUFFLED), "indexes"),
        (lambda a: a[:2] @ [np.ones(3), SHUFFLED], "indexes"),
        (lambda a: (a * ([SHUFFLED],))[0, 0], "indexes"),
        (lambda a: a[:1] @ px.data("x", [SHUFFLED]), "indexes"),
        (lambda a: a[:1] @ px.frozen("x", [SHUFFLED]), "indexes"),
        (lambda a: a[px.index("group", [SHUFFLED])][0], "indexes"),
        (lambda a: (a * [MASKED, MASKED]).sum(axis=0), "nan in row 0, column 1"),
        (lambda a: a * px.math.astype(MASKED, int), "nan in row 1"),
        (lambda a: MASKED * a, "nan in row 1"),
        (lambda a: (a * px.data("x", [CODES, [0, 1, 2]])).sum(axis=0), "nan in row 0, column 1"),
        (lambda a: (a * px.frozen("x", [CODES, CODES])).sum(axis=0), "nan in row 0, column 1"),
        (lambda a: (a * px.math.transpose([CODES] * 3)).sum(axis=0), "nan in row 1, column 0"),
        (lambda a: a * [1, None, 3], "nan in row 1"),
        (lambda a: a * pd.Series([True, None, False], dtype="boolean"), "nan in row 1"),
        (lambda a: NULLABLE @ a[:2], "nan in row 1, column 1"),
    ],
)
def test_a_predictor_or_index_that_does_not_fit_its_outcome_is_refused(mean, message):
    with pytest.raises(px.DataError, match=f"'y'.*{message}"):
        with px.Model() as model:
            px.Normal("y", mean(px.Normal("a", shape=3)), observed=pd.Series(np.ones(3)))
        joint_density(model)


@pytest.mark.parametrize("rows", [[MASKED, MASKED], (MASKED.astype(object), [1, pd.NA, 3])])
def test_the_value_under_a_mask_is_not_used_in_a_list_of_arrays(rows):
    with px.Model() as model, pytest.warns(px.PyxmcWarning, match="missing 2 of its 6"):
        px.Poisson("y", px.HalfNormal("rate"), observed=rows)
    np.testing.assert_array_equal(model.trace.variables["y"].observed, [[1, np.nan, 3]] * 2)


def test_ragged_observations_are_refused_by_name():
    with px.Model(), pytest.raises(px.DataError, match=r"'y'.*inhomogeneous"):
        px.Normal("y", observed=[[1, 2], [3]])


@pytest.mark.parametrize("mask", [np.ma.nomask, False])
def test_a_masked_array_with_nothing_masked_is_plain_data(mask):
    def density(wrap):
        with px.Model() as model:
            a = px.Normal("a", shape=3)
            mean = wrap([0.5, 1.0, 2.0]) * a[wrap([2, 0, 0])] + px.data("x", wrap([1, 2, 3]))
            observed = [wrap([1.0, 2.0, 3.0]), wrap([0.0, 1.0, 0.0])]
            px.Normal("y", mean + a[wrap([True, False, False])], wrap([1, 2, 3]), observed=observed)
        return px.compile(model, backend="numpy").logp_and_grad(np.array([0.1, -0.2, 0.3]))

    np.testing.assert_equal(density(lambda x: np.ma.array(x, mask=mask)), density(np.array))


def test_a_masked_label_in_a_list_of_arrays_is_missing():
    with px.Model(), pytest.raises(px.DataError, match=r"label at index \(1, 1\) is missing"):
        px.index("group", [[0, 1, 2], CODES])


def test_an_observation_is_shown_with_its_own_bound():
    with px.Model(), pytest.raises(px.DataError, match=r"in \[0, 3\], but it is 4"):
        px.Binomial("y", [5, 3], px.Beta("p", 1, 1), observed=[2, 4])


def test_a_masked_outcome_stays_missing_as_a_boolean():
    np.testing.assert_array_equal(px.math.astype(CODES, bool), [0, np.nan, 1])
