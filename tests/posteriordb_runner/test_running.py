"""The command and the retries, with a stand-in for `px.sample` whose draws are exact or flawed at will."""

import importlib
import json
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import pyxmc as px
from posteriordb_runner import EMBEDDED, Settings, check, database, names
from posteriordb_runner.cli import app
from posteriordb_runner.isolation import run_isolated
from posteriordb_runner.remake import write_json
from posteriordb_runner.simulated import beta_posterior

NAME = "sim_trials-binomial_rates"


class Sampler:
    def __init__(self):
        self.calls, self.repeats, self.shift = [], 1, 0.0

    def __call__(self, model, draws, *, chains, seed, **settings):
        self.calls.append({"draws": draws, "chains": chains, "seed": seed, **settings})
        data = database.read_data(database.read_entry(NAME, EMBEDDED), EMBEDDED)
        rate = beta_posterior(data, (chains, draws), np.random.default_rng(seed))["rate"] + self.shift
        rate = rate[:, np.arange(draws) // self.repeats]
        groups = {
            "/": xr.Dataset(attrs={"seed": np.int64(seed)}),
            "posterior": xr.Dataset({"rate": (("chain", "draw", "group"), rate)}),
            "sample_stats": xr.Dataset({"diverging": (("chain", "draw"), np.zeros((chains, draws), bool))}),
        }
        return xr.DataTree.from_dict(groups)


@pytest.fixture
def sampler(monkeypatch):
    monkeypatch.setattr(px, "sample", sampler := Sampler(), raising=False)
    return sampler


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_fit_that_ctrl_c_cut_short_ends_the_run_and_is_not_judged(monkeypatch):
    monkeypatch.setattr(px, "sample", lambda *_, **__: xr.DataTree(xr.Dataset(attrs={"interrupted": 1})))
    with pytest.raises(KeyboardInterrupt):
        check(NAME, EMBEDDED)


def test_a_short_ess_earns_longer_chains_with_the_same_seed(sampler):
    sampler.repeats = 8
    outcome = check(NAME, settings=Settings(seed=7))
    first, second = sampler.calls
    assert outcome.passed and outcome.attempts == 2
    assert second["draws"] > first["draws"] and first | {"draws": 0} == second | {"draws": 0}


def test_the_chains_grow_only_so_far(sampler):
    outcome = check(NAME, settings=Settings(draws=20))
    assert [call["draws"] for call in sampler.calls] == [20, 320]
    assert any("ESS" in failure for failure in outcome.failures)


def test_wrong_draws_get_no_second_chance(sampler):
    sampler.shift = 0.02
    assert not check(NAME).passed and len(sampler.calls) == 1


@pytest.mark.parametrize(
    ("recorded", "asked", "used"), [(0.8, None, None), (0.95, None, 0.95), (0.95, 0.7, 0.7)]
)
def test_a_raised_adapt_delta_is_taken_from_the_reference(sampler, db, recorded, asked, used):
    info = {"inference": {"method_arguments": {"control": {"adapt_delta": recorded}}}}
    write_json(db / database.DRAWS_INFO_FILE.format(NAME), info)
    check(NAME, db, Settings(target_accept=asked))
    assert sampler.calls[0]["target_accept"] == used


def test_run_passes_its_options_on_and_writes_its_reports(sampler, tmp_path):
    options = {"backend": "vulkan", "seed": 3, "chains": 5, "layout": "thread", "device": 1, "metric": "diag"}
    files = {"json": tmp_path / "run.json", "markdown": tmp_path / "run.md"}
    result = command("run", "*trials*", "--no-isolate", *(f"--{k}={v}" for k, v in (options | files).items()))
    assert result.exit_code == 0 and "1 of 1 passed" in result.stdout
    assert options.items() <= sampler.calls[0].items()
    document = json.loads(files["json"].read_text())
    (record,) = document["posteriors"]
    assert (
        document["passed"] and record["draws"] == 10_000 and set(record["scalars"]) == {"rate[1]", "rate[2]"}
    )
    row = f"| {NAME} | pass | draws | {record['worst_z']:.2f} | {record['worst_at']} |"
    assert row in files["markdown"].read_text() and record["worst_at"] in result.stdout


@pytest.mark.parametrize(("shift", "status"), [(0.0, 0), (0.02, 1)])
def test_run_says_when_it_checked_against_a_summary(sampler, summarised, tmp_path, shift, status):
    sampler.shift, output = shift, tmp_path / "run.json"
    result = command("run", NAME, "--db", summarised, "--no-isolate", "--json", output)
    (record,) = json.loads(output.read_text())["posteriors"]
    assert result.exit_code == status and " summary " in result.stdout
    assert record["against"] == "summary" and set(record["scalars"]["rate[2]"]["z"]) == {
        "mean",
        "mean square",
    }


def test_run_goes_on_after_an_error_and_a_failure(sampler, db, tmp_path):
    (db / database.DATA_FILE.format("sim_binary")).write_text("damaged")
    output = tmp_path / "run.json"
    result = command("run", "*binary*", "*counts*", NAME, "--db", db, "--no-isolate", "--json", output)
    assert result.exit_code == 1 and "1 of 3 passed" in result.stdout
    assert "sim_binary.json.zip is damaged" in result.stdout and "alpha is missing" in result.stdout
    document = json.loads(output.read_text())
    assert [record["passed"] for record in document["posteriors"]] == [False, False, True]
    assert not document["passed"] and document["posteriors"][1]["worst_z"] is None


def test_mistakes_in_the_command_stop_it_before_sampling(sampler, tmp_path):
    for mistake in (["nothing*"], ["--db", tmp_path], ["--json", tmp_path / "absent" / "run.json"]):
        result = command("run", NAME, "--no-isolate", *mistake)
        assert result.exit_code == 2 and "Error: " in result.stderr
    assert not sampler.calls


def test_a_dead_worker_fails_only_its_own_posterior(tmp_path, monkeypatch):
    (tmp_path / "dying_task.py").write_text(
        "import os, posteriordb_runner\n"
        "def task(name):\n"
        "    return os._exit(9) if name == 'b' else posteriordb_runner.Outcome(name, error='alive')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    outcomes = list(run_isolated(importlib.import_module("dying_task").task, ["a", "b", "c"]))
    assert [outcome.name for outcome in outcomes] == ["a", "b", "c"]
    assert [outcome.error for outcome in outcomes] == [
        "alive",
        "its process crashed with exit code 9",
        "alive",
    ]


def test_the_module_lists_the_posteriors():
    arguments = [sys.executable, "-m", "posteriordb_runner", "list", "--db", EMBEDDED]
    listed = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout.split()
    assert listed == names(EMBEDDED) and len(listed) == 5
