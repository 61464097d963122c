"""The warnings that follow a fit whose draws may not represent the posterior."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pyxmc.errors import ConvergenceWarning
from pyxmc.results.diagnostics import MIN_DRAWS, MIN_ESS_CAP, Figures, blocks, exact_figures, split_chains
from pyxmc.results.findings import Finding, chains_named, percent
from pyxmc.results.many_chains import survey_superchains
from pyxmc.results.scalars import Labels, Scalars
from pyxmc.results.screen import doubtful

MAX_RHAT = 1.01
MAX_PARETO_K = 0.7  # Vehtari et al., arXiv:1507.02646
MIN_ESS_PER_CHAIN = 100
# A run of the default length would seldom show a rarer divergence, so a longer one is not held to account for it.
RARE_DIVERGENCES = 1e-4
MAX_DIVERGENT_SHARE_OF_A_CHAIN = 0.1
FEWEST_DIVERGENCES_OF_A_CHAIN = 10
MAX_SHARE_AT_TREE_DEPTH = 0.05
LATE_MARGIN = 50.0  # of log density
NAMED_AT_MOST = 3
PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


def warn_of_problems(
    posterior: Mapping[str, np.ndarray],
    sample_stats: Mapping[str, np.ndarray],
    labels: Labels | None = None,
    superchains: int | None = None,
    threads: int = 1,
    remark_on_rhat: str = "",
) -> None:
    """Give one `ConvergenceWarning` for each kind of problem, at the first line outside pyxmc.

    The kinds are divergences that are not rare, more than 5% of trees at the maximum depth, chains that arrive
    late, draws that are not finite, R-hat above 1.01, and a bulk ESS under 100 a chain or 400 in all, whichever
    is less.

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
    remark_on_rhat
        More advice, if R-hat is high or cannot be found.

    Examples
    --------
    >>> from pyxmc.results import warn_of_problems
    >>> warn_of_problems({"mu": np.random.default_rng(1).normal(size=(4, 1000))}, {})
    """
    scalars = Scalars(posterior, labels or {})
    findings = list(sampler_problems(sample_stats))
    if len(scalars):
        figures = survey(scalars, superchains, threads)
        findings += [*broken_draws(scalars, figures), *mixing_problems(scalars, figures)]
    for finding in findings:
        remark = f" {remark_on_rhat}" if remark_on_rhat and finding.kind in ("rhat", "too_few_draws") else ""
        message = f"{finding.message} {finding.advice}{remark} px.diagnose(fit) looks for the cause."
        warnings.warn(message, ConvergenceWarning, skip_file_prefixes=(PACKAGE_FOLDER,))


def sampler_problems(sample_stats: Mapping[str, np.ndarray]) -> Iterator[Finding]:
    diverging = np.asarray(sample_stats.get("diverging", ()))
    if (count := np.count_nonzero(diverging)) and not _are_rare(diverging, int(count)):
        yield Finding(
            "divergences",
            (),
            f"{count} of {diverging.size} transitions diverged ({percent(count / diverging.size)}), so the "
            "draws may miss part of the posterior.",
            "Raise target_accept (to 0.95 or 0.99), or reparameterise the model or tighten its priors.",
        )
    saturated = np.asarray(sample_stats.get("reached_max_treedepth", ()))
    if (count := np.count_nonzero(saturated)) > MAX_SHARE_AT_TREE_DEPTH * saturated.size:
        yield Finding(
            "tree_depth",
            (),
            f"{count / saturated.size:.0%} of transitions stopped at the maximum tree depth, so sampling is "
            "inefficient.",
            'Try metric="dense", centre and scale the predictors, or raise max_treedepth.',
        )
    if late := _late_chains(np.asarray(sample_stats.get("lp", ()))).tolist():
        yield Finding(
            "late",
            (),
            f"{chains_named(late).capitalize()} had not reached the posterior when sampling began, so the "
            "first draws do not belong to it.",
            "Raise tune, or give init.",
        )


def _are_rare(diverging: np.ndarray, count: int) -> bool:
    """In all, and in each chain: one that is caught somewhere is lost in the share of many thousands."""
    most = max(FEWEST_DIVERGENCES_OF_A_CHAIN, MAX_DIVERGENT_SHARE_OF_A_CHAIN * diverging.shape[-1])
    return count < RARE_DIVERGENCES * diverging.size and np.count_nonzero(diverging, axis=-1).max() < most


def _late_chains(logp: np.ndarray) -> np.ndarray:
    """Those that begin far below where they settle. A few such draws spoil moments, and ranks do not show them."""
    if logp.ndim != 2 or logp.shape[1] < 4 * MIN_DRAWS:
        return np.zeros(0, int)
    settled = logp[:, logp.shape[1] // 2 :: max(1, logp.shape[1] // 64)]
    low, high = settled.min(axis=1), settled.max(axis=1)
    return np.flatnonzero(logp[:, 0] < low - LATE_MARGIN - 3 * (high - low))


def least_ess(chains: int) -> int:
    return min(MIN_ESS_PER_CHAIN * chains, MIN_ESS_CAP)


def survey(scalars: Scalars, superchains: int | None, threads: int = 1) -> Figures:
    """The figures of those scalars that may be over a limit."""
    if superchains is not None and superchains < scalars.chains:
        return survey_superchains(scalars.arrays, superchains, MAX_RHAT, threads)
    return _survey(scalars.arrays, least_ess(scalars.chains))


def broken_draws(scalars: Scalars, figures: Figures) -> Iterator[Finding]:
    if (lost := figures.not_finite > 0).any():
        yield _naming_the_worst(
            "not_finite",
            "Some draws are NaN or infinite in {}.",
            "Look for an overflow, or a function used outside its domain.",
            scalars,
            np.where(lost, figures.not_finite, np.nan),
            "{:.0f} draws",
        )


def mixing_problems(scalars: Scalars, figures: Figures) -> Iterator[Finding]:
    if scalars.draws < MIN_DRAWS and figures.nested_rhat is None:
        message = f"R-hat and ESS need {MIN_DRAWS} draws a chain, and there are only {scalars.draws}."
        yield Finding("too_few_draws", (), message, "Take more draws.")
        return
    if figures.constant.all() and not figures.not_finite.any():
        message = "No variable changed from one draw to the next."
        yield Finding(
            "stuck", tuple(scalars.names), message, "If they should have, check init and the model."
        )
    otherwise = "if that does not help, look for several modes or a parameter that the data do not identify."
    if figures.nested_rhat is not None and (apart := figures.nested_rhat > MAX_RHAT).any():
        yield _naming_the_worst(
            "rhat",
            "Nested R-hat is too high for {}: where the chains are still depends on where they started.",
            f"Raise tune; {otherwise}",
            scalars,
            np.where(apart, figures.nested_rhat, np.nan),
            "{:.3f}",
        )
    elif (unmixed := figures.rhat > MAX_RHAT).any():
        parties = "the chains" if scalars.chains > 1 else "the halves of the chain"
        yield _naming_the_worst(
            "rhat",
            f"R-hat is above {MAX_RHAT} for {{}}: {parties} disagree.",
            f"Raise tune and draws; {otherwise}",
            scalars,
            np.where(unmixed, figures.rhat, np.nan),
            "{:.3f}",
        )
    if (scarce := figures.ess < least_ess(scalars.chains)).any():
        yield _naming_the_worst(
            "ess",
            f"The bulk ESS is under {least_ess(scalars.chains)} for {{}}, too few for reliable estimates.",
            "Take more draws, or reparameterise the model.",
            scalars,
            np.where(scarce, -figures.ess, np.nan),
            "{:.0f}",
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


def _naming_the_worst(
    kind: str, message: str, advice: str, scalars: Scalars, badness: np.ndarray, style: str
) -> Finding:
    """Fill `message` with the worst scalar of each of the worst variables, and a count of the rest.

    `badness` is the figure, negated if low is bad, and NaN where it is within its limit.
    """
    leaders = scalars.leaders(badness)
    named = leaders[:NAMED_AT_MOST]
    text = ", ".join(f"{scalars.name(at)} ({style.format(abs(badness[at]))})" for at in named)
    if rest := np.count_nonzero(~np.isnan(badness)) - len(named):
        text += f" and {rest} more"
    return Finding(kind, scalars.variables_of(leaders), message.format(text), advice, tuple(named))
