"""Each kind of bad data is refused for every row of the table of distributions."""

import numpy as np
import pytest

import pyxmc as px
from pyxmc.distributions.constraints import Interval
from pyxmc.distributions.registration import Declaration
from pyxmc.math.tensor import value_of
from pyxmc.modelling import joint_density
from tests.distributions.test_table import GROUP_OF

ROWS = [row for row in GROUP_OF if row.draws]
every_row = pytest.mark.parametrize("row", ROWS, ids=str)


def example(row):
    """Valid parameters, and three observations."""
    parameters = [np.asarray(value, float) for value in row.draws[0]]
    return parameters, row.make(parameters).draw(3, seed=1).astype(float)


def declare(row, parameters, observed):
    """A model whose outcome has the row's distribution. `parameters` is given a variable that starts at 0."""
    with px.Model() as model:
        given = parameters(px.Normal("b", 0, 1e-9))
        with model.trace.blame("y"):
            model.trace.add_variable("y", row.make(given), Declaration(None, None, observed, None, None, {}))
    return model


def refusal(error, message, *arguments):
    with pytest.raises(error, match=message) as caught:
        joint_density(declare(*arguments))
    assert f"\n  at {__file__}:" in str(caught.value)


@every_row
def test_data_off_the_support_are_refused_with_their_row(row):
    parameters, observed = example(row)
    support = row.make(parameters).support
    outside = [np.inf, -np.inf, *([0.5] if support.discrete else [])]
    if isinstance(support, Interval):
        outside += [value_of(support.lower).min() - 1, value_of(support.upper).max() + 1]
    for value in outside:
        observed[1] = value
        refusal(px.DataError, r"'y'.*(row 1|index \(1,)", row, lambda b: parameters, observed)


@every_row
def test_a_nan_predictor_is_refused_in_each_argument(row):
    parameters, observed = example(row)
    for position, name in enumerate(row.names.split()):
        if name not in row.constant.split():
            spoilt = parameters[position].copy()
            spoilt.flat[-1] = np.nan

            def given(b, position=position, spoilt=spoilt):
                return [*parameters[:position], spoilt + b * 0.5, *parameters[position + 1 :]]

            refusal(px.DataError, "'y'.*nan", row, given, observed)


@every_row
def test_arguments_that_broadcast_beyond_the_observations_are_refused(row):
    parameters, observed = example(row)
    distribution = row.make(parameters)
    column = distribution.with_shape((3, 1, *distribution.shape))
    with px.Model() as model, pytest.raises(px.ModelError, match=r"\(3, 1.*\(3,"):
        model.trace.add_variable("y", column, Declaration(None, None, observed, None, None, {}))


@every_row
def test_the_value_under_a_mask_is_never_used(row):
    parameters, observed = example(row)
    masked = np.ma.array(observed.copy())
    masked[1] = -1e99
    masked[1] = np.ma.masked
    observed[1] = np.nan
    with pytest.warns(px.PyxmcWarning, match="imputed as 'y_unobserved'"):
        model = declare(row, lambda b: parameters, masked)
    np.testing.assert_array_equal(model.trace.variables["y"].observed, observed)
