"""The GPU benchmark runs, and compares like with like. No time is asserted."""

import json
import pkgutil
from dataclasses import asdict

import numpy as np
import pytest

from benchmarks.gpu import cli, profiling, runs, table
from benchmarks.gpu.measuring import measure
from benchmarks.gpu.rows import ROWS
from pyxmc.results import bulk_ess


def measured(seconds, shift=0.0, seed=0):
    draws = {"x": np.random.default_rng(seed).normal(shift, size=(8, 500, 2))}
    run = runs.Run(
        seconds, 1000, seconds / 2, 500, 0, **runs.judge(draws, ["x"]), details={"tuning_steps": 9}
    )
    return {"row": asdict(ROWS["schools"]), "compile_seconds": seconds, "runs": [asdict(run)]}


@pytest.mark.vulkan
def test_a_quick_run_agrees_with_native_and_accounts_for_its_time(tmp_path, capsys):
    path = tmp_path / "results.json"
    cli.main(["--quick", "--rows", "million", "--json", str(path)])
    printed = capsys.readouterr().out
    assert "agree" in printed
    (run,) = json.loads(path.read_text())["million"]["vulkan"]["runs"]
    steps = {"tracing", "warm-up device", "sampling device", "sampling transfers", "checks", "tree"}
    assert steps <= run["profile"].keys()
    assert run["details"]["tuning_steps"] == 100 and 400 <= run["sampling_gradients"] < run["gradients"]
    cli.main(["--show", str(path)])
    assert capsys.readouterr().out in printed


@pytest.mark.parametrize("path", profiling._STEPS)
def test_each_step_that_the_profile_times_exists(path):
    assert callable(pkgutil.resolve_name(path))


def test_a_run_over_its_limit_is_reported():
    found = measure(ROWS["logistic_4"].quick(), "native", 1, 0.001, {})
    assert "over 0 s" in table.render({"logistic_4": {"native": found}})


def test_ratios_are_judged_against_their_targets():
    text = table.render({"schools": {"vulkan": measured(1), "numpyro": measured(20, seed=1)}})
    assert "20.0× (meets 10)" in text and "20.0× (MISSES 50)" in text and "agree" in text


def test_a_shifted_posterior_is_reported():
    assert "DIFFER" in table.render({"schools": {"vulkan": measured(1), "numpyro": measured(1, 0.3, seed=1)}})


def test_the_ess_of_some_chains_stands_for_that_of_all(monkeypatch):
    draws = np.random.default_rng(0).normal(size=(400, 100)).repeat(2, axis=1)
    monkeypatch.setattr(runs, "_MOST_NUMBERS", 20_000)
    assert runs.judge({"x": draws}, ["x"])["ess"] == pytest.approx(bulk_ess(draws), rel=0.15)
