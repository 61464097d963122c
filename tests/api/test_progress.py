import math
import sys

import pytest

import pyxmc as px
from pyxmc.api import progress
from tests.backends.models import regression, regression_data

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")


@pytest.fixture(autouse=True)
def _a_terminal_and_no_wait(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")


def sample(**options):
    return px.sample(regression(*regression_data()), 30, tune=20, seed=1, backend="native", **options)


def test_the_bar_follows_both_phases_on_standard_error_and_changes_no_draw(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_UPDATES", 0)
    fit = sample()
    output = capsys.readouterr()
    assert output.out == ""
    for text in ("Warming up 4 chains", "20/20", "Sampling 4 chains", "Sampled", "30/30"):
        assert text in output.err
    assert fit.posterior["beta"].equals(sample(progress=False).posterior["beta"])
    assert capsys.readouterr().err == ""


def test_a_short_run_shows_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", math.inf)
    sample()
    assert capsys.readouterr().err == ""


def test_a_run_that_failed_is_not_shown_as_finished(capsys):
    bar = progress.ProgressBar(draws=100, tune=None, chains=1)
    bar(False, lambda: 7)
    bar.close(finished=False)
    shown = capsys.readouterr().err
    assert "7/100" in shown
    assert "Sampled" not in shown


def test_what_the_program_prints_meanwhile_stays_on_standard_output(capsys):
    bar = progress.ProgressBar(draws=100, tune=None, chains=1)
    bar(True, lambda: 7)
    print("a result")
    bar.close(finished=True)
    assert capsys.readouterr().out == "a result\n"


def test_bars_that_overlap_leave_the_streams_as_they_were():
    streams = sys.stdout, sys.stderr
    bars = [progress.ProgressBar(draws=100, tune=None, chains=1) for _ in range(2)]
    for bar in bars:
        bar(True, lambda: 7)
    for bar in bars:
        bar.close(finished=True)
    assert (sys.stdout, sys.stderr) == streams
