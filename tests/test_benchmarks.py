"""The benchmarks run and compare like with like. No time is asserted."""

import re
import sys

import numpy as np
import pytest

import pyxmc as px
from benchmarks import compile_time, gradient
from benchmarks.cpu import cli, judging, ratios, sampling, table
from benchmarks.cpu.cases import CASES
from benchmarks.cpu.contenders import STAN_PROGRAMS, Job
from benchmarks.cpu.results import Results, Run, Series, Timing, estimates_key
from benchmarks.cpu.settings import Settings
from benchmarks.cpu.targets import targets
from benchmarks.cpu.worker import OverTime, Worker, compile_then_sample
from benchmarks.logistic import COLUMNS, simulate
from posteriordb_runner.scalars import by_scalar
from pyxmc.backends.native.machine_code import host_processor


def test_the_gradient_benchmark_times_each_contender_and_finds_vector_code(capsys):
    gradient.main(["--quick"])
    output = capsys.readouterr().out
    assert len(re.findall(r"[\d.]+ us +[\d.]+ x", output)) == 3
    if host_processor().triple.startswith("x86"):
        packed, scalar = map(int, re.search(r"(\d+) packed, (\d+) scalar", output).groups())
        assert packed > scalar


def test_the_gradient_benchmark_refuses_a_contender_that_computes_something_else():
    design, outcome = simulate(50)
    contenders = {
        "right": gradient.plain_numpy(design, outcome),
        "wrong": gradient.tuned_numpy(design[1:], outcome[1:]),
    }
    with pytest.raises(AssertionError, match="wrong differs from right"):
        gradient.require_agreement(contenders, [np.ones(COLUMNS)])


@pytest.mark.parametrize("backend", ["native", pytest.param("vulkan", marks=pytest.mark.vulkan)])
def test_the_compile_time_benchmark_reports_each_model_at_each_size(backend, capsys):
    compile_time.main(["--quick", "--backend", backend])
    rows = [line.split()[:3] for line in capsys.readouterr().out.splitlines()[2:]]
    assert rows == [[backend, name, size] for name in ("regression", "scan") for size in ("100", "1000")]


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="The CPU benchmark needs Linux.")


@linux_only
def test_the_quick_cpu_benchmark_takes_every_measure_of_our_side_and_merges_a_rerun(tmp_path, capsys):
    command = ["--quick", "--out", str(tmp_path)]
    cli.main([*command, "--models", "hierarchical_logistic"])
    first = Results.load(tmp_path)
    row = first.sampling["hierarchical_logistic"]
    assert list(row) == ["pyxmc", "pyxmc_plain"]
    for series in row.values():
        [run] = series.runs
        assert run.passed and run.ess > 400 and run.gradients > 4000
    assert len(first.compiling["hierarchical_logistic"]["pyxmc"].seconds) == 1
    assert len(first.whole_process["pyxmc"].seconds) == 1
    assert first.memory[0].peak_bytes > first.memory[0].data_bytes
    assert [(figure.rows, figure.columns) for figure in first.rooflines] == [(3000, 8)]
    assert "hierarchical_logistic" in (tmp_path / "speed.svg").read_text()
    assert capsys.readouterr().out == (tmp_path / "table.md").read_text(encoding="utf-8")
    assert "not from one run" not in table.markdown(first)

    with pytest.raises(SystemExit):
        cli.main(command)
    assert "already holds results" in capsys.readouterr().err

    cli.main([*command, "--merge", "--measures", "roofline"])
    merged = Results.load(tmp_path)
    assert merged.sampling == first.sampling and merged.rooflines[0].invocation == 2
    assert "not from one run" in capsys.readouterr().out


@linux_only
def test_a_run_that_passes_its_limit_is_ended(tmp_path):
    job = Job("logistic", small=True, draws=1_000_000, cores=1, folder=tmp_path, limit=0.01)
    with Worker({}, compile_then_sample, "pyxmc", job, range(1)) as worker:
        next(worker)
        with pytest.raises(OverTime):
            next(worker)


def test_every_case_has_a_stan_program():
    assert {path.stem for path in STAN_PROGRAMS.glob("*.stan")} == set(CASES)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.posterior])
def test_a_case_is_scored_on_the_scalars_of_its_reference(name, posteriordb):
    case = CASES[name]
    density = px.compile(case.model(), backend="numpy")
    values = density.constrain(np.zeros(density.dim))
    scored = by_scalar({name: np.asarray(values[name])[None, None] for name in case.parameters})
    assert len(scored) >= density.dim
    assert set(case.reference() or scored) == set(scored)


def chains(seed, scalars=3, correlation=0.5):
    """Standard normal draws with a correct sampler's autocorrelation."""
    draws = np.random.default_rng(seed).normal(size=(4, 1000, scalars))
    for i in range(1, 1000):
        draws[:, i] = correlation * draws[:, i - 1] + np.sqrt(1 - correlation**2) * draws[:, i]
    return draws


