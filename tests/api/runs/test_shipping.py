"""A model that has been sent is the same graph."""

import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.api.runs import shipping
from pyxmc.api.runs.posterior import Posterior
from pyxmc.autodiff.forward import composite
from tests.api.runs.cases import schools
from tests.backends.models import series, volatility


def varied():
    cube = composite("cube", lambda x: x**3, lambda x: x * x * x, lambda _, x: 3 * x * x)
    with px.Model() as model:
        x = px.Normal("x", 0, 1)
        rate = px.TruncatedNormal("rate", 1, 1, lower=0)
        px.Dirichlet("shares", np.ones(3))
        px.Normal("ends", 0, 1, shape=2, constraint=px.constraints.ordered)
        px.CustomDist("own", x, logp=lambda value, x: -((value - x) ** 2), observed=[0.3, 0.1])
        px.Potential("ops", px.math.polygamma(2, 1 + rate) + px.math.log2(rate) + type(x)(cube(x.node)))
        path = px.odeint(lambda y, t, rate: -rate * y, [1.0], [0.5, 1.0], args=(rate,))
        px.Normal("seen", path[:, 0], 1, observed=[0.5, 0.2])
    return model


def deep():
    with px.Model() as model:
        x = total = px.Normal("x", 0, 1)
        for _ in range(700):
            total = px.math.tanh(total) + x
        px.Potential("end", total)
    return model


@pytest.mark.parametrize("make", [schools, varied, deep, lambda: volatility(series(5))])
def test_it_has_the_same_listing_and_values(make):
    original = Posterior(model := make(), True).function
    copy = Posterior(shipping.unpack(shipping.pack(model)), True).function
    assert graph.listing(copy) == graph.listing(original)
    point = [np.full(node.shape, 0.25) for node in original.inputs]
    np.testing.assert_equal(graph.Interpreter(copy)(*point), graph.Interpreter(original)(*point))


def test_a_traced_model_does_not_run_its_function_again():
    @px.model
    def unrepeatable():
        px.Normal("y", px.Normal("x", 0, 1), 1, observed=np.random.default_rng().normal(size=3))

    seen = (model := unrepeatable()).trace.variables["y"].observed
    np.testing.assert_array_equal(shipping.unpack(shipping.pack(model)).trace.variables["y"].observed, seen)


def test_a_worker_with_another_release_refuses(monkeypatch):
    parcel = shipping.pack(schools())
    monkeypatch.setattr(shipping, "__version__", "99")
    with pytest.raises(px.SamplingError, match="A worker has pyxmc 99"):
        shipping.unpack(parcel)
