"""The warnings that follow a fit whose draws may not represent the posterior."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyxmc.errors import ConvergenceWarning
from pyxmc.results.diagnostics import MIN_DRAWS, Figures, blocks, exact_figures, split_chains
from pyxmc.results.many_chains import survey_superchains
from pyxmc.results.screen import doubtful

MAX_RHAT = 1.01
MIN_ESS_PER_CHAIN = 100
MIN_ESS_CAP = 400
MAX_SHARE_AT_TREE_DEPTH = 0.05
LATE_MARGIN = 50.0  # of log density
NAMED_AT_MOST = 3
PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep

type Labels = Mapping[str, Sequence[np.ndarray | None]]


def warn_of_problems(
    posterior: Mapping[str, np.ndarray],
    sample_stats: Mapping[str, np.ndarray],
    labels: Labels | None = None,
    superchains: int | None = None,
    threads: int = 1,
) -> None:
    """Give one `ConvergenceWarning` for each kind of problem, at the first line outside pyxmc.

    The kinds are divergences, more than 5% of trees at the maximum depth, chains that arrive late,
    draws that are not finite,
    R-hat above 1.01, and a bulk ESS under 100 a chain or 400 in all, whichever is less.

    Parameters
    ----------
    posterior
        Draws of shape (chain, draw, ...) by variable.
    sample_stats
        ``diverging``, ``reached_max_treedepth`` and ``lp`` are read, if present.
    labels
        For a variable, the labels of each of its own axes, or None for an axis that has none.
    superchains
        How many groups of successive chains shared a start. If they are fewer than the chains, nested R-hat
        is used, and both R-hats have limits that allow for short chains.
    threads
        For the check of such chains.

    Examples
    --------
    >>> from pyxmc.results import warn_of_problems
    >>> warn_of_problems({"mu": np.random.default_rng(1).normal(size=(4, 1000))}, {})
    """
    mixing = _mixing_problems(posterior, labels or {}, superchains, threads)
    for message in (*_sampler_problems(sample_stats), *mixing):
        warnings.warn(message, ConvergenceWarning, skip_file_prefixes=(PACKAGE_FOLDER,))


def _sampler_problems(sample_stats: Mapping[str, np.ndarray]) -> Iterator[str]:
    diverging = np.asarray(sample_stats.get("diverging", ()))
    if count := np.count_nonzero(diverging):
        yield (
            f"{count} of {diverging.size} transitions diverged, so the draws may miss part of the posterior. "
            "Raise target_accept (to 0.95 or 0.99), or reparameterise the model or tighten its priors."
        )
    saturated = np.asarray(sample_stats.get("reached_max_treedepth", ()))
    if (count := np.count_nonzero(saturated)) > MAX_SHARE_AT_TREE_DEPTH * saturated.size:
        yield (
            f"{count / saturated.size:.0%} of transitions stopped at the maximum tree depth, so sampling is "
            'inefficient. Try metric="dense", centre and scale the predictors, or raise max_treedepth.'
        )
    if (late := _late_chains(np.asarray(sample_stats.get("lp", ())))).size:
        others = f" and {late.size - 1} more" if late.size > 1 else ""
        yield (
            f"Chain {late[0]}{others} had not reached the posterior when sampling began, so the first draws do "
            "not belong to it. Raise tune, or give init."
        )


def _late_chains(logp: np.ndarray) -> np.ndarray:
    """Those that begin far below where they settle. A few such draws spoil moments, and ranks do not show them."""
    if logp.ndim != 2 or logp.shape[1] < 4 * MIN_DRAWS:
        return np.zeros(0, int)
    settled = logp[:, logp.shape[1] // 2 :: max(1, logp.shape[1] // 64)]
    low, high = settled.min(axis=1), settled.max(axis=1)
    return np.flatnonzero(logp[:, 0] < low - LATE_MARGIN - 3 * (high - low))


def _mixing_problems(
    posterior: Mapping[str, np.ndarray], labels: Labels, superchains: int | None, threads: int
) -> Iterator[str]:
    variables = {name: np.asarray(values) for name, values in posterior.items() if np.size(values)}
    if not variables:
        return
    chains, draws = next(iter(variables.values())).shape[:2]
    min_ess = min(MIN_ESS_PER_CHAIN * chains, MIN_ESS_CAP)
    if superchains is not None and superchains < chains:
        figures = survey_superchains(list(variables.values()), superchains, MAX_RHAT, threads)
    else:
        figures = _survey(list(variables.values()), min_ess)
    names = _Names({name: values.shape[2:] for name, values in variables.items()}, labels)
    if (lost := figures.not_finite > 0).any():
        yield (
            f"Some draws are NaN or infinite in {names.worst(lost, figures.not_finite, '{:.0f} draws')}. "
            "Look for an overflow, or a function used outside its domain."
        )
    if draws < MIN_DRAWS and figures.nested_rhat is None:
        yield f"R-hat and ESS need {MIN_DRAWS} draws a chain, and there are only {draws}. Take more draws."
        return
    if figures.constant.all() and not lost.any():
        yield "No variable changed from one draw to the next. If they should have, check init and the model."
    if figures.nested_rhat is not None and (apart := figures.nested_rhat > MAX_RHAT).any():
        yield (
            f"Nested R-hat is too high for {names.worst(apart, figures.nested_rhat, '{:.3f}')}: where the "
            "chains are still depends on where they started. Raise tune; if that does not help, look for "
            "several modes or a parameter that the data do not identify."
        )
    elif (unmixed := figures.rhat > MAX_RHAT).any():
        yield (
            f"R-hat is above {MAX_RHAT} for {names.worst(unmixed, figures.rhat, '{:.3f}')}: "
            f"{'the chains' if chains > 1 else 'the halves of the chain'} disagree. Raise tune and draws; "
            "if that does not help, look for several modes or a parameter that the data do not identify."
        )
    if (scarce := figures.ess < min_ess).any():
        yield (
            f"The bulk ESS is under {min_ess} for {names.worst(scarce, figures.ess, '{:.0f}', lowest=True)}, "
            "too few for reliable estimates. Take more draws, or reparameterise the model."
        )


def _survey(variables: Sequence[np.ndarray], min_ess: float) -> Figures:
    total = sum(math.prod(values.shape[2:]) for values in variables)
    rhat, ess = np.full((2, total), np.nan)
    not_finite, constant = np.zeros(total, int), np.zeros(total, bool)
    for place, block in blocks(variables):
        low, high = block.min(axis=(1, 2)), block.max(axis=(1, 2))
        constant[place] = low == high
        if (broken := ~(np.isfinite(low) & np.isfinite(high))).any():
            not_finite[place][broken] = (~np.isfinite(block[broken])).sum(axis=(1, 2))
        # Infinities have ranks, and NaN has none.
        varying = low < high
        if block.shape[2] < MIN_DRAWS or not varying.any():
            continue
        halves = split_chains(block)
        if (suspect := varying & doubtful(halves, MAX_RHAT, min_ess)).any():
            rhat[place][suspect], ess[place][suspect] = exact_figures(halves[suspect])
    return Figures(rhat, ess, not_finite, constant)


@dataclass(frozen=True)
class _Names:
    """Names the scalars of variables that lie end to end."""

    shapes: Mapping[str, tuple[int, ...]]
    labels: Labels

    def worst(self, failing: np.ndarray, figures: np.ndarray, style: str, lowest: bool = False) -> str:
        """The worst scalar of each of the worst variables, with its figure, and a count of the rest."""
        badness = np.where(failing, -figures if lowest else figures, -np.inf)
        found, start = [], 0
        for name, shape in self.shapes.items():
            stop = start + math.prod(shape)
            if failing[start:stop].any():
                element = int(badness[start:stop].argmax())
                found.append((start + element, name, element))
            start = stop
        found = sorted(found, key=lambda item: -badness[item[0]])[:NAMED_AT_MOST]
        text = ", ".join(f"{self._element(name, i)} ({style.format(figures[at])})" for at, name, i in found)
        rest = np.count_nonzero(failing) - len(found)
        return f"{text} and {rest} more" if rest else text

    def _element(self, name: str, element: int) -> str:
        shape = self.shapes[name]
        if not shape:
            return name
        axes = self.labels.get(name) or [None] * len(shape)
        index = np.unravel_index(element, shape)
        parts = (i if labels is None else labels[i] for i, labels in zip(index, axes, strict=True))
        return f"{name}[{', '.join(map(str, parts))}]"
