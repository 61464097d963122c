"""The gate fails a run with a bug planted in it, and passes the same run without."""

from dataclasses import replace

import numpy as np
import pytest

import pyxmc as px
from posteriordb_runner import judge
from posteriordb_runner.gate import MAX_Z
from pyxmc import graph
from pyxmc.distributions.transforms.scalars import IntervalTransform
from pyxmc.inference import sampling
from pyxmc.inference.nuts import NUTS, randomness, trajectory, transition
from pyxmc.inference.nuts.proposal import offer_subtree
from pyxmc.inference.nuts.trajectory import add_leaf

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")

SHAPE = (4, 5000)


def verdict(model, exact, **options):
    fit = px.sample(model, SHAPE[1], chains=SHAPE[0], seed=1, backend="native", progress=False, **options)
    return judge({"x": fit.posterior["x"].values}, {"x": exact}, fit.sample_stats["diverging"].values)


def assert_wrong_though_well_mixed(found):
    assert not found.passed
    assert found.worst[0] > MAX_Z
    assert len(found.failures) == 1, "only the comparison with the reference can see this bug"


@px.model
def normal(sigma=1.0):
    px.Normal("x", 0, np.array(sigma))


@px.model
def gamma():
    px.Gamma("x", 5, 1)


def test_a_dropped_jacobian_fails(monkeypatch):
    exact = np.random.default_rng(2).gamma(5, size=SHAPE)
    assert verdict(gamma(), exact).passed
    forward = IntervalTransform.forward
    monkeypatch.setattr(IntervalTransform, "forward", lambda *args: (forward(*args)[0], graph.literal(0.0)))
    assert_wrong_though_well_mixed(verdict(gamma(), exact))


def test_a_posterior_a_tenth_too_wide_fails():
    exact = np.random.default_rng(2).normal(size=SHAPE)
    assert verdict(normal(), exact).passed
    assert_wrong_though_well_mixed(verdict(normal(1.1), exact))


def add_leaf_and_offer_a_subtree_that_turned(chain, settings, logp):
    depth = chain.depth
    outcome = add_leaf(chain, settings, logp)
    if outcome == trajectory.TURNED and chain.depth == depth:
        _, _, high, low = randomness.random_words(chain, settings, randomness.LEAF, chain.steps - 1)
        offer_subtree(chain, randomness.uniform(high, low))
    return outcome


def run(chain, settings, trace, density, ticks):
    """A kernel from outside the package, which therefore never shares compiled code with NUTS."""
    return transition.run(chain, settings, trace, density, ticks)


def plant_invalid_proposals(monkeypatch):
    monkeypatch.setattr(trajectory, "add_leaf", add_leaf_and_offer_a_subtree_that_turned)
    monkeypatch.setattr(sampling, "NUTS", replace(NUTS, run=run))


def test_a_proposal_from_an_invalid_subtree_fails(monkeypatch):
    exact = np.random.default_rng(2).normal(size=SHAPE)
    short_steps = {"target_accept": 0.95}  # so that subtrees are long enough to turn inside
    assert verdict(normal(), exact, **short_steps).passed
    plant_invalid_proposals(monkeypatch)
    assert_wrong_though_well_mixed(verdict(normal(), exact, **short_steps))
