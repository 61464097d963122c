"""Gaussian processes in a model, against the exact covariance and its conditionals."""

import numpy as np
import pytest
from scipy import stats

import pyxmc as px
from pyxmc import gp, graph
from pyxmc.modelling import joint_density

X, NEW = np.array([-2.0, -0.5, 0.3, 1.0, 2.0]), np.array([0.0, 0.3, 2.5])
Y = np.array([0.4, -1.0, 0.2, 0.9, 0.1])
KERNEL = gp.Matern52(1.2, 1.5)


def trend(x):
    return 1 + 0.5 * x


def affine_map(declare):
    """The mean of `f`, and its slope in each of the standard normals that it is made of."""
    with px.Model() as model:
        declare()
    joint = joint_density(model)
    mean = joint.constrain(np.zeros(joint.dim))["f"]
    return mean, (joint.constrain(np.eye(joint.dim))["f"] - mean).T


def log_density(declare):
    with px.Model() as model:
        px.Flat("unused")
        declare()
    joint = joint_density(model)
    return graph.evaluate([joint.logp], {joint.position: np.zeros(1)})[0]


@pytest.fixture
def refit(monkeypatch):
    """Makes `frozen` return the first value given for a name, as it does when a fit is reused."""
    stored = {}
    for module in (gp.exact, gp.hilbert):
        monkeypatch.setattr(
            module, "frozen", lambda name, value: stored.setdefault(name, px.frozen(name, value))
        )


@pytest.mark.parametrize("amplitude", [1e-6, 1e6])
def test_a_latent_process_has_the_kernel_as_its_covariance_in_any_units(amplitude):
    kernel, repeated = gp.ExpQuad(5.0, amplitude), np.r_[X, X]
    mean, root = affine_map(lambda: gp.Latent("f", kernel, repeated, mean=lambda x: amplitude * trend(x)))
    np.testing.assert_allclose(mean, amplitude * trend(repeated))
    np.testing.assert_allclose(root @ root.T, kernel(repeated), rtol=2e-6)


def test_a_marginal_process_is_the_normal_with_noise_added():
    sigma = np.linspace(0.1, 0.5, 5)
    expected = stats.multivariate_normal(trend(X), KERNEL(X) + np.diag(sigma**2)).logpdf(Y)
    assert log_density(lambda: gp.Marginal("y", KERNEL, X, sigma, observed=Y, mean=trend)) == pytest.approx(
        expected
    )


def test_the_conditional_is_the_joint_over_the_marginal():
    mean, cov = gp.conditional(KERNEL, X, Y, NEW, sigma=0.3, mean=trend, jitter=0)
    both, values = np.r_[X, NEW], np.array([0.1, 0.5, 2.0])
    joint = KERNEL(both) + np.diag([0.09] * 5 + [0] * 3)
    expected = stats.multivariate_normal(trend(both), joint).logpdf(np.r_[Y, values])
    expected -= stats.multivariate_normal(trend(X), joint[:5, :5]).logpdf(Y)
    assert stats.multivariate_normal(mean, cov).logpdf(values) == pytest.approx(expected, rel=1e-10)


def test_a_latent_process_at_new_inputs_is_joint_with_the_fitted_one(refit):
    _, old = affine_map(lambda: gp.Latent("f", KERNEL, X))
    _, new = affine_map(lambda: gp.Latent("f", KERNEL, NEW))
    np.testing.assert_allclose(new[:, :5] @ old.T, KERNEL(NEW, X), atol=1e-9)
    np.testing.assert_allclose(new @ new.T, KERNEL(NEW), atol=1e-5)


def test_a_marginal_process_at_new_inputs_is_conditioned_on_the_fitted_data(refit):
    def at(x, y, name="y"):
        return log_density(lambda: gp.Marginal(name, KERNEL, x, 0.3, observed=y, mean=trend))

    first, then = at(X[:3], Y[:3]), at(X[3:], Y[3:])
    assert first + then == pytest.approx(at(X, Y, "whole"), rel=1e-12)