def test_the_posterior_check_passes_two_correct_runs_of_2000_parameters():
    one, other = (judging.estimate(chains(seed, 2000)) for seed in (1, 2))
    assert 3 < judging.worst_z(one, other) < judging.z_limit(one)


@pytest.mark.parametrize(
    "spoil", [lambda x: x + 0.4, lambda x: 1.25 * x, lambda x: np.minimum(x, 1.2)], ids=["mean", "sd", "tail"]
)
def test_the_posterior_check_fails_a_run_with_one_wrong_parameter(spoil):
    draws = chains(1)
    draws[..., 1] = spoil(draws[..., 1])
    wrong = judging.estimate(draws)
    assert judging.worst_z(wrong, judging.estimate(chains(2))) > judging.z_limit(wrong)


def test_the_rhat_limit_passes_slow_mixing_and_fails_a_chain_that_is_elsewhere():
    draws = chains(1, 50, correlation=0.8)
    assert 1.01 < judging.diagnose(draws)[1] < judging.MAX_RHAT
    draws[0, :, 7] += 1
    assert judging.diagnose(draws)[1] > judging.MAX_RHAT


def run(speed, seconds=1.0, rhat=1.0, z=1.0, seed=1, gradients=1000):
    return Run(seed, seconds, seconds, gradients, 0, speed * seconds, rhat, z_limit=5, z=z)


def series(*runs, stopped=None):
    return Series(1, list(runs), stopped)


def test_without_a_reference_the_library_that_differs_from_the_others_fails():
    shifts = {"pyxmc": 0.5, "pyxmc_plain": 0.5, "stanli": 0, "nutpie": 0, "numpyro": 0}
    results = Results(sampling={"case": {name: series(run(1)) for name in shifts}})
    for seed, (name, shift) in enumerate(shifts.items()):
        results.estimates[estimates_key("case", name, 1)] = judging.estimate(chains(seed) + shift)
    sampling.check_posteriors(results, "case", None)
    failed = [name for name, found in results.sampling["case"].items() if not found.runs[0].passed]
    assert failed == ["pyxmc", "pyxmc_plain"]


@pytest.mark.parametrize("failure", [{"rhat": 1.06}, {"rhat": float("nan")}, {"z": 6}, {"z": float("nan")}])
def test_a_failed_run_lowers_our_median_and_not_a_peers(failure):
    runs = series(run(100), run(200), run(300, **failure))
    assert ratios.median("pyxmc", runs, ratios.per_second) == 100
    assert ratios.median("nutpie", runs, ratios.per_second) == 150
    assert table.score_cell("nutpie", runs, ratios.per_second, 3) == "150 (1 of 3 failed)"


def test_ratios_are_to_the_best_peer_of_each_case_and_leave_out_a_case_without_one():
    results = Results(
        sampling={
            "a": {"pyxmc": series(run(800)), "stanli": series(run(400)), "nutpie": series(run(100))},
            "b": {"pyxmc": series(run(800)), "stanli": series(run(10)), "nutpie": series(run(25))},
            "c": {"pyxmc": series(run(800)), "stanli": series(stopped="over 150 s")},
        }
    )
    assert ratios.speedups(results, "pyxmc", ratios.per_second) == {"a": 2, "b": 32}
    speed, worst, plain, efficiency, *_ = targets(results)
    assert (speed.value, worst.value, plain.value, efficiency.value) == pytest.approx((8, 2, None, 16))
    assert worst.verdict == "met, but on 2 of 12 models and a peer is missing"


def test_the_table_shows_a_win_that_comes_from_a_peers_failure():
    row = {"pyxmc": series(run(800)), "stanli": series(run(50)), "nutpie": series(run(400, rhat=1.2))}
    settings = {"cores": 2, "draws": 1000, "seeds": 3, "small": False}
    about = {"date": "", "processor": "", "versions": {}, "settings": settings}
    text = table.markdown(Results([about], {"a": row}))
    assert "Ratio if the peers' failed runs counted" in text
    assert "| 50.0 (one seed) | 0 (1 of 1 failed, else 400) | 16.0 | 2.00 |" in text


def test_times_are_compared_with_the_quickest_of_the_named_peers():
    seconds = {"pyxmc": [1, 2, 9], "stanli": [0.1], "nutpie": [20], "numpyro": [8], "cmdstan": []}
    timings = {name: Timing(1, values) for name, values in seconds.items()}
    assert ratios.time_share(timings, ratios.PROCESS_PEERS) == 0.25


def test_only_a_peer_that_is_both_slow_and_far_behind_loses_its_further_seeds():
    row = {
        "pyxmc": series(run(1, seconds=20)),
        "nutpie": series(run(100, seconds=20)),
        "numpyro": series(run(40, seconds=20)),
        "stanli": series(run(1, seconds=5)),
        "cmdstan": series(run(30, seconds=20)),
    }
    assert [name for name in row if not sampling.wants_another(name, row, Settings(2))] == ["cmdstan"]
