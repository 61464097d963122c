"""The kernels against their formulas."""

import numpy as np
import pytest
from scipy import special

import pyxmc as px
from pyxmc import gp

X = np.array([[0.0, 1.0], [0.7, -0.4], [0.0, 1.0], [3.0, 0.2]])  # the first and third coincide
THETA = np.array([0.8, 1.7, 1.3])  # two lengthscales and an amplitude


def radius(gaps, lengthscale):
    return np.linalg.norm(gaps / lengthscale, axis=-1)


def matern(nu):
    def formula(gaps, lengthscale):
        s = np.maximum(np.sqrt(2 * nu) * radius(gaps, lengthscale), 1e-30)
        return 2 ** (1 - nu) / special.gamma(nu) * s**nu * special.kv(nu, s)

    return formula


STATIONARY = [
    (gp.ExpQuad, lambda gaps, scale: np.exp(-(radius(gaps, scale) ** 2) / 2)),
    (gp.Matern12, matern(0.5)),
    (gp.Matern32, matern(1.5)),
    (gp.Matern52, matern(2.5)),
    (
        lambda scale, size: gp.RationalQuadratic(scale, 1.5, size),
        lambda gaps, scale: (1 + radius(gaps, scale) ** 2 / 3) ** -1.5,
    ),
    (
        lambda scale, size: gp.Periodic(scale, [2, 5], size),
        lambda gaps, scale: np.exp(-2 * radius(np.sin(np.pi * gaps / [2, 5]), scale) ** 2),
    ),
]


def test_values_and_gradients_match_the_formulas_where_points_coincide(backend):
    weights = np.random.default_rng(1).normal(size=(4, 4))
    cases = [(*pair, scale) for pair in STATIONARY for scale in (0, slice(2))]

    def summaries(theta):
        results = []
        for kernel, _, scale in cases:
            function = px.value_and_grad(lambda t, k=kernel, s=scale: (k(t[s], t[2])(X) * weights).sum())
            value, gradient = function(theta)
            results.append(px.math.concatenate([value[None], gradient]))
        return px.math.stack(results)

    for got, (_, formula, scale) in zip(px.jit(summaries, backend=backend)(THETA), cases, strict=True):

        def reference(t, formula=formula, scale=scale):
            return (t[2] ** 2 * formula(X[:, None] - X, t[scale]) * weights).sum()

        assert got[0] == pytest.approx(reference(THETA), rel=1e-11)
        slopes = [(reference(THETA + step) - reference(THETA - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
        np.testing.assert_allclose(got[1:], slopes, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("kernel", [gp.ExpQuad, gp.Matern32, gp.Matern52])
def test_a_smooth_kernel_has_the_right_slope_in_inputs_that_coincide(kernel):
    def total(x):
        return kernel(1.5)(x).sum()

    steps = 1e-6 * np.eye(8).reshape(8, 4, 2)
    slopes = [(total(X + step) - total(X - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(px.grad(total)(X).ravel(), slopes, atol=1e-7)


def test_close_points_far_from_the_origin_keep_their_distance():
    assert gp.Matern12(1.0)([1e9], [1e9 + 0.5])[0, 0] == pytest.approx(np.exp(-0.5), rel=1e-14)


def test_sums_and_products_combine_matrices_and_diagonals():
    smooth = gp.ExpQuad(2.0, active_dims=[1])
    kernel = np.float64(3) * smooth * gp.Linear(0.5, center=[1, 0]) + gp.WhiteNoise(2) + gp.Constant(3) + 1
    shared = 3 * gp.ExpQuad(2.0)(X[:, 1]) * 0.25 * ((X - [1, 0]) @ (X - [1, 0]).T) + 10
    np.testing.assert_allclose(kernel(X), shared + 4 * np.eye(4))
    np.testing.assert_allclose(kernel(X, X[:2]), shared[:, :2])
    np.testing.assert_allclose(kernel.diag(X), np.diag(shared) + 4)


def test_a_variable_may_multiply_a_kernel_from_the_left():
    assert px.grad(lambda eta: (eta**2 * gp.ExpQuad(1.0))([0.0]).sum())(3.0) == 6


def test_a_negative_variable_lengthscale_gives_no_covariance():
    assert np.isnan(px.jit(lambda scale: gp.Matern32(scale)([0.0, 1.0]), backend="numpy")(-1.0)).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: gp.ExpQuad(-1), "ExpQuad's lengthscale must be"),
        (lambda: gp.ExpQuad(1, [1, 2]), "amplitude must be a scalar"),
        (lambda: gp.ExpQuad([1, 2, 3])(X), "2 dimensions"),
        (lambda: gp.ExpQuad(1)(X, [0, 1]), "2 and 1 dimensions"),
        (lambda: gp.ExpQuad(1)([0, np.nan]), "row 1"),
        (lambda: gp.ExpQuad(1, active_dims=[2])(X), "active_dims"),
        (lambda: -1 * gp.ExpQuad(1), "factor"),
    ],
)
def test_a_mistake_is_refused_with_its_reason(build, message):
    with pytest.raises(px.PyxmcError, match=message):
        build()
