"""Intermediate arrays that do not fit in memory are refused, and those that are never stored are not."""

import numpy as np
import pytest

import pyxmc as px

ROWS = 600  # a square of which takes 2.88 MB
X = np.linspace(0, 1, ROWS)
ONE_CHAIN = {"chains": 1, "cores": 1, "seed": 1, "progress": False}


@pytest.fixture(autouse=True)
def small_machine(monkeypatch):
    monkeypatch.setattr("pyxmc.host_memory.machine_bytes", lambda: 2_000_000)


def similarities(rate):
    return px.math.exp(-px.math.square(rate * X[:, None] - X[None, :]))


@px.model
def summed():
    px.Potential("p", -similarities(px.Normal("rate")).mean())


@px.model
def accumulated():
    px.Potential("p", -px.math.square(similarities(px.Normal("rate")).cumsum(axis=0)).mean())


@pytest.mark.parametrize(("backend", "model"), [("numpy", summed), ("native", accumulated)])
def test_sampling_refuses_stored_arrays_with_their_size_and_shape(backend, model):
    with pytest.raises(px.ModelError, match=r"would take .* MB.*has 2\.00 MB.*\(600, 600\)"):
        px.sample(model(), backend=backend, **ONE_CHAIN)


def test_an_array_that_fusion_never_stores_is_not_refused():
    logp, _ = px.compile(summed(), backend="native").logp_and_grad(np.ones(1))
    assert logp == pytest.approx(px.Normal.dist().logp(1) - similarities(1.0).mean())
