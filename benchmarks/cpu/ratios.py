"""From runs to the ratios that the targets are about. Every doubt is settled for the peers."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping

from benchmarks.cpu.contenders import CONTENDERS
from benchmarks.cpu.results import Results, Run, Series, Timing

type Score = Callable[[Run], float]

PEERS = tuple(name for name, contender in CONTENDERS.items() if not contender.ours)
NUTPIE = tuple(name for name in PEERS if CONTENDERS[name].library == "nutpie")
COMPILE_PEERS = ("nutpie", "numpyro")
PROCESS_PEERS = ("cmdstan", "nutpie", "numpyro")


def per_second(run: Run) -> float:
    return run.ess / run.seconds


def per_gradient(run: Run) -> float:
    return run.ess / run.gradients


def our_median(series: Series, score: Score) -> float:
    """A run of ours that fails, or does not finish, scores zero."""
    scores = [score(run) if run.passed else 0.0 for run in series.runs] + [0.0] * bool(series.stopped)
    return statistics.median(scores or [0.0])


def peer_median(series: Series, score: Score, lenient: bool = False) -> float:
    """A peer's failed runs are left out, so they cannot lower its median. If `lenient`, they count as they are."""
    scores = [score(run) for run in series.runs if run.passed or (lenient and math.isfinite(run.ess))]
    return statistics.median(scores or [0.0])


def median(name: str, series: Series, score: Score) -> float:
    return our_median(series, score) if CONTENDERS[name].ours else peer_median(series, score)


def best_peer(
    row: Mapping[str, Series], score: Score, peers: Iterable[str] = PEERS, lenient: bool = False
) -> float:
    scores = [peer_median(row[name], score) for name in peers if name in row]
    scores += [peer_median(row[name], score, True) for name in peers if lenient and name in row]
    return max(scores, default=0.0)


def speedups(
    results: Results, ours: str, score: Score, peers: Iterable[str] = PEERS, lenient: bool = False
) -> dict[str, float]:
    """Our score over the best peer's, by case. A case in which no peer has a score has no ratio."""
    return {
        case: our_median(row[ours], score) / best
        for case, row in results.sampling.items()
        if ours in row and (best := best_peer(row, score, peers, lenient))
    }


def time_share(timings: Mapping[str, Timing], peers: Iterable[str]) -> float | None:
    """Our median time over the quickest peer's."""
    medians = {name: statistics.median(timing.seconds) for name, timing in timings.items() if timing.seconds}
    theirs = [medians[name] for name in peers if name in medians]
    return medians["pyxmc"] / min(theirs) if theirs and "pyxmc" in medians else None


def compile_shares(results: Results) -> dict[str, float]:
    shares = {case: time_share(row, COMPILE_PEERS) for case, row in results.compiling.items()}
    return {case: share for case, share in shares.items() if share is not None}


def geometric_mean(ratios: Mapping[str, float]) -> float | None:
    if not ratios:
        return None
    return statistics.geometric_mean(ratios.values()) if all(ratios.values()) else 0.0
