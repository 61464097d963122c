"""The plots of draws: histograms, traces and ranks by chain, and pairs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyxmc.results.findings import Finding
from pyxmc.results.reporting.charts import Axis, Chart, bin_edges, histogram_axes, inliers
from pyxmc.results.scalars import Scalars, evenly

MOST_CHAINS = 8  # that colours can tell apart
MOST_TRACED_DRAWS = 500
MOST_DOTS = 1500
MOST_DIVERGENCES = 300
_MOST_RANKED = 2**17
_MOST_PAIRS = 9
_RANK_BINS = 20


@dataclass(frozen=True)
class Strip:
    """The charts of one scalar."""

    name: str
    charts: list[Chart]


def chain_groups(chains: int) -> list[np.ndarray]:
    """Each has one colour. A trace shows its first chain, and a rank plot all of them."""
    return np.array_split(np.arange(chains), min(chains, MOST_CHAINS))


def strip(scalars: Scalars, scalar: int, diverging: np.ndarray, chained: bool) -> Strip:
    name, values = scalars.name(scalar), scalars.values(scalar)
    thinned = values[:, :: math.ceil(values.size / _MOST_RANKED)].astype(float)
    charts = [_histogram(name, thinned)]
    if chained:
        charts += [_trace(name, values, diverging), _ranks(name, thinned)]
    return Strip(name, charts)


def _histogram(name: str, values: np.ndarray) -> Chart:
    edges = bin_edges(inliers(values, 0.01), 40)
    counts = np.histogram(values[np.isfinite(values)], edges)[0]
    chart = Chart(f"Histogram of {name}", *histogram_axes(edges, float(counts.max()), "value"))
    chart.band("inner", edges, 0, counts)
    return chart


def _trace(name: str, values: np.ndarray, diverging: np.ndarray) -> Chart:
    chains = [group[0] for group in chain_groups(len(values))]
    length = values.shape[1]
    draws = np.arange(0, length, math.ceil(length / MOST_TRACED_DRAWS))
    shown = values[np.ix_(chains, draws)].astype(float)
    y = Axis.round(shown)
    chart = Chart(f"Trace of {name}", Axis(0, max(1, length - 1), "draw", whole=True), y)
    for colour, chain in enumerate(shown):
        chart.line(f"trace chain{colour}", draws, chain)
    marked = evenly(diverging[chains].any(axis=0), MOST_DIVERGENCES)
    chart.spans("rug", marked, y.low, y.low + 0.07 * (y.high - y.low))
    return chart


def _ranks(name: str, values: np.ndarray) -> Chart:
    """Vehtari et al., arXiv:1903.08008."""
    # Ties are broken at random, or those of a discrete variable would all rank by chain.
    shuffled = np.random.default_rng(0).permutation(values.size)
    ranks = np.empty(values.size)
    ranks[shuffled[np.argsort(values.ravel()[shuffled], kind="stable")]] = np.arange(values.size) + 0.5
    ranks = ranks.reshape(values.shape) / values.size
    # One chain is compared with itself, a quarter at a time.
    rows = [ranks[group] for group in chain_groups(len(ranks))]
    rows = rows if len(rows) > 1 else np.array_split(ranks[0], min(4, values.size))
    edges = np.linspace(0, 1, _RANK_BINS + 1)
    shares = np.array([np.histogram(row, edges)[0] / row.size for row in rows])
    scale = 0.88 / max(shares.max(), 1.5 / _RANK_BINS)
    chart = Chart(
        f"Ranks of {name}", Axis(0, 1, "rank, low to high", ticked=False), Axis(0, len(rows), ticked=False)
    )
    for colour, share in enumerate(shares):
        floor = len(rows) - 1 - colour
        chart.band(f"chain{colour if len(ranks) > 1 else 0}", edges, floor, floor + scale * share)
        chart.line("level", [0, 1], floor + scale / _RANK_BINS)
    return chart


def pairs(
    scalars: Scalars, plotted: Sequence[int], findings: Sequence[Finding], diverging: np.ndarray
) -> list[Chart]:
    """Those that a finding joins, then the pairs of the first four of `plotted`."""
    joined = [(found.scalars[0], found.scalars[1]) for found in findings if len(found.scalars) > 1]
    chosen: dict[frozenset[int], tuple[int, int]] = {}
    for pair in (*joined, *itertools.combinations(plotted[:4], 2)):
        chosen.setdefault(frozenset(pair), pair)
    sound, divergent = evenly(~diverging, MOST_DOTS), evenly(diverging, MOST_DIVERGENCES)
    where = np.unravel_index(np.concatenate([sound, divergent]), diverging.shape)
    charts = []
    for pair in list(chosen.values())[:_MOST_PAIRS]:
        x, y = (scalars.values(at)[where].astype(float) for at in pair)
        across, up = map(scalars.name, pair)
        chart = Chart(f"{up} against {across}", _pair_axis(x, across), _pair_axis(y, up))
        chart.dots("draw", x[: len(sound)], y[: len(sound)])
        chart.dots("divergent", x[len(sound) :], y[len(sound) :])
        charts.append(chart)
    return charts


def _pair_axis(values: np.ndarray, name: str) -> Axis:
    """A funnel's neck shows only on the logarithm of its scale."""
    low, high = values.min(), values.max()
    log = bool(low > 0 and 20 * low < high < np.inf and np.median(values) < high / 4)
    return Axis.round(values, f"{name} (log scale)" if log else name, log)
