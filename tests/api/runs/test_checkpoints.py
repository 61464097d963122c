"""`checkpoint=`: what a resumed run gives, and what is refused."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import pyxmc as px
from pyxmc.api.runs import checkpoints, driver, identity
from pyxmc.backends.native.chains import NativeChains
from pyxmc.errors import CheckpointError
from pyxmc.inference import journal, pacing, sampling
from pyxmc.results import record_file
from pyxmc.results.checkpoint import load_checkpoint
from tests.api.runs.cases import EFFECTS, SIGMA, assert_begins, assert_same_run, sample, schools
from tests.backends.models import regression, regression_data, series, volatility
from tests.manual import ROOT

KEPT = Path(__file__).with_name("format-1.checkpoint")


class Crash(BaseException):
    pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@contextmanager
def saving_often():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoints, "_SECONDS_BETWEEN_SAVES", 0.0)
        patch.setattr(pacing, "next_piece", lambda *_: 7)
        patch.setattr(os, "fsync", lambda _: None)
        yield patch


def crash(path, pauses, in_warm_up=False, **options):
    """Run until the chains have paused so often in one phase."""
    left = iter(range(pauses, -1, -1))

    def listen(self, warming_up, count):
        if warming_up == in_warm_up and not next(left):
            raise Crash

    with saving_often() as patch, pytest.raises(Crash):
        patch.setattr(driver.Driver, "_listen", listen)
        sample(checkpoint=path, **options)


def kill(phase, saves, **options):
    command = [sys.executable, "-m", "tests.api.runs.killed_run", phase, str(saves), json.dumps(options)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == -signal.SIGKILL, done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGKILL.")
def test_a_run_killed_in_warm_up_and_in_sampling_gives_the_draws_of_an_unbroken_one(path, backend):
    options = {"draws": 16, "tune": 40, "chains": 2, "max_treedepth": 4, "backend": backend}
    kill("now", 12, seed=None, checkpoint=str(path), **options)
    with pytest.raises(CheckpointError, match="no draws yet"):
        load_checkpoint(path)
    kill("sampling", 3, seed=None, checkpoint=str(path), **options)
    part = load_checkpoint(path)
    assert part.posterior.sizes["draw"] == 4
    whole = sample(seed=part.attrs["seed"], **options)
    assert_begins(part, whole)
    assert_same_run(sample(seed=None, checkpoint=path, **options), whole)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "dense", "thin": 3},
        {"metric": "low_rank", "chains": 1, "var_names": ["tau"]},
        {"tune": 0},
        {"sampler": "hmc", "n_steps": 4, "tune": 100},
        {"model": volatility(series(8)), "chains": 6, "max_treedepth": 3},  # it is scouted
        pytest.param(
            {"backend": "vulkan", "layout": "staged", "tune": 40, "max_treedepth": 2},
            marks=pytest.mark.vulkan,
        ),
    ],
)
def test_a_run_that_crashes_again_and_again_gives_the_draws_of_an_unbroken_one(path, options):
    for pauses in (2, 9, 14) if options.get("tune") != 0 else (2,):
        crash(path, pauses, in_warm_up=True, **options)
    for pauses in (0, 2, 2):
        crash(path, pauses, **options)
    assert_same_run(sample(checkpoint=path, **options), sample(**options))


def test_a_crash_in_any_stretch_changes_no_digit(path, monkeypatch):
    monkeypatch.setattr(sampling, "_TRACE_ELEMENTS", 4 * 16 * 19)
    for pauses in (2, 4, 3):
        crash(path, pauses)
    assert_same_run(sample(checkpoint=path), sample())


@pytest.mark.parametrize("in_warm_up", [True, False])
def test_what_was_saved_is_not_done_again(path, monkeypatch, in_warm_up):
    """Otherwise a run that started over would pass for a resumed one."""
    ticks, run = [], NativeChains.run

    def counted(chains):
        before, finished = chains.read("gradient_evaluations").sum(), run(chains)
        ticks.append(chains.read("gradient_evaluations").sum() - before)
        return finished

    monkeypatch.setattr(NativeChains, "run", counted)
    crash(path, 30 if in_warm_up else 5, in_warm_up)
    lost, before = ticks[-1], sum(ticks)
    total = sample(checkpoint=path).attrs["gradient_evaluations"]
    assert before > total / 5
    assert sum(ticks) <= total + 7 * lost + 4


def test_a_finished_checkpoint_gives_its_fit_and_is_not_written_to(path, monkeypatch):
    fit = sample(checkpoint=path)
    contents = path.read_bytes()
    monkeypatch.setattr(NativeChains, "run", None)
    assert_same_run(sample(checkpoint=path, cores=1, seed=None), fit)
    assert path.read_bytes() == contents


def test_a_model_with_no_continuous_parameter_keeps_its_seed(path):
    with px.Model() as model:
        px.Bernoulli("coin", 0.5)
    assert_same_run(*(sample(model, seed=None, checkpoint=path) for _ in range(2)))


def test_bytes_written_grow_in_proportion_to_the_draws(path):
    written, put = [], record_file._put
    with saving_often() as patch:
        patch.setattr(record_file, "_put", lambda file, data: written.append(len(data)) or put(file, data))
        patch.setattr(record_file, "_HARMLESS_BYTES", 0)
        sample(draws=100, tune=0, checkpoint=path)
        short = sum(written)
        sample(draws=1000, tune=0, checkpoint=path.with_suffix(".long"))
    assert 5 * short < sum(written) - short < 12 * short


def test_variables_that_are_not_kept_do_not_pile_up_in_the_file(path):
    with px.Model() as model:
        px.Normal("kept", px.Normal("wide", 0, 1, shape=300)[0], 1)
    with saving_often() as patch:
        patch.setattr(record_file, "_HARMLESS_BYTES", 0)
        patch.setattr(sampling, "_TRACE_ELEMENTS", 4 * 310 * 20)
        sample(model, 500, tune=0, max_treedepth=1, var_names=["kept"], checkpoint=path)
    assert path.stat().st_size < 4 * 500 * 300 * 8 / 3


def with_more(extra):
    with schools() as model:
        extra()
    return model


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"draws": 61}, "draws is 61, and was 60"),
        ({"seed": 2, "chains": 3}, "chains is 3, and was 4; seed is 2, and was 1"),
        ({"tune": 100}, "tune is 100, and was None"),
        ({"target_accept": 0.9}, "target_accept is 0.9"),
        ({"backend": "numpy"}, "backend is 'numpy', and was 'native'"),
        ({"sampler": "hmc", "n_steps": 3}, "sampler is 'hmc'"),
        ({"rewrites": False}, "rewrites is False"),
        ({"var_names": ["mu"]}, "var_names is"),
        ({"init": {"mu": 1.0}}, "init differs"),
        ({"model": schools(y=EFFECTS[::-1])}, "the values of 'y' differ"),
        ({"model": schools(sigma=SIGMA[::-1])}, "the density of 'y' differs"),
        ({"model": schools(sigma=np.nextafter(SIGMA, 99))}, "some number"),
        ({"model": schools(prior=6.0)}, "the density of 'mu' differs"),
        ({"model": schools(labels="edcba")}, "the labels of 'school' differ"),
        ({"model": regression(*regression_data())}, r"the parameters are beta\[2\], and were mu"),
        ({"model": with_more(lambda: px.Potential("nudge", 0.5))}, "the term 'nudge' is new"),
    ],
)
def test_the_checkpoint_of_another_run_is_refused_and_left_intact(path, change, message):
    crash(path, 2)
    contents = path.read_bytes()
    with pytest.raises(CheckpointError, match=message):
        sample(checkpoint=path, **change)
    assert path.read_bytes() == contents


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "cut off after"),
        (lambda data: data[:30], "cut off inside"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "fails its checksum"),
        (lambda data: b"", "empty"),
        (lambda data: b"chain,draw\n", "not a checkpoint"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_and_left_as_it_was(path, damage, message):
    path.write_bytes(contents := damage(KEPT.read_bytes()))
    with pytest.raises(CheckpointError, match=message):
        sample(checkpoint=path)
    assert path.read_bytes() == contents


def test_a_path_that_cannot_be_written_fails_before_sampling(path, monkeypatch):
    monkeypatch.setattr(NativeChains, "run", None)
    for bad, message in [(path / "inside", "Cannot write"), (path.parent, "not a plain file"), (3, "path")]:
        with pytest.raises(CheckpointError, match=message):
            sample(checkpoint=bad)


def test_a_call_that_fails_at_once_leaves_no_checkpoint_to_refuse_its_correction(path):
    with pytest.raises(px.BackendError):
        sample(checkpoint=path, layout="thread")
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize("full", [range(60, 400), range(60, 10**9), range(2150, 2300)])
def test_a_full_disk_loses_neither_the_run_nor_the_checkpoint(path, full):
    writes, put = iter(range(10**9)), record_file._put

    def filling(file, data):
        if next(writes) in full:
            put(file, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        put(file, data)

    whole = sample(draws=700, tune=30)
    with saving_often() as patch, pytest.warns(px.PyxmcWarning, match="No space left") as caught:
        patch.setattr(record_file, "_put", filling)
        assert_same_run(sample(draws=700, tune=30, checkpoint=path), whole)
    assert sum("No space" in str(warning.message) for warning in caught) == 1
    assert list(path.parent.iterdir()) == [path]
    assert_same_run(sample(draws=700, tune=30, checkpoint=path), whole)


def test_a_deterministic_with_another_threshold_is_refused(path):
    def exceeding(threshold):
        with px.Model() as model:
            px.Deterministic("high", px.Normal("x") > threshold)
        return model

    sample(exceeding(1.5), checkpoint=path)
    with pytest.raises(px.SamplingError, match="the formula of 'high' differs"):
        sample(exceeding(2.0), checkpoint=path)


def test_another_release_keeps_the_draws_and_goes_on_with_a_warning(path, monkeypatch):
    crash(path, 4)
    monkeypatch.setattr(checkpoints, "__version__", "99")
    monkeypatch.setattr(identity, "_installation", lambda: "another")
    monkeypatch.setattr(identity, "_constants", lambda _: "others")
    with pytest.warns(px.PyxmcWarning, match="this is pyxmc 99"):
        assert_same_run(sample(checkpoint=path), sample())


def test_another_release_repeats_the_warm_up_with_a_warning(path, monkeypatch):
    crash(path, 20, in_warm_up=True)
    monkeypatch.setattr(journal, "__version__", "99")
    with pytest.warns(px.PyxmcWarning, match="it is repeated"):
        crash(path, 9, in_warm_up=True)
    assert_same_run(sample(checkpoint=path), sample())


def test_the_kept_checkpoint_opens_whole_and_goes_on(path):
    """Never make this file anew. A new format gets a file of its own."""
    part = load_checkpoint(KEPT)
    assert part.posterior["theta"].shape == (2, 15, 5)
    assert list(part.posterior["school"].values) == list("abcde")
    assert float(part.posterior["mu"][1, 14]) == 1.364951933576772
    with pytest.MonkeyPatch.context() as patch, pytest.warns(px.PyxmcWarning, match="is from pyxmc"):
        patch.setattr(checkpoints, "__version__", "later")
        fit = sample(draws=1000, chains=2, seed=None, metric="dense", checkpoint=shutil.copy(KEPT, path))
    assert_begins(part, fit)
    assert fit.posterior.sizes["draw"] == 1000
    assert fit.sample_stats["acceptance_rate"][:, 15:].mean() > 0.7
