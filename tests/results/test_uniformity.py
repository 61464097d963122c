"""The tests of ranks give exact p-values, and measure shifts and widths."""

import itertools

import numpy as np
import pytest
from scipy import stats

from pyxmc.results.uniformity import shape_test, shift_test, width_test

TESTS = {
    "shift": lambda ranks, top: shift_test(ranks, top)[1],
    "width": lambda ranks, top: width_test(ranks, top)[1],
    "shape": shape_test,
}


def ranks_in_normal(mean, sd, fits=20_000):
    """Of standard normal truths among 100 draws of another normal."""
    rng = np.random.default_rng(1)
    return rng.binomial(100, stats.norm.cdf(rng.normal(size=(fits, 1)), mean, sd))


@pytest.mark.parametrize("name", TESTS)
def test_over_every_possible_set_of_ranks_a_p_value_is_the_chance_of_one_so_small(name):
    p = TESTS[name](np.array(list(itertools.product(range(5), repeat=6))).T, 4)
    levels = np.unique(p)
    chances = np.array([np.mean(p <= level + 1e-12) for level in levels])
    assert (chances <= levels + 1e-9).all()
    # Twice one tail overstates the chance of both, where they are not alike.
    assert (chances >= levels / (2 if name == "width" else 1) - 1e-9).all()


@pytest.mark.parametrize("name", TESTS)
def test_uniform_ranks_of_many_fits_raise_alarms_at_the_stated_rate(name):
    p = TESTS[name](np.random.default_rng(2).integers(101, size=(300, 600)), 100)
    assert abs(np.mean(p <= 0.2) - 0.2) < 4 * np.sqrt(0.2 * 0.8 / 600)


def test_a_shift_is_measured_in_posterior_sds():
    shift, p = shift_test(ranks_in_normal(0.2, 1), 100)
    assert shift == pytest.approx(0.2, abs=0.03) and p < 1e-9


@pytest.mark.parametrize("sd", [0.9, 1.1])
def test_a_width_is_measured_as_a_ratio(sd):
    width, p = width_test(ranks_in_normal(0, sd), 100)
    assert width == pytest.approx(sd, abs=0.025) and p < 1e-9


def test_a_wrong_shape_with_the_right_mean_and_width_is_found_by_the_bands_alone():
    ranks = np.tile([16, 84], 100)[:, None]
    assert shift_test(ranks, 100)[1] > 0.5 and width_test(ranks, 100)[1] > 0.5
    assert shape_test(ranks, 100) < 1e-9
