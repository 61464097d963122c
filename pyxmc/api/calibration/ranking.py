"""The ranks of the true values among the draws of one fit."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyxmc import graph
from pyxmc.api.runs.relaying import Heard, hearing_warnings
from pyxmc.errors import ConvergenceWarning, ModelError
from pyxmc.modelling import Model
from pyxmc.modelling.evaluation import at_draws
from pyxmc.modelling.factors import factorise
from pyxmc.results.calibration import TOP_RANK
from pyxmc.results.diagnostics import MIN_DRAWS, blocks, plain_ess, split_chains
from pyxmc.results.ranks import normal_scores

if TYPE_CHECKING:
    import xarray as xr

LOG_LIKELIHOOD = "log likelihood"
# Draws that are two autocorrelation times apart have a correlation of about 0.02.
_LEAST_ESS = 2 * TOP_RANK
_LONGEST = 16  # times the draws asked for
_KEPT_BITS = 40


def independent_draws(fit: Callable[[int], xr.DataTree], draws: int) -> tuple[dict[str, np.ndarray], Heard]:
    """Evenly spaced draws, and their fit's warnings. As in Talts et al.'s Algorithm 2, a short run is made again."""
    length = draws
    while True:
        with hearing_warnings() as heard:
            tree = fit(length)
        if tree.attrs.get("interrupted"):
            raise KeyboardInterrupt
        posterior = {str(name): values.values for name, values in tree["posterior"].data_vars.items()}
        count = math.prod(next(iter(posterior.values())).shape[:2])
        # The log density stands in for the log likelihood, which is computed only at the draws that are kept.
        has_logp = "sample_stats" in tree.children and "lp" in tree.children["sample_stats"]
        logp = [tree.children["sample_stats"].dataset["lp"].values] if has_logp else []
        ess = _least_ess([*posterior.values(), *logp])
        if ess >= _LEAST_ESS:
            break
        if length >= _LONGEST * draws:
            message = (
                f"The ESS is only {ess:.0f} with draws={length}, so the ranked draws are not independent."
            )
            heard.insert(0, (ConvergenceWarning, message))
            break
        length = min(_LONGEST * draws, length * math.ceil(1.5 * _LEAST_ESS / ess))
    kept = (2 * np.arange(TOP_RANK) + 1) * count // (2 * TOP_RANK)
    return {name: x.reshape(count, *x.shape[2:])[kept] for name, x in posterior.items()}, heard


def _least_ess(variables: Sequence[np.ndarray]) -> float:
    chains, draws = variables[0].shape[:2]
    if draws < MIN_DRAWS:
        return chains
    least = float(chains * draws)
    for _, block in blocks(variables):
        halves = split_chains(_rounded(block))
        if (varying := (halves != halves[:, :1, :1]).any(axis=(1, 2))).any():
            least = min(least, plain_ess(normal_scores(halves[varying])).min())
    return least


def rank_truth(
    model: Model, truth: Mapping[str, np.ndarray], draws: Mapping[str, np.ndarray], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """For each variable that was drawn, and for the log likelihood (Modrak et al., arXiv:2211.02383)."""
    trace = model.trace
    factors, truth = factorise(trace), dict(truth)
    unknowns = factors.continuous + factors.discrete + factors.postponed
    for part in unknowns:
        if part.name not in draws:
            raise ModelError(f"The method's fit has no draws of {part.name!r}, but calibration needs them.")
        if part.positions is not None:
            truth[part.name] = truth[part.variable.name].reshape(-1, *part.node.shape[1:])[part.positions]
    values = {
        name: np.concatenate([truth[name][None], x], dtype=float)
        for name, x in draws.items()
        if name in truth
    }
    if terms := [factors.terms[name].node for name, variable in trace.variables.items() if variable.outcome]:
        total = sum(map(graph.total, terms), graph.literal(0.0))
        inputs = {unknown.node: values[unknown.name] for unknown in unknowns}
        (values[LOG_LIKELIHOOD],) = at_draws([total], inputs, TOP_RANK + 1)
    for name in values.keys() & trace.deterministics.keys():  # such as the sum of a zero-sum vector
        values[name] = np.where(np.abs(values[name]) < 2.0**-_KEPT_BITS, 0.0, values[name])
    return {name: _rank_of_first(_rounded(x), rng) for name, x in values.items()}


def _rounded(values: np.ndarray) -> np.ndarray:
    """So that the ones on a correlation matrix's diagonal tie, however they were computed. NaN ranks last."""
    fraction, exponent = np.frexp(np.where(np.isnan(values), np.inf, values))
    return np.ldexp(np.rint(fraction * 2.0**_KEPT_BITS), exponent - _KEPT_BITS)


def _rank_of_first(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Ties are broken at random, which keeps the ranks of a discrete value uniform."""
    below, level = (values[1:] < values[0]).sum(axis=0), (values[1:] == values[0]).sum(axis=0)
    return np.asarray(below + rng.integers(level + 1))
