"""Which observations count as being at a bound of `Censored`."""

import numpy as np
import pytest
from scipy import stats

import pyxmc as px


def censored(observed, sigma=1, **bounds):
    with px.Model() as model:
        px.Censored("y", px.Normal.dist(px.Flat("mu"), sigma), observed=observed, **bounds)
    return model


@pytest.mark.parametrize("limit", [0.1, 0.7, np.log(5)])  # in f32, 0.1 rounds up and 0.7 down
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_data_that_round_to_either_side_of_a_bound_are_censored(density_at, limit, dtype):
    data = np.array([-limit, 0, limit], dtype)
    data[0] = np.nextafter(data[0], dtype(0))
    expected = 2 * stats.norm.logsf(limit) + stats.norm.logpdf(0)
    assert density_at(censored(data, lower=-limit, upper=limit), mu=0) == pytest.approx(expected, rel=1e-12)


def test_a_bound_in_f32_meets_data_in_f64(density_at):
    model = censored([0.1, 0.7], upper=np.float32([0.1, 0.7]))
    assert density_at(model, mu=0) == pytest.approx(stats.norm.logsf([0.1, 0.7]).sum(), rel=1e-7)


@pytest.mark.parametrize(("value", "limit"), [(999.9999, 1000), (1_700_000_128, 1_700_000_129)])
def test_a_precise_value_near_a_bound_stays_exact(density_at, value, limit):
    model = censored(value, sigma=10, upper=limit)
    assert density_at(model, mu=limit) == pytest.approx(stats.norm.logpdf(value, limit, 10))


def test_a_mixture_reads_data_as_its_censored_components_do(density_at):
    with px.Model() as model:
        parts = [px.Censored.dist(px.Normal.dist(mu), upper=0.7) for mu in (px.Flat("mu"), 0)]
        px.Mixture("y", [0.5, 0.5], parts, observed=np.float32([0.7]))
    assert density_at(model, mu=0) == pytest.approx(stats.norm.logsf(0.7))
