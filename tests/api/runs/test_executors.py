"""`executor=`: threads, processes and a real Dask cluster give the draws of a local run."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import pyxmc as px
from pyxmc.api.runs import tasks
from pyxmc.backends import get_backend
from pyxmc.errors import WorkerLostError
from tests.api.runs.cases import assert_begins, assert_same_run, sample, schools


class Recording(ThreadPoolExecutor):
    def __init__(self, workers, most=np.inf):
        super().__init__(workers)
        self.calls, self.most = [], most

    def submit(self, function, *args):
        if len(self.calls) >= self.most:
            raise RuntimeError("out of machines")
        self.calls.append(args)
        return super().submit(function, *args)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def fatal_once(mark):
    """A backend whose process dies in the middle of sampling, the first time that any gets there."""
    caller = os.getpid()

    class Fatal:
        name = "native"

        def compile(self, function):
            return get_backend("native").compile(function)

        def start(self, plan):
            chains = get_backend("native").start(plan)
            run = chains.run

            def running():
                finished = run()
                if (
                    plan.chains < 4
                    and chains.read("draw").min() > 60
                    and os.getpid() != caller
                    and not mark.exists()
                ):
                    mark.touch()
                    os.kill(os.getpid(), signal.SIGKILL)
                return finished

            chains.run = running
            return chains

    return Fatal()


@pytest.mark.parametrize(
    ("workers", "options"),
    [
        (1, {}),
        (3, {"chains": 5, "metric": "dense", "thin": 2}),
        (9, {"tune": 0}),
        (2, {"sampler": "hmc", "n_steps": 3}),
    ],
)
def test_one_task_warms_up_and_batches_give_the_local_draws(workers, options):
    with Recording(workers) as pool:
        assert_same_run(sample(executor=pool, **options), sample(**options))
    assert [call[0] for call in pool.calls].count(tasks.warm_up) == 1
    assert len({call[2] for call in pool.calls[1:]}) == min(workers, options.get("chains", 4))


def test_each_backend_gives_its_local_draws(backend):
    options = {"draws": 16, "tune": 40, "chains": 2, "max_treedepth": 4, "backend": backend}
    with ThreadPoolExecutor(2) as pool:
        assert_same_run(sample(executor=pool, **options), sample(**options))


def test_an_executor_that_gives_up_leaves_the_draws_so_far_and_a_checkpoint_for_any_other(tmp_path):
    path, whole = tmp_path / "run", sample(draws=200)
    with Recording(2, most=5) as pool, pytest.raises(WorkerLostError, match="out of machines") as caught:
        sample(draws=200, executor=pool, checkpoint=path)
    assert_begins(caught.value.fit, whole)
    with Recording(3) as pool:
        assert_same_run(sample(draws=200, executor=pool, checkpoint=path), whole)
    assert tasks.warm_up not in [call[0] for call in pool.calls]


def test_spawned_processes_take_a_with_block_and_send_back_errors():
    scale = 2.0
    square = px.custom_call(
        lambda x: scale * x**2, (), jvp=lambda x, dx: (square(*x), 2 * scale * x[0] * dx[0])
    )
    with px.Model() as model:
        px.Potential("well", -square(px.Normal("x", 0, 3)))
    with px.Model() as impossible:
        px.Potential("nowhere", px.math.log(-1 - px.Normal("x", 0, 1) ** 2))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same_run(sample(model, executor=pool), sample(model))
        with pytest.raises(px.SamplingError, match=r"(?s)no starting point.*nowhere"):
            sample(impossible, executor=pool)


def test_a_dask_worker_that_is_killed_changes_no_draw(client, tmp_path):
    fit = sample(draws=200, tune=40, backend=fatal_once(tmp_path / "killed"), executor=client)
    assert (tmp_path / "killed").exists()
    assert_same_run(fit, sample(draws=200, tune=40))


def test_many_models_on_dask_survive_a_killed_worker_and_a_failure(client, tmp_path):
    class Awkward(Exception):
        def __init__(self, two, arguments):  # pickle cannot make it again
            super().__init__(two + arguments)

    @px.model
    def faulty():
        raise Awkward("no ", "data")

    @px.model
    def unsendable(lock):
        px.Normal("x", 0, 1)

    models, options = (
        [schools(), faulty(), unsendable(threading.Lock()), schools()],
        {"chains": 2, "tune": 40},
    )
    with pytest.warns(px.PyxmcWarning) as caught:
        fits = px.sample_many(
            models, 30, seed=1, backend=fatal_once(tmp_path / "killed"), executor=client, **options
        )
    assert (tmp_path / "killed").exists()
    assert "Awkward: no data" in str(fits[1])
    assert "cannot be sent" in str(fits[2])
    for fit in fits[::3]:
        assert_same_run(fit, sample(draws=30, seed=fit.attrs["seed"], **options))
    heard = [(warning.category, str(warning.message)[:24]) for warning in caught]
    assert (px.ConvergenceWarning, "models[3]: The bulk ESS ") in heard


def test_a_pool_that_cancels_its_waiting_tasks_ends_the_run():
    class Closing(ThreadPoolExecutor):
        def submit(self, *_):
            future = Future()
            future.cancel()  # as `shutdown(cancel_futures=True)` does, with no word to those who wait
            return future

    with Closing() as pool, pytest.raises(WorkerLostError, match="CancelledError"):
        sample(executor=pool)


def test_a_dask_result_that_cannot_be_fetched_ends_the_run(client, monkeypatch):
    async def gone(*_, **__):
        raise OSError("the worker is gone")

    monkeypatch.setattr(client, "_gather", gone)
    with pytest.raises(WorkerLostError, match="the worker is gone"):
        sample(executor=client)


def test_a_dask_client_that_closes_leaves_the_draws_so_far(client):
    with type(client)(client.cluster, set_as_default=False) as closing:
        fits = px.stream(schools(), 60, every=20, seed=1, executor=closing)
        next(fits)
    with pytest.raises(WorkerLostError) as caught:
        next(fits)
    assert caught.value.fit.posterior.sizes["draw"] == 20
    assert_begins(caught.value.fit, sample())
    with pytest.raises(WorkerLostError):
        sample(executor=closing)


def test_equal_models_get_their_own_draws_from_an_executor_that_merges_equal_tasks(client):
    first, second = px.sample_many([schools()] * 2, 20, executor=client.get_executor(pure=True))
    assert first.attrs["seed"] != second.attrs["seed"]


def test_workers_take_the_backend_that_the_callers_environment_names(client, monkeypatch):
    monkeypatch.setenv("PYXMC_BACKEND", "numpy")
    (fit,) = px.sample_many([schools()], 1, tune=0, max_treedepth=1, executor=client)
    assert fit.attrs["backend"] == "numpy"


def test_something_else_is_refused_as_an_executor():
    for executor in ("dask", ThreadPoolExecutor):
        with pytest.raises(px.SamplingError, match="executor must be"):
            sample(executor=executor)
