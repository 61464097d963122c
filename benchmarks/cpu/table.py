"""The results as Markdown."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence

from benchmarks.cpu import ratios
from benchmarks.cpu.contenders import CHAINS, CONTENDERS
from benchmarks.cpu.judging import MAX_RHAT
from benchmarks.cpu.ratios import Score, geometric_mean, per_gradient, per_second, speedups
from benchmarks.cpu.results import Results, Series, Timing
from benchmarks.cpu.targets import targets

_LIBRARIES = list(dict.fromkeys(contender.library for contender in CONTENDERS.values()))


def markdown(results: Results) -> str:
    sections = {
        "Targets": _targets,
        "Effective draws a second": _speed,
        "Effective draws per 1,000 gradients, warm-up included": _efficiency,
        f"Divergences in the kept draws of {CHAINS} chains, mean of the seeds": _divergences,
        "Largest R-hat, and largest error in standard errors": _checks,
        "Seconds to compile a new model": _compiling,
        "Seconds for eight schools as a whole process": _whole_process,
        "Peak memory": _memory,
        "The logistic gradient on one core": _rooflines,
    }
    parts = [f"### {title}\n\n{text}" for title, section in sections.items() if (text := section(results))]
    return "\n\n".join([_provenance(results), *parts]) + "\n"


def number(value: float | None) -> str:
    """To three significant figures."""
    if value is None:
        return ""
    if not (value and math.isfinite(value)):
        return f"{value:g}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def score_cell(name: str, series: Series, score: Score, seeds: int) -> str:
    """A median, and all that a reader must know to weigh it."""
    runs, passed = len(series.runs), sum(run.passed for run in series.runs)
    if not runs:
        return (series.stopped or "not run").partition(" (")[0]
    notes = []
    if passed < runs:
        notes.append(f"{runs - passed} of {runs} failed")
    elif runs < seeds:
        notes.append("one seed" if runs == 1 else f"{runs} seeds")
    if series.stopped:
        notes.append(f"then {series.stopped.partition(' (')[0]}")
    if not passed:
        notes.append(f"else {number(ratios.peer_median(series, score, lenient=True))}")
    if any(run.z is None for run in series.runs):
        notes.append("unchecked")
    return number(ratios.median(name, series, score)) + (f" ({', '.join(notes)})" if notes else "")


def markdown_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *lines]) if lines else ""


def _provenance(results: Results) -> str:
    sources = sorted(results.sources())
    lines = ["**These figures are not from one run.** Each is marked with its run.\n"] * (len(sources) > 1)
    for source in sources:
        run = results.invocations[source - 1]
        settings, versions = run["settings"], ", ".join(f"{name} {v}" for name, v in run["versions"].items())
        lines.append(
            f"{f'- Run [{source}]: ' if len(sources) > 1 else ''}{run['date']}, {settings['cores']} cores "
            f"({run['processor']}), {CHAINS} chains of {settings['draws']:,} draws. {versions}."
            + " **The simulated data were cut down, so their figures mean nothing.**"
            * settings["small"]
        )
    return "\n".join(lines)


def _mark(results: Results, invocation: int) -> str:
    return f" [{invocation}]" if len(results.sources()) > 1 else ""


def _targets(results: Results) -> str:
    rows = [
        [t.measure, f"{'at least' if t.at_least else 'at most'} {t.bound:g}", number(t.value), t.verdict]
        for t in targets(results)
    ]
    return markdown_table(["Measure", "Target", "Result", ""], rows)


def _by_contender(
    results: Results,
    cell: Callable[[str, Series], str],
    names: Iterable[str] = CONTENDERS,
    summaries: Mapping[str, Mapping[str, float]] | None = None,
) -> str:
    """A row for each case, a column for each contender, and one for each of the ratios in `summaries`."""
    present = [name for name in names if any(name in row for row in results.sampling.values())]
    columns = {title: by_case for title, by_case in (summaries or {}).items() if by_case}
    rows = [
        [
            f"`{case}`",
            *(
                cell(n, row[n]) + _mark(results, row[n].invocation) if n in row else "not run"
                for n in present
            ),
            *(number(by_case.get(case)) or "none" for by_case in columns.values()),
        ]
        for case, row in results.sampling.items()
    ]
    if columns:
        rows.append(
            ["Geometric mean", *[""] * len(present), *map(number, map(geometric_mean, columns.values()))]
        )
    return markdown_table(["Model", *(CONTENDERS[name].label for name in present), *columns], rows)


def _scores(results: Results, score: Score, peers: Sequence[str], titles: Mapping[str, str]) -> str:
    def cell(name: str, series: Series) -> str:
        return score_cell(
            name, series, score, max(3, results.invocations[series.invocation - 1]["settings"]["seeds"])
        )

    summaries = {title: speedups(results, ours, score, peers) for ours, title in titles.items()}
    lenient = speedups(results, "pyxmc", score, peers, lenient=True)
    if lenient != summaries[titles["pyxmc"]]:
        summaries["Ratio if the peers' failed runs counted"] = lenient
    return _by_contender(results, cell, ["pyxmc", "pyxmc_plain", *peers], summaries)


def _speed(results: Results) -> str:
    titles = {"pyxmc": "Ratio to the best peer", "pyxmc_plain": "The same, no rewrites"}
    text = _scores(results, per_second, ratios.PEERS, titles)
    return text and (
        f"{text}\n\nMedians over the seeds. A run fails if its R-hat is above {MAX_RHAT}, or if a mean, standard "
        "deviation or quantile is wrong. A failed run of ours scores zero; a peer's is left out of its median."
    )


def _efficiency(results: Results) -> str:
    return _scores(results, lambda run: 1000 * per_gradient(run), ratios.NUTPIE, {"pyxmc": "Ratio"})


def _divergences(results: Results) -> str:
    def cell(_: str, series: Series) -> str:
        return f"{statistics.mean(run.divergences for run in series.runs):.1f}" if series.runs else "no run"

    return _by_contender(results, cell)


def _checks(results: Results) -> str:
    def cell(_: str, series: Series) -> str:
        if not series.runs:
            return "no run"
        errors = [run.z for run in series.runs if run.z is not None]
        rhat = max((run.rhat for run in series.runs), key=lambda value: (math.isnan(value), value))
        text = f"{rhat:.3f}, {f'{max(errors):.1f}' if errors else 'unchecked'}"
        return text if all(run.passed for run in series.runs) else f"**{text}**"

    return _by_contender(results, cell)


def _seconds(results: Results, timing: Timing | None) -> str:
    if timing is None:
        return "not run"
    text = number(statistics.median(timing.seconds)) if timing.seconds else None
    return (text or (timing.stopped or "built before").partition(" (")[0]) + _mark(results, timing.invocation)


def _compiling(results: Results) -> str:
    present = [name for name in _LIBRARIES if any(name in row for row in results.compiling.values())]
    shares = ratios.compile_shares(results)
    rows = [
        [f"`{case}`", *(_seconds(results, row.get(name)) for name in present), number(shares.get(case))]
        for case, row in results.compiling.items()
    ]
    if shares:
        rows.append(["Geometric mean", *[""] * len(present), number(geometric_mean(shares))])
    labels = [CONTENDERS[name].label for name in present]
    return markdown_table(["Model", *labels, "Ratio to the quicker of nutpie and NumPyro"], rows)


def _whole_process(results: Results) -> str:
    rows = [
        [CONTENDERS[name].label, _seconds(results, timing), str(len(timing.seconds))]
        for name, timing in results.whole_process.items()
    ]
    return markdown_table(["Library", "Median", "Runs"], rows)


def _memory(results: Results) -> str:
    rows = [
        [
            f"{figure.rows:,} × {figure.columns}{_mark(results, figure.invocation)}",
            *map(
                number,
                (figure.data_bytes / 1e6, figure.peak_bytes / 1e6, figure.peak_bytes / figure.data_bytes),
            ),
        ]
        for figure in results.memory
    ]
    return markdown_table(["Logistic regression", "Data, MB", "Peak beyond the imports, MB", "Ratio"], rows)


def _rooflines(results: Results) -> str:
    rows = [
        [
            f"{figure.rows:,} × {figure.columns}{_mark(results, figure.invocation)}",
            number(1e6 * figure.seconds),
            _share(figure.data_bytes / figure.seconds, figure.bytes_per_second),
            _share(4 * figure.rows * figure.columns / figure.seconds, figure.flops_per_second),
        ]
        for figure in results.rooflines
    ]
    text = markdown_table(["Data", "µs a gradient", "GB read a second", "GFLOP a second"], rows)
    return text and (
        f"{text}\n\nThe limits are measured: reading as many bytes, and f64 multiply-adds in registers. Only the "
        "two products with the matrix count as arithmetic, not each row's `exp` and `log`. The time includes the "
        "call from Python."
    )


def _share(reached: float, limit: float) -> str:
    return f"{number(reached / 1e9)} of {number(limit / 1e9)} ({reached / limit:.0%})"