def test_a_mean_with_rows_of_its_own_is_refused_at_as_many_new_inputs(refit):
    log_density(lambda: gp.Marginal("y", KERNEL, X, 0.3, observed=Y, mean=lambda x: x + Y))
    with pytest.raises(px.ModelError, match="function of the inputs alone"):
        log_density(lambda: gp.Marginal("y", KERNEL, X + 1, 0.3, observed=Y, mean=lambda x: x - Y))
    with pytest.raises(px.ModelError, match="function of the inputs alone"):
        gp.conditional(KERNEL, X, Y, X + 1, mean=lambda x: Y)
    with pytest.raises(px.ModelError, match="function of the inputs alone"):
        gp.conditional(KERNEL, X, Y, X + 1, mean=lambda x: np.column_stack([x, Y]).sum(axis=1))


def test_a_mean_need_not_work_for_a_single_point():
    squeezed, plain = (
        gp.conditional(KERNEL, X[:, None], Y, X[:3, None] + 1, mean=mean)[0]
        for mean in (lambda x: np.squeeze(x)[:], lambda x: x[:, 0])
    )
    assert squeezed == pytest.approx(plain)


@pytest.mark.parametrize(
    ("kernel", "x", "m", "tolerance"),
    [
        (gp.ExpQuad(0.7, 2.0), X + 100, 60, 1e-10),
        (gp.Matern12(0.5), X, 1500, 3e-3),
        (gp.Matern32(0.5), X, 400, 1e-4),
        (2 * gp.Matern52(0.5) + gp.ExpQuad(0.8), X, 200, 1e-5),
        (gp.ExpQuad([0.8, 0.3]), np.c_[X, Y], [30, 36], 1e-7),
        (gp.Matern52([0.9, 0.5]), np.c_[X, Y], 38, 3e-3),
    ],
)
def test_a_hilbert_space_process_approaches_the_exact_covariance(kernel, x, m, tolerance):
    _, root = affine_map(lambda: gp.HSGP("f", kernel, x, m=m, c=2.5))
    np.testing.assert_allclose(root @ root.T, kernel(x), atol=tolerance)


def test_the_basis_does_not_move_at_new_inputs(refit):
    _, whole = affine_map(lambda: gp.HSGP("f", KERNEL, X, m=10))
    for rows in (slice(3), slice(1)):
        np.testing.assert_array_equal(
            affine_map(lambda r=rows: gp.HSGP("f", KERNEL, X[r], m=10))[1], whole[rows]
        )
    with px.Model(), pytest.raises(px.DataError, match=r"'f'.*row 1.*larger c"):
        gp.HSGP("f", KERNEL, [0, 3.5], m=10)


def test_a_spectrum_that_underflows_leaves_the_gradient_finite():
    with px.Model() as model:
        px.Normal("y", gp.HSGP("f", gp.ExpQuad(px.LogNormal("scale")), X, m=50), observed=Y)
    logp, gradient = px.compile(model, backend="numpy").logp_and_grad(np.full(51, 4.0))
    assert np.isfinite(logp) and np.isfinite(gradient).all()


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: gp.HSGP("f", gp.Periodic(1, 1), X, 5), "no spectral density"),
        (lambda: gp.HSGP("f", KERNEL * KERNEL, X, 5), "no spectral density"),
        (lambda: gp.HSGP("f", KERNEL, X, 5, c=1), "c must be above 1"),
        (lambda: gp.HSGP("f", KERNEL, X, [5, 5]), "m must be"),
        (lambda: gp.HSGP("f", KERNEL, [1, 1], 5), "does not vary"),
        (lambda: gp.Latent("f", KERNEL(X), X), "needs a kernel"),
        (lambda: gp.Latent("f", KERNEL, X, mean=X[:, None]), "mean has shape"),
        (lambda: gp.Marginal("f", KERNEL, X, -1, observed=Y), "sigma must be"),
    ],
)
def test_a_mistake_is_refused_with_the_name_and_the_reason(declare, message):
    with px.Model(), pytest.raises(px.PyxmcError, match=f"(?s)'f'.*{message}"):
        declare()
