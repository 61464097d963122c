"""Compiling and sampling one case with each contender."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from benchmarks.cpu import judging, ratios
from benchmarks.cpu.cases import find_case
from benchmarks.cpu.contenders import CONTENDERS, Draws, Job
from benchmarks.cpu.results import Results, Run, Series, Timing, estimates_key
from benchmarks.cpu.settings import LONG_SECONDS, Settings
from benchmarks.cpu.worker import OverTime, Worker, WorkerError, compile_then_sample, environment


def measure(
    results: Results, case: str, names: Sequence[str], settings: Settings, sample: bool
) -> Iterator[str]:
    """Add to `results`, and yield a line of progress after each step. Without `sample`, only compile."""
    seeds = range(1, max(settings.seeds, settings.seeds_if_short) + 1)
    with tempfile.TemporaryDirectory(prefix="pyxmc-benchmark-") as root, ExitStack() as stack:
        workers = {}
        for name in names:
            library = CONTENDERS[name].library
            # A library's second contender finds a warm cache, which saves time. Only its first is recorded.
            folder = Path(root, library)
            cold = not folder.exists()
            if not (cold or sample):
                continue
            folder.mkdir(exist_ok=True)
            job = Job(case, settings.small, settings.draws, settings.cores, folder, settings.limit)
            worker = Worker(environment(CONTENDERS[name], folder), compile_then_sample, name, job, seeds)
            stack.enter_context(worker)
            timing = Timing(results.invocation)
            try:
                if (seconds := next(worker)) is not None:
                    timing.seconds.append(seconds)
                workers[name] = worker
            except WorkerError as error:
                timing.stopped = f"error ({error})"
            if cold and name != "pyxmc_plain":
                results.compiling.setdefault(case, {})[library] = timing
            if sample:
                results.sampling.setdefault(case, {})[name] = Series(results.invocation, [], timing.stopped)
            yield f"{case}, {name}: {timing.stopped or f'ready after {sum(timing.seconds):.2f} s of compiling'}"
        if sample:
            yield from _take_turns(results, case, workers, seeds, settings)


def wants_another(name: str, row: Mapping[str, Series], settings: Settings) -> bool:
    series = row[name]
    if series.stopped or not series.runs:
        return not series.stopped
    first = series.runs[0]
    if len(series.runs) == 1 and not CONTENDERS[name].ours and first.seconds > LONG_SECONDS:
        return settings.seeds > 1 and not (
            settings.far_behind * ratios.per_second(first) < ratios.best_peer(row, ratios.per_second)
        )
    return len(series.runs) < (settings.seeds_if_short if first.seconds < 1 else settings.seeds)


def check_posteriors(results: Results, case: str, reference: judging.Estimates | None) -> None:
    """Set `z` of each run. Without a `reference`, each library is held to the converged runs of the others."""
    converged: dict[str, list[judging.Estimates]] = {}
    for name, series in results.sampling[case].items():
        for run in series.runs:
            if run.converged:
                estimates = results.estimates[estimates_key(case, name, run.seed)]
                converged.setdefault(CONTENDERS[name].library, []).append(estimates)
    for name, series in results.sampling[case].items():
        others = [runs for library, runs in converged.items() if library != CONTENDERS[name].library]
        expected = judging.consensus(others) if reference is None and others else reference
        for run in series.runs:
            estimates = results.estimates[estimates_key(case, name, run.seed)]
            run.z = None if expected is None else judging.worst_z(estimates, expected)


def _take_turns(
    results: Results, case: str, workers: Mapping[str, Worker], seeds: range, settings: Settings
) -> Iterator[str]:
    """Seed by seed, so that a change in the machine's load meets every contender."""
    stored = find_case(case, settings.small).reference()
    reference = judging.estimate(judging.stack(stored)) if stored else None
    row = results.sampling[case]
    for seed in seeds:
        workers = {name: worker for name, worker in workers.items() if wants_another(name, row, settings)}
        for name, worker in workers.items():
            try:
                draws = next(worker)
            except WorkerError as error:
                row[name].stopped = settings.over_time if isinstance(error, OverTime) else f"error ({error})"
                yield f"{case}, {name}, seed {seed}: {row[name].stopped}"
                continue
            run = _record(results, case, name, seed, draws)
            check_posteriors(results, case, reference)
            yield (
                f"{case}, {name}, seed {seed}: {run.seconds:.3f} s ({run.cpu_seconds:.3f} s of CPU), "
                f"ESS {run.ess:.0f}, {run.gradients} gradients, {run.divergences} divergences, "
                f"R-hat {run.rhat:.3f}, z {'unknown' if run.z is None else round(run.z, 1)}"
            )


def _record(results: Results, case: str, name: str, seed: int, draws: Draws) -> Run:
    values = judging.stack(draws.posterior)
    estimates = results.estimates[estimates_key(case, name, seed)] = judging.estimate(values)
    ess, rhat = judging.diagnose(values)
    limit = judging.z_limit(estimates)
    run = Run(seed, draws.seconds, draws.cpu_seconds, draws.gradients, draws.divergences, ess, rhat, limit)
    results.sampling[case][name].runs.append(run)
    if name == "pyxmc":
        results.compiling[case]["pyxmc"].seconds[0] += draws.late_compile_seconds
    return run
