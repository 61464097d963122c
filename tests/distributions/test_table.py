"""Every row of the table against its references. `table.py` says how to add one."""

import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.errors import DataError, ModelError
from tests.distributions import checks
from tests.distributions.checks import report
from tests.distributions.table import groups

GROUP_OF = {row: group for group, rows in groups().items() for row in rows}
DRAWS = 100_000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, right draws stray further once in a million.
CDF_DISTANCE = np.sqrt(np.log(2e6) / (2 * DRAWS))


def rows(having="points"):
    chosen = [row for row in GROUP_OF if having == "points" or getattr(row, having)]
    return pytest.mark.parametrize("row", chosen, ids=str)


def test_every_exported_distribution_has_a_row():
    exported = {
        name
        for name in px.distributions.__all__
        if isinstance(member := getattr(px, name), type) and issubclass(member, px.Distribution)
    }
    assert exported - {"Distribution"} == {row.distribution for row in GROUP_OF}


@rows()
def test_values_and_gradients_match_the_references(row, backend):
    report(checks.all_faults(row, checks.results(GROUP_OF[row], backend)[row]))


@rows()
def test_the_forms_chosen_from_constants_match_the_references(row):
    report(
        [
            fault
            for point in row.points
            for outputs in checks.with_constants(row, point)
            for fault in checks.faults(row, point, outputs)
        ]
    )


@rows("invalid")
def test_invalid_constant_parameters_are_refused(row):
    for parameters in row.invalid:
        with pytest.raises((ModelError, DataError), match=row.distribution):
            row.make(parameters)


@rows("invalid")
def test_invalid_variable_parameters_give_no_density_and_leak_nothing_into_a_gradient(row):
    x = row.points[-1].arguments[0]
    for parameters in row.invalid:
        arrays = [np.asarray(value, float) for value in (x, *parameters)]
        try:
            inputs, outputs = checks.trace(row, arrays, row.constant.split(), ["logp"])
        except (ModelError, DataError):
            assert row.constant, "only a constant can be refused"
            continue
        value, *gradients = graph.evaluate(list(outputs.values()), inputs)
        finite = all(np.isfinite(array).all() for array in arrays)
        assert value == -np.inf or (np.isnan(value) and not finite), parameters
        assert not finite or not any(map(np.any, gradients)), parameters


def _cdf(row, distribution, draws, probes):
    if row.tails or any(other.tails for other in GROUP_OF if other.distribution == row.distribution):
        return np.exp(distribution.logcdf(probes))
    if distribution.support.discrete:
        grid = np.arange(draws.min(), draws.max() + 1)
        return np.interp(probes, grid, np.cumsum(np.exp(distribution.logp(grid))))
    edges = np.linspace(draws.min(), draws.max(), 20_001)
    masses = np.exp(distribution.logp((edges[1:] + edges[:-1]) / 2)) * np.diff(edges)
    return np.interp(probes, edges[1:], np.cumsum(masses))


@rows("draws")
def test_draws_stay_in_the_support_and_follow_the_cdf(row):
    for parameters in row.draws:
        distribution = row.make(parameters)
        draws = np.sort(distribution.draw(DRAWS, seed=1))
        assert np.isfinite(distribution.logp(draws[[0, -1]])).all(), parameters
        # The largest value may stand for all that lies beyond the range of f64.
        probes = np.unique(draws[:: DRAWS // 50])
        probes = probes[probes < draws[-1]]
        if probes.size:
            observed = np.searchsorted(draws, probes, side="right") / DRAWS
            assert np.abs(observed - _cdf(row, distribution, draws, probes)).max() < CDF_DISTANCE, parameters


@rows("draws")
def test_array_parameters_give_a_draw_and_a_typical_point_for_each_element(row):
    distribution = row.make([np.stack([np.asarray(value, float)] * 3) for value in row.draws[0]])
    draws = distribution.draw((2,), seed=1)
    assert draws.shape == (2, 3)
    assert np.isfinite(distribution.logp(draws)).all()
    if (typical := distribution.typical()) is not None:
        assert np.isfinite(graph.evaluate([distribution.logp(typical).node])[0]).all()
