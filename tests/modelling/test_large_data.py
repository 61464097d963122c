"""A large array is copied once, at the call, and that copy serves the graph and the machine code."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special

import pyxmc as px
from pyxmc.modelling import joint_density

ROWS, COLUMNS = 110_001, 20


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    return rng.normal(size=(ROWS, COLUMNS)), rng.integers(2, size=ROWS)


@px.model
def logistic(X, y):
    px.Bernoulli("y", logit_p=px.math.dot(X, px.Flat("beta", shape=X.shape[1])), observed=y)


@px.model
def linear(X, y):
    px.Normal("y", X @ px.Flat("beta", shape=X.shape[1]), 1, observed=y)


def under_with(X, y):
    with px.Model() as model:
        logistic.__wrapped__(X, y)
    return model


def from_a_frame(X, y):
    return logistic(pd.DataFrame(X, copy=False), y)


@pytest.mark.parametrize("build", [logistic, linear, under_with, from_a_frame])
def test_the_data_are_held_once(data, build):
    px.compile(build(*(array[:100] for array in data)), backend="native")  # the imports
    tracemalloc.start()
    try:
        px.compile(build(*data), backend="native").logp_and_grad(np.zeros(COLUMNS))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert data[0].nbytes < peak < 1.8 * data[0].nbytes


@pytest.mark.parametrize("build", [logistic, under_with, from_a_frame])
def test_later_changes_to_a_large_array_do_not_reach_the_compiled_code(data, build):
    (X, y), beta = data, np.linspace(-1, 1, COLUMNS)
    expected = X.T @ (y - special.expit(X @ beta))
    model = build(X, y)
    X[:] = 0
    np.testing.assert_allclose(px.compile(model, backend="native").logp_and_grad(beta)[1], expected, 1e-10)


def test_views_of_a_large_array_give_the_right_density(data):
    @px.model
    def sliced(X):
        b = px.Flat("b", shape=COLUMNS)
        terms = X[:, 1:] @ b[1:], b @ X.T, X[::-2] @ b, X[5:, :4] @ b[:4]
        px.Potential("p", sum(np.sin(term).sum() for term in terms))

    X, b = data[0], np.linspace(-1, 1, COLUMNS)
    expected = sum(np.sin(term).sum() for term in (X[:, 1:] @ b[1:], X @ b, X[::-2] @ b, X[5:, :4] @ b[:4]))
    assert px.compile(sliced(X), backend="native").logp_and_grad(b)[0] == pytest.approx(expected, rel=1e-10)


def test_a_model_function_cannot_change_a_large_argument(data):
    @px.model
    def centred(X):
        X -= 1

    with pytest.raises(ValueError, match="read-only"):
        joint_density(centred(data[0]))


def test_the_search_for_a_start_refuses_arrays_that_do_not_fit_and_names_the_variable(monkeypatch):
    monkeypatch.setattr("pyxmc.host_memory.machine_bytes", lambda: 2_000_000)
    x = np.linspace(0, 1, 600)
    with px.Model() as model:
        px.Normal("level", px.math.exp(px.Normal("rate") * x[:, None] - x).mean())
    with pytest.raises(px.ModelError, match=r"'level'.*would take .* MB.*has 2\.00 MB.*\(600, 600\)"):
        joint_density(model)
