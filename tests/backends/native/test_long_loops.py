"""Loops that are cut into blocks, reordered by group or shared among threads, against the interpreter."""

import ctypes

import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.backends.native import team
from pyxmc.backends.native.program import STAGE_NAME

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")


def assert_same(function, backend, *arguments):
    found, expected = (px.jit(function, backend=b)(*arguments) for b in (backend, "numpy"))
    for x, y in zip(found, expected, strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-11, atol=1e-11 * np.nanmax(np.abs(y), initial=0))


@pytest.mark.parametrize("rows", [8001, 9216, 70_013])
def test_sums_maxima_and_stored_rows_pass_from_one_long_loop_to_the_next(backend, rows):
    design = np.random.default_rng(0).normal(size=(rows, 3))

    def function(beta):
        eta = design @ beta - 20
        largest = px.math.max(eta)
        weights = px.math.exp(eta - largest)
        total = px.math.sum(weights)
        return largest, px.math.where(largest < 0, total, 0.0), weights / total, (weights / total) @ design

    assert_same(function, backend, np.array([0.3, -1.0, 2.0]))


@pytest.mark.parametrize("rows", [403, 9001])
def test_a_sum_with_more_results_than_registers(backend, rows):
    design = np.random.default_rng(0).normal(size=(rows, 100))

    def function(beta, weights):
        slopes = px.grad(lambda beta: px.math.sum(px.math.softplus(design @ beta)))(beta)
        return slopes, design.T @ px.math.tanh(design[:, :2] @ weights)

    assert_same(function, backend, np.linspace(-0.2, 0.2, 100), np.array([[1.0, -2.0], [0.5, 0.3]]))


def group_sizes(kind, generator):
    return {
        "uneven": np.ceil(generator.lognormal(2.5, 1.2, 700)).astype(int),
        "one giant": np.array([15_000, 0, 3, 0, 8, 9]),
        "singletons": np.ones(9000, int),
        "short": generator.integers(0, 30, 40),
    }[kind]


@pytest.mark.parametrize("kind", ["uneven", "one giant", "singletons", "short"])
@pytest.mark.parametrize("own_effect", [False, True], ids=["reordered", "with an unknown for each row"])
def test_gathers_and_scatters_are_right_for_any_groups(backend, kind, own_effect):
    generator = np.random.default_rng(1)
    sizes = group_sizes(kind, generator)
    group = generator.permutation(np.repeat(np.arange(len(sizes)), sizes))
    crossed, design = generator.integers(0, 3, len(group)), generator.normal(size=(len(group), 2))

    def loss(a, b, c, own):
        eta = a[group, 0] + px.math.sum(a[group, 1:] * design, axis=1) + b[crossed] + design @ c
        return px.math.sum(px.math.softplus(eta + own if own_effect else eta))

    def function(*arguments):
        value, gradients = px.value_and_grad(loss, argnums=(0, 1, 2, 3))(*arguments)
        return value, *gradients

    shapes = ((len(sizes), 3), 3, 2, len(group))
    assert_same(function, backend, *(generator.normal(size=shape) for shape in shapes))


@pytest.mark.parametrize("rows", [64, 2000, 4000, 8000, 30_001])
def test_a_sum_of_softplus_neither_overflows_nor_loses_small_terms(backend, rows):
    total = px.jit(lambda x: px.math.sum(px.math.softplus(x)), backend=backend)
    for value in (0.0, -50.0, -700.0, 800.0, -np.inf, np.inf):
        assert total(np.full(rows, value)) == pytest.approx(rows * np.logaddexp(0, value), rel=1e-12, abs=0)
    assert np.isnan(total(np.where(np.arange(rows) == rows - 1, np.nan, 0.0)))


@px.model
def large_hierarchy():
    generator = np.random.default_rng(2)
    group, design = generator.integers(0, 50, 40_003), generator.normal(size=(40_003, 3))
    effect = px.Normal("effect", 0, px.HalfNormal("tau", 1), shape=50)
    eta = effect[group] + design @ px.Normal("beta", 0, 1, shape=3)
    px.Bernoulli("y", logit_p=eta, observed=generator.random(40_003) < 0.3)


@pytest.mark.parametrize("count", [1, 4, 6])
def test_draws_do_not_depend_on_how_threads_share_chains_and_rows(count, monkeypatch):
    assisted, assist = [], team.Team.assist
    monkeypatch.setattr(team.Team, "assist", lambda self: assisted.append(self) or assist(self))

    def draws(cores):
        options = {"tune": 30, "chains": count, "cores": cores, "seed": 1, "max_treedepth": 4}
        fit = px.sample(large_hierarchy(), 10, backend="native", progress=False, **options)
        return fit.posterior["effect"].values

    alone = draws(1)
    assert not assisted
    for cores in (2, 9):
        np.testing.assert_array_equal(draws(cores), alone)
    assert assisted
    monkeypatch.setattr(team, "_MOST_MEMBERS", 1)
    np.testing.assert_array_equal(draws(1), alone)


def test_a_failing_python_call_stops_the_whole_team():
    calls, rows = [], np.linspace(-1, 1, 200_000)

    def fails_later(x):
        calls.append(x)
        if len(calls) > 40:
            raise ZeroDivisionError
        return x

    opaque = px.custom_call(fails_later, (), jvp=lambda primals, tangents: (opaque(*primals), tangents[0]))
    with px.Model() as model:
        px.Bernoulli("y", logit_p=opaque(px.Normal("x", 0, 1)) * rows, observed=np.arange(len(rows)) % 2)
    with pytest.raises(ZeroDivisionError):
        px.sample(model, chains=2, cores=4, seed=1, backend="native", progress=False)


@pytest.mark.parametrize("rows", [100, 9001])
def test_python_calls_can_read_a_sum_of_softplus(backend, rows):
    sine, cosine = px.custom_call(np.sin, ()), px.custom_call(np.cos, ())

    def function(x):
        mean = px.math.mean(px.math.softplus(x))
        return sine(mean), cosine(mean), sine(x[0])

    assert_same(function, backend, np.linspace(-3, 3, rows))


def test_two_sections_never_store_to_one_place(backend):
    """Threads run them at once, so even adding zero to another's sum could lose one of its terms."""
    rows = 9001  # some lanes of the last vector are off
    updates = graph.placeholder((rows,))
    scatter = graph.scatter_add(updates, graph.data(np.arange(rows) % 3), 3)
    compiled = backend.compile(graph.Function((updates,), (scatter,))).function
    workspace, arguments = compiled.workspace(), [np.ones(rows), np.zeros(3)]
    table = np.array([*(array.ctypes.data for array in arguments), *workspace.addresses], np.uintp)
    stage = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)(compiled.code.address_of(STAGE_NAME))
    (split,), scratch = compiled.splits, workspace._arrays[-1]

    def stored(block):
        scratch[:] = -0.0  # adding zero changes its sign
        stage(table.ctypes.data, 1, block, 0)
        return ~np.signbit(scratch)

    first, last = stored(0), stored(split.blocks - 1)
    assert split.sections > 1 and first.sum() == 3 and not (first & last).any()
