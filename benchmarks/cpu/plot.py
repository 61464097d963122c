"""Each contender's effective draws a second, relative to the best peer's."""

from pathlib import Path

from benchmarks.cpu import ratios
from benchmarks.cpu.contenders import CONTENDERS
from benchmarks.cpu.results import Results

# Marker, colour (of Okabe and Ito's palette), and whether it is filled.
_STYLES = {
    "pyxmc": ("o", "#D55E00", True),
    "pyxmc_plain": ("o", "#D55E00", False),
    "cmdstan": ("s", "#555555", True),
    "stanli": ("s", "#555555", False),
    "nutpie": ("^", "#0072B2", True),
    "nutpie_low_rank": ("^", "#0072B2", False),
    "numpyro": ("D", "#009E73", True),
}


def draw(results: Results, path: Path) -> None:
    """With no peer in any case, the scale is absolute."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    best = {case: ratios.best_peer(row, ratios.per_second) for case, row in results.sampling.items()}
    relative = any(best.values())
    units = {case: score for case, score in best.items() if score} if relative else dict.fromkeys(best, 1.0)

    figure = Figure(figsize=(9, 1.5 + 0.36 * len(units)), layout="constrained")
    axes = figure.subplots()
    for name, (marker, colour, filled) in _STYLES.items():
        points = [
            (score / unit, place)
            for place, (case, unit) in enumerate(units.items())
            if name in results.sampling[case]
            and (score := ratios.median(name, results.sampling[case][name], ratios.per_second))
        ]
        if points:
            axes.plot(
                *zip(*points, strict=True),
                marker,
                color=colour,
                markerfacecolor=colour if filled else "none",
                markersize=9 if CONTENDERS[name].ours else 6,
                label=CONTENDERS[name].label,
            )
    if relative:
        axes.axvline(1, color="black", linewidth=0.8, zorder=1.8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Effective draws a second" + ", over the best peer's" * relative)
    axes.set_yticks(range(len(units)), list(units))
    axes.set_ylim(len(units) - 0.5, -0.5)
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    if len(results.sources()) > 1:
        axes.set_title("Not from one run", loc="right", fontsize="small")
    figure.legend(
        loc="outside upper center", ncols=len(_STYLES), frameon=False, handletextpad=0, columnspacing=1
    )
    with rc_context({"svg.hashsalt": "pyxmc"}):
        figure.savefig(path, metadata={"Date": None})
