"""Densities cut into stages give NumPy's numbers, however they are dealt to the device."""

import os
import re

import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.backends.vulkan.staged.banks import DATA_BANK
from pyxmc.graph.gather import TAKE
from pyxmc.loops.grouping import with_rows_sorted
from tests.backends import models
from tests.backends.vulkan.devices import MINIMUM, assert_chains_agree_with_numpy, backend, start
from tests.graph.random_formulas import assert_backend_matches_the_interpreter

pytestmark = pytest.mark.vulkan


@px.model
def grouped(groups, group, X, y):
    effect = px.Normal("effect", px.Normal("mu", 0, 2), px.HalfNormal("tau", 1), shape=groups)
    beta = px.Normal("beta", 0, 1, shape=X.shape[1])
    px.Bernoulli("y", logit_p=effect[group] + X @ beta, observed=y)


@px.model
def dependent_passes(X):
    """Its loops need each other's maxima, sums and neighbouring rows."""
    score = X @ px.Normal("beta", 0, 1, shape=X.shape[1])
    px.Potential("softmax", score[7] - px.math.logsumexp(score))
    smooth = px.math.tanh(score - px.math.mean(score))
    px.Potential("rough", -px.math.sum((smooth[1:] - smooth[:-1]) ** 2) / 100)


@px.model
def matrices(X, Y):
    weights = px.Normal("weights", 0, 1, shape=(X.shape[1], Y.shape[1]))
    covariance = weights.T @ weights + np.eye(Y.shape[1])
    px.MvNormal("Y", px.math.tanh(X @ weights), covariance, observed=Y)


MODELS = {
    "logistic": models.logistic(*models.logistic_data(3001)),
    "many columns": models.logistic(*models.logistic_data(2003, 70)),
    "hierarchical": models.hierarchical(*models.hierarchical_data(2501)),
    "scan": models.volatility(models.series(101)),
    "dependent passes": dependent_passes(models.logistic_data(1501, 3)[0]),
    "matrices": matrices(models.logistic_data(301, 12)[0], models.logistic_data(301, 10, seed=1)[0]),
}


def stages(source):
    return [re.search(r"WORKGROUP_PER_CHAIN (\d)", text)[1] for text in source.split("// Stage")[1:]]


@pytest.mark.parametrize("least_wide_work", [0, 2**14])
@pytest.mark.parametrize("name", MODELS)
def test_densities_agree_with_numpy(name, least_wide_work):
    with start(MODELS[name], backend(least_wide_work=least_wide_work, fewest_rows_to_sort=0), 3) as chains:
        assert_chains_agree_with_numpy(MODELS[name], chains, 3)


@pytest.mark.parametrize("count", [1, 4, 7, 29, 64])
def test_batches_of_chains_share_tiles_of_rows(count):
    on = backend(limits=MINIMUM, workgroups=6, wide_shared_bytes=4096)
    with start(MODELS["logistic"], on, count) as chains:
        assert_chains_agree_with_numpy(MODELS["logistic"], chains, count)
        assert ("row - start] = numbers" in chains.source()) == (count >= 7)


def test_a_finished_chain_is_left_alone_while_its_batch_goes_on():
    with start(MODELS["logistic"], backend(), 8) as chains:
        chains.configure(rounds=3)
        chains.write(done=[3, 0, 3, 2, 3, 3, 1, 3], logp=5.0, gradient=5.0)
        while not chains.run():
            pass
        idle = np.array([1, 0, 1, 0, 1, 1, 0, 1], bool)
        assert (chains.read("done") == 3).all()
        np.testing.assert_array_equal(chains.read("logp") == 5, idle)
        np.testing.assert_array_equal((chains.read("gradient") == 5).all(axis=1), idle)


GROUPS = {
    "even": lambda generator: generator.integers(200, size=40_000),
    "one giant": lambda generator: np.where(
        generator.random(40_000) < 0.9, 7, generator.integers(200, size=40_000)
    ),
    "mostly empty": lambda generator: np.repeat([0, 57, 199], [1, 39_966, 33]),
}


@pytest.mark.parametrize("fewest_rows_to_sort", [0, 10**6])
@pytest.mark.parametrize("name", GROUPS)
def test_scatters_are_right_for_groups_of_any_size(name, fewest_rows_to_sort):
    model = grouped(200, GROUPS[name](np.random.default_rng(0)), *models.logistic_data(40_000, 2))
    with start(model, backend(fewest_rows_to_sort=fewest_rows_to_sort), 2) as chains:
        assert_chains_agree_with_numpy(model, chains, 2)
        # No thread loops over a group: every loop has bounds that the data do not decide.
        assert not re.search(r"for \(int v\d+ = v\d+", chains.source())


