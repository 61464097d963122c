"""L-BFGS, and the normal that its curvature gives."""

import numpy as np
from scipy import optimize, stats

from pyxmc.inference.approximations.lbfgs import Curvature, Point, ascend


def test_it_climbs_a_curved_valley():
    *_, (top, _) = ascend(
        lambda x: (-optimize.rosen(x), -optimize.rosen_der(x)), np.full(6, -0.5), 500, 1e-14
    )
    np.testing.assert_allclose(top.x, 1, atol=1e-5)


def test_it_steps_back_from_where_there_is_no_density():
    def gamma(x):
        return (np.log(x[0]) - 1e3 * x[0], 1 / x - 1e3) if x[0] > 0 else (np.nan, x * np.nan)

    *_, (top, _) = ascend(gamma, np.array([5.0]), 200, 1e-14)
    np.testing.assert_allclose(top.x, 1e-3, rtol=1e-5)


def test_the_normal_has_the_covariance_of_the_bfgs_recursion():
    rng, dim = np.random.default_rng(1), 9
    factor = rng.normal(size=(dim, dim))
    curvature = Curvature(np.ones(dim))
    for count, step in enumerate(rng.normal(size=(7, dim)), 1):  # first of low rank, then of full
        curvature = curvature.updated(step, factor @ factor.T @ step)
        assert len(curvature.steps) == count
        covariance = np.diag(curvature.diagonal)
        for s, y in zip(curvature.steps, curvature.falls, strict=True):
            turn = np.eye(dim) - np.outer(s, y)
            covariance = turn @ covariance @ turn.T + np.outer(s, s)
        gradient, points = rng.normal(size=dim), rng.normal(size=(3, dim))
        gaussian = curvature.gaussian(Point(np.zeros(dim), 0.0, gradient))
        expected = stats.multivariate_normal(covariance @ gradient, covariance).logpdf(points)
        np.testing.assert_allclose(gaussian.log_density(points), expected)
        np.testing.assert_allclose(gaussian.variances, np.diag(covariance))
        np.testing.assert_allclose(gaussian.conditional_variances, 1 / np.diag(np.linalg.inv(covariance)))
