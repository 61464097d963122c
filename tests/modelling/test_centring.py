"""The density in any form of centring is the natural one, by a change of variables."""

import numpy as np
import pytest

import pyxmc as px
from pyxmc.backends import get_backend
from pyxmc.modelling import joint_density
from pyxmc.modelling.centring import Form


@px.model
def every_family():
    """Each variable's location or scale comes from the ones before it."""
    mu, tau = px.Normal("mu", 1, 2), px.HalfNormal("tau", 1)
    a = px.Normal("a", mu, tau, shape=2)
    b = px.LogNormal("b", 0.3 * a, tau=tau)
    c = px.StudentT("c", px.Gamma("nu", 4, 1), a, b, shape=(3, 2))
    d = px.Laplace("d", c[1, 1], b[0])
    e = px.Logistic("e", d, px.math.exp(0.2 * d))
    f = px.Cauchy("f", e, b)
    g = px.Gumbel("g", f, 2 * tau)
    px.Normal("y", g + c, 1.5, observed=np.arange(6.0).reshape(3, 2))


def random_form(centring, rng):
    form = centring.natural_form()
    form.weights[centring.elements] = rng.choice([0, 1, *rng.uniform(size=4)], len(centring.elements))
    form.log_scales[centring.elements] = rng.normal(0, 0.5, len(centring.elements))
    return form


def jacobian(function, x, step=1e-5):
    return np.array([(function(x + h) - function(x - h)) / (2 * step) for h in step * np.eye(len(x))])


@pytest.mark.parametrize("name", ["numpy", "native"])
def test_the_density_is_the_natural_one_plus_the_log_jacobian(name):
    model, rng = every_family(), np.random.default_rng(1)
    natural, centring = px.compile(model, "numpy"), joint_density(model).centring
    density = get_backend(name).compile(centring.function)
    assert len(centring.elements) == natural.dim - 3
    for _ in range(4):
        form, z = random_form(centring, rng), rng.normal(0, 0.5, natural.dim)
        x, log_jacobian = centring.to_natural(z, form)
        slopes = jacobian(lambda z, form=form: centring.to_natural(z, form)[0], z)
        value, gradient = density(z, *form)
        assert log_jacobian == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-6)
        assert value == pytest.approx(natural.logp_and_grad(x)[0] + log_jacobian, rel=1e-12)
        expected = jacobian(lambda z, form=form: density(z, *form)[0], z)
        np.testing.assert_allclose(gradient, expected, rtol=1e-5, atol=1e-6)


def test_points_densities_and_gradients_carry_over_to_a_new_form():
    joint, rng = joint_density(every_family()), np.random.default_rng(2)
    centring, points = joint.centring, rng.normal(0, 0.5, (5, joint.dim))
    density = get_backend("numpy").compile(centring.function)
    old, new = random_form(centring, rng), random_form(centring, rng)
    moved, rise = centring.convert(points, old, new)
    logp, gradients = map(np.array, zip(*(density(z, *old) for z in points), strict=True))
    new_logp, new_gradients = map(np.array, zip(*(density(z, *new) for z in moved), strict=True))
    np.testing.assert_allclose(centring.to_natural(moved, new)[0], centring.to_natural(points, old)[0])
    np.testing.assert_allclose(logp + rise, new_logp)
    np.testing.assert_allclose(centring.convert_gradients(moved, gradients, old, new), new_gradients)


def test_neither_end_loses_digits_to_a_large_location():
    with px.Model() as model:
        px.Normal("x", 1e9, px.math.exp(px.Normal("v", 0, 30)))
    centring = joint_density(model).centring
    assert centring.to_natural(np.array([20.0, 1e-20]), centring.natural_form())[0][1] == 1e-20
    density = get_backend("numpy").compile(centring.function)
    _, gradient = density(np.array([-60.0, 0.5]), *Form(np.array([0.0, 1.0]), np.zeros(2)))
    np.testing.assert_allclose(gradient, [60 / 900, -0.5], rtol=1e-12)


class Tilted(px.Normal):
    def _logp(self, x):
        return super()._logp(x) + x


@pytest.mark.filterwarnings("ignore::pyxmc.PyxmcWarning")
@pytest.mark.parametrize(
    "declare",
    [
        lambda s: px.Normal("x", s, 2),
        lambda s: px.Normal("x", 0, s, observed=[1.0, np.nan]),
        lambda s: px.Normal("x", 0, s, constraint=px.constraints.positive),
        lambda s: px.Normal("x", px.Bernoulli("k", 0.5), s),
        lambda s: Tilted("x", 0, s),
    ],
    ids=["fixed scale", "observed", "constrained", "discrete location", "subclass"],
)
def test_other_variables_are_left_alone(declare):
    with px.Model() as model:
        declare(px.HalfNormal("s", 1))
    assert joint_density(model).centring is None
