import threading

import numpy as np
import pytest

import pyxmc as px
from pyxmc.api import streaming
from pyxmc.inference import sampling
from tests.api.runs.cases import assert_begins, assert_same_run, sample, schools

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")


def sizes(fits):
    return [fit.posterior.sizes["draw"] for fit in fits]


def test_the_fits_grow_into_that_of_sample(backend):
    options = {"draws": 16, "tune": 40, "chains": 2, "max_treedepth": 4, "thin": 2, "backend": backend}
    fits, whole = list(px.stream(schools(), every=3, seed=1, **options)), sample(**options)
    assert sizes(fits) == [3, 6, 8]
    for fit in fits:
        assert_begins(fit, whole)
    assert_same_run(fits[-1], whole)


def test_fits_that_straddle_the_stretches_of_the_trace_change_no_digit(monkeypatch):
    monkeypatch.setattr(sampling, "_TRACE_ELEMENTS", 4 * 16 * 19)
    assert_same_run(list(px.stream(schools(), 60, every=7, seed=1))[-1], sample())


def test_by_default_a_fit_comes_at_each_tenth_or_sooner_if_draws_are_slow(monkeypatch):
    monkeypatch.setattr(streaming, "_SECONDS_BETWEEN_FITS", np.inf)
    assert sizes(px.stream(schools(), 200, seed=1)) == list(range(20, 201, 20))
    monkeypatch.setattr(streaming, "_SECONDS_BETWEEN_FITS", -1.0)
    assert sizes(px.stream(schools(), 200, seed=1))[0] == 1


def test_only_the_last_fit_is_checked_or_may_be_changed():
    fits = px.stream(schools(), 10, every=5, seed=1)
    with pytest.raises(ValueError, match="read-only"):
        next(fits).posterior["mu"].values[0, 0] = 0
    with pytest.warns(px.ConvergenceWarning):
        next(fits).posterior["mu"].values[0, 0] = 0


def test_leaving_the_loop_ends_the_threads_and_saves_the_checkpoint(tmp_path):
    before = set(threading.enumerate())
    for _ in px.stream(schools(), 60, every=25, seed=1, cores=2, checkpoint=tmp_path / "run"):
        break
    assert set(threading.enumerate()) <= before
    rest = list(px.stream(schools(), 60, every=25, checkpoint=tmp_path / "run"))
    assert sizes(rest) == [50, 60]
    assert_same_run(rest[-1], sample())


def test_bad_arguments_are_refused_at_the_call():
    for options, message in [({"every": 0}, "every"), ({"chains": 0}, "chains")]:
        with pytest.raises(px.SamplingError, match=message):
            px.stream(schools(), **options)
    with pytest.raises(TypeError, match="chain"):
        px.stream(schools(), chain=2)
