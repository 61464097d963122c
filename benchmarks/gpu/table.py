"""The results as Markdown."""

from collections.abc import Iterator, Mapping
from typing import Any

from benchmarks.cpu.judging import MAX_RHAT
from benchmarks.cpu.table import markdown_table
from benchmarks.gpu.rows import Row
from benchmarks.gpu.runs import Run, disagreement

# By row and then by contender, what `measure` gave.
type Results = Mapping[str, Mapping[str, Mapping[str, Any]]]

_COMPILE_TARGET = 3
_RUNS = (
    "Row|Contender|Chains × (warm-up + draws)|Compile, s|Call, s|Gradients/s|ESS/s|Sampling, s|"
    "Sampling gradients/s|R-hat|Divergences|Ran on"
)
_RATIOS = "Row|Against|Gradients/s|ESS/s|Sampling gradients/s|Compile|Posteriors"
_PEAKS = "Row|Matrix products, TFLOP/s|Data read once for all chains, GB/s"
_PROFILES = "Row|Contender|Where the call's time went, ms"


def render(results: Results, peak_tflops: float | None = None, peak_bandwidth: float | None = None) -> str:
    rows = {
        _RUNS: _runs(results),
        _RATIOS: _ratios(results),
        _PEAKS: _peaks(results, peak_tflops, peak_bandwidth),
        _PROFILES: _profiles(results),
    }
    tables = (markdown_table(header.split("|"), lines) for header, lines in rows.items())
    return "\n\n".join(filter(None, tables))


def _median(found: Mapping[str, Any] | None) -> Run | None:
    """The run of median length."""
    runs = sorted(found["runs"], key=lambda run: run["seconds"]) if found else []
    return Run(**runs[len(runs) // 2]) if runs else None


def _rates(run: Run) -> tuple[float, float, float]:
    return run.gradients / run.seconds, run.ess / run.seconds, run.sampling_gradients / run.sampling_seconds


def _runs(results: Results) -> Iterator[list[str]]:
    for name, contenders in results.items():
        for contender, found in contenders.items():
            row, run = Row(**found["row"]), _median(found)
            compiling = f"{found['compile_seconds']:.2f}" if "compile_seconds" in found else ""
            if run is None:
                yield [name, contender, "", compiling, found["failure"], *[""] * 7]
                continue
            gradients, ess, sampling = _rates(run)
            figures = (run.seconds, gradients, ess, run.sampling_seconds, sampling)
            yield [
                name,
                contender,
                f"{row.chains} × ({run.details['tuning_steps']} + {row.draws})",
                compiling,
                *(f"{figure:.3g}" for figure in figures),
                f"{run.rhat:.3f}" + " (not converged)" * (not run.rhat <= MAX_RHAT),
                str(run.divergences),
                ", ".join(run.details[key] for key in ("device", "layout", "metric") if key in run.details),
            ]


def _ratios(results: Results) -> Iterator[list[str]]:
    for name, contenders in results.items():
        for peer in ("numpyro", "native"):
            ours, theirs = _median(contenders.get("vulkan")), _median(contenders.get(peer))
            if ours is None or theirs is None:
                continue
            row = Row(**contenders["vulkan"]["row"])
            ratios = [mine / other for mine, other in zip(_rates(ours), _rates(theirs), strict=True)]
            ratios.append(contenders[peer]["compile_seconds"] / contenders["vulkan"]["compile_seconds"])
            targets = {
                "numpyro": (row.target, row.target, row.sampling_target, _COMPILE_TARGET),
                "native": (row.native_target, row.native_target, None, None),
            }[peer]
            z, limit = disagreement(ours, theirs)
            verdict = f"{'agree' if z <= limit else 'DIFFER'} (z {z:.1f}, limit {limit:.1f})"
            yield [name, peer, *map(_against, ratios, targets), verdict]


def _against(ratio: float, target: float | None) -> str:
    if target is None:
        return f"{ratio:.1f}×"
    return f"{ratio:.1f}× ({'meets' if ratio >= target else 'MISSES'} {target:g})"


def _peaks(results: Results, tflops: float | None, bandwidth: float | None) -> Iterator[list[str]]:
    """The least work that the large rows need, so the true shares are higher."""
    for name, contenders in results.items():
        if (run := _median(contenders.get("vulkan"))) and "design_shape" in run.details:
            row, (rows, columns) = Row(**contenders["vulkan"]["row"]), run.details["design_shape"]
            rate = _rates(run)[2]
            reached = (4 * rows * columns * rate / 1e12, 8 * rows * (columns + 1) * rate / row.chains / 1e9)
            pairs = zip(reached, (tflops, bandwidth), strict=True)
            yield [name, *(f"{x:.3g}" + (f" ({x / peak:.0%} of peak)" if peak else "") for x, peak in pairs)]


def _profiles(results: Results) -> Iterator[list[str]]:
    for name, contenders in results.items():
        for contender, found in contenders.items():
            if run := _median(found):
                yield [name, contender, ", ".join(f"{step} {1e3 * s:.0f}" for step, s in run.profile.items())]
