"""The targets, and whether the results meet them."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks.cpu import ratios
from benchmarks.cpu.cases import CASES
from benchmarks.cpu.ratios import geometric_mean, per_gradient, per_second, speedups
from benchmarks.cpu.results import Results


@dataclass(frozen=True)
class Target:
    """`gaps` says what keeps `value` from being the whole answer."""

    measure: str
    bound: float
    at_least: bool
    value: float | None
    gaps: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "not measured"
        if not (self.value >= self.bound if self.at_least else self.value <= self.bound):
            return "missed"
        return f"met, but {' and '.join(self.gaps)}" if self.gaps else "met"


def targets(results: Results) -> list[Target]:
    speed, plain = (speedups(results, ours, per_second) for ours in ("pyxmc", "pyxmc_plain"))
    efficiency = speedups(results, "pyxmc", per_gradient, ratios.NUTPIE)
    compiling = ratios.compile_shares(results)
    process = ratios.time_share(results.whole_process, ratios.PROCESS_PEERS)
    memory = max((figure.peak_bytes / figure.data_bytes for figure in results.memory), default=None)

    speed_gaps = _sampling_gaps(results, "pyxmc", speed, ratios.PEERS)
    timed = [name for name, timing in results.whole_process.items() if timing.seconds]
    process_gaps = () if set(ratios.PROCESS_PEERS) <= set(timed) else ("a peer is missing",)
    compiled = [row.get(name) for row in results.compiling.values() for name in ratios.COMPILE_PEERS]
    compile_gaps = _coverage(compiling) + (
        () if all(t and t.seconds for t in compiled) else ("a peer is missing",)
    )
    return [
        Target(
            "ESS a second over the best peer's, geometric mean", 8, True, geometric_mean(speed), speed_gaps
        ),
        Target("The same, on our worst model", 1.5, True, min(speed.values(), default=None), speed_gaps),
        Target(
            "ESS a second with `rewrites=False`, geometric mean",
            4,
            True,
            geometric_mean(plain),
            _sampling_gaps(results, "pyxmc_plain", plain, ratios.PEERS),
        ),
        Target(
            "ESS a gradient over nutpie's better metric, geometric mean",
            1.3,
            True,
            geometric_mean(efficiency),
            _sampling_gaps(results, "pyxmc", efficiency, ratios.NUTPIE),
        ),
        Target(
            "Cold compile over the quicker of nutpie and NumPyro, geometric mean",
            0.1,
            False,
            geometric_mean(compiling),
            compile_gaps,
        ),
        Target(
            "Whole process over the quickest of CmdStan, nutpie and NumPyro",
            0.2,
            False,
            process,
            process_gaps,
        ),
        Target("Peak memory beyond the imports, over the data", 3, False, memory),
    ]


def _coverage(by_case: Mapping[str, float]) -> tuple[str, ...]:
    return () if len(by_case) == len(CASES) else (f"on {len(by_case)} of {len(CASES)} models",)


def _sampling_gaps(
    results: Results, ours: str, by_case: Mapping[str, float], peers: tuple[str, ...]
) -> tuple[str, ...]:
    rows = [results.sampling[case] for case in by_case]
    gaps = list(_coverage(by_case))
    if any(
        name not in row or (row[name].stopped or "").startswith("error") for row in rows for name in peers
    ):
        gaps.append("a peer is missing")
    our_series = [row[ours] for row in results.sampling.values() if ours in row]
    if any(series.stopped or not all(run.passed for run in series.runs) for series in our_series):
        gaps.append("a run of ours failed")
    return tuple(gaps)