def test_rows_are_sorted_by_group_unless_a_result_needs_their_order():
    index, weights = np.random.default_rng(0).integers(50, size=3000), models.series(3000)
    x = graph.placeholder((50,))
    rows = graph.take(x, graph.data(index)) * graph.data(weights)
    sums = graph.scatter_add(rows, graph.data(index), 50)
    for outputs, is_sorted in (((sums,), True), ((sums, rows), False)):
        function, point = graph.Function((x,), outputs), models.series(50)
        (gathered,) = (node for node in with_rows_sorted(function, 0).order if node.op is TAKE)
        assert (np.diff(gathered.args[1].attrs["payload"].array) >= 0).all() == is_sorted
        found = backend("staged", fewest_rows_to_sort=0).compile(function)(point)
        expected = [np.bincount(index, point[index] * weights), point[index] * weights]
        for actual, wanted in zip(found, expected, strict=False):
            np.testing.assert_allclose(actual, wanted, atol=1e-12)


def test_a_regression_takes_two_dispatches_a_tick_and_reads_its_rows_once():
    with start(MODELS["logistic"], backend(), 4) as chains:
        assert stages(chains.source()) == ["1", "0"]
    model = grouped(2000, np.arange(200_000) % 2000, *models.logistic_data(200_000, 2))
    with start(model, backend(), 4) as chains:
        assert len(stages(chains.source())) <= 5
        assert chains.source().count(", 200000);") == 1
        # One copy of two columns and the outcomes, the groups' indices, and the tables of the scatter.
        assert chains._program.banks[DATA_BANK].nbytes < 200_000 * (3 * 8 + 4 + 8)


def test_small_shaders_and_several_dispatches_a_stage_give_the_same_numbers():
    on = backend(limits={"max_workgroups": 3}, least_wide_work=2**14, most_statements=100)
    with start(MODELS["hierarchical"], on, 5) as chains:
        assert_chains_agree_with_numpy(MODELS["hierarchical"], chains, 5)
        assert stages(chains.source()).count("1") > 4


def test_a_scatter_waits_for_its_zeros_though_only_a_later_stage_reads_it():
    def spread(values, index):
        sums = px.grad(lambda x: px.math.sum(x[index] * values))(np.zeros(300))
        return sums[:, None] * np.arange(1000.0)

    values, index = models.series(900), np.arange(900) % 300
    jitted = px.jit(spread, backend("staged"))
    np.testing.assert_allclose(jitted(values, index), px.jit(spread, "numpy")(values, index), atol=1e-10)
    assert stages(jitted.source(values, index)) == ["1", "0"]


def holds_locals(chain, settings, trace, density, ticks):
    while ticks > 0 and chain.done < settings.rounds:
        ticks -= 1
        length = np.dot(chain.point, chain.point)
        odd, weight = chain.done % 2 == 1, 1.0
        if odd:
            weight = 0.25
        value = density(chain.point, chain.gradient)
        chain.logp += weight * value + (length if odd else 0.0)
        chain.point += 1e-4 * chain.gradient
        chain.done += 1
    return chain.done >= settings.rounds


def test_a_kernel_may_hold_values_across_its_call_of_the_density():
    totals = []
    for on, layout in ((px.backends.get_backend("numpy"), None), (backend(), "staged")):
        with start(MODELS["logistic"], on, 2, layout, holds_locals) as chains:
            chains.configure(rounds=7)
            chains.write(point=[[0.1], [-0.2]])
            while not chains.run():
                pass
            totals.append(chains.read("logp"))
    np.testing.assert_allclose(*totals, rtol=1e-12)


def calls_twice(chain, settings, trace, density, ticks):
    while ticks > 1:
        chain.logp = density(chain.point, chain.gradient) + density(chain.point, chain.gradient)
        ticks -= 2
    return True


def test_a_kernel_that_cannot_be_cut_is_refused():
    with pytest.raises(px.BackendError, match="call the density once"):
        start(MODELS["logistic"], backend(), 2, run=calls_twice)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PYXMC_RANDOM_PROGRAMS", 2))))
def test_random_programs_survive_being_cut_at_every_loop(seed):
    assert_backend_matches_the_interpreter(seed, backend("staged", least_wide_work=0, most_statements=150))
