"""The check of a fit whose chains share starts in groups. Its cost hardly grows with the number of draws.

With so many chains, a few evenly spaced draws of each say all that is needed, and only those are ranked.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from pyxmc.results.diagnostics import MIN_DRAWS, MIN_ESS_CAP, Figures, blocks, plain_rhat, split_chains
from pyxmc.results.moment_screen import nearly_scores
from pyxmc.results.nested import Variances, both_scores, nested_variances

_RANKED = 2**14  # draws of a scalar, over all chains
_FEWEST_RANKED = 8  # of a chain
_SURE = 5.0  # standard deviations: chance passes a limit for one scalar in three million
# The R-hat of chains that mix is about sqrt(1 + time / length of a half), however many there are.
_LONGEST_AUTOCORRELATION_TIME = 20
_SUMMED_AT_ONCE = 2**21
# Stand-ins for ranks can miss half of an R-hat's excess over 1.
_DOUBTFUL_SHARE = 0.45  # of the excess that a limit allows
_AMPLE_ESS = 2 * MIN_ESS_CAP


def survey_superchains(
    variables: Sequence[np.ndarray], superchains: int, max_rhat: float, threads: int
) -> Figures:
    """Each R-hat is NaN unless it is over its limit, which is at least `max_rhat`."""
    chains, draws = variables[0].shape[:2]
    stride = max(1, draws // max(_FEWEST_RANKED, _RANKED // chains))
    judge = partial(_judge, superchains=superchains, draws=draws, max_rhat=max_rhat)
    with ThreadPoolExecutor(threads, "pyxmc") as pool:
        counts = [[pool.submit(_not_finite, part) for part in _parts(values)] for values in variables]
        thinned = [values[:, (draws - 1) % stride :: stride] for values in variables]
        judged = [pool.submit(_of_blocks, judge, part) for values in thinned for part in _columns(values)]
        nested, rhat, ess, constant = np.concatenate([future.result() for future in judged], axis=1)
        not_finite = np.concatenate([np.sum([part.result() for part in parts], axis=0) for parts in counts])
    return Figures(rhat, ess, not_finite, constant > 0, nested)


def _parts(values: np.ndarray) -> list[np.ndarray]:
    step = max(1, _SUMMED_AT_ONCE // values[0].size)
    return [values[first : first + step] for first in range(0, len(values), step)]


def _not_finite(values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        if np.isfinite(values.sum()):
            return np.zeros(values[0, 0].size, int)
    return (~np.isfinite(values)).sum(axis=(0, 1)).ravel()


def _columns(values: np.ndarray) -> list[np.ndarray]:
    """Views of a few scalars each, in order."""
    if values.ndim == 2:
        return [values]
    step = max(1, 8 // values[0, 0, 0].size)
    return [values[:, :, first : first + step] for first in range(0, values.shape[2], step)]


def _of_blocks(judge: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.concatenate([judge(block) for _, block in blocks([values])], axis=1)


def _judge(block: np.ndarray, superchains: int, draws: int, max_rhat: float) -> np.ndarray:
    """`draws` is the length of a chain before it was thinned. Only doubtful scalars are ranked."""
    stand_ins, normal = nearly_scores(block)
    figures = _figures(stand_ins, superchains, draws, max_rhat, _DOUBTFUL_SHARE)
    doubtful = ~(normal & np.isnan(figures[:2]).all(axis=0) & (figures[2] > _AMPLE_ESS))
    if doubtful.any():
        figures[:, doubtful] = _figures(both_scores(block[doubtful]), superchains, draws, max_rhat, 1.0)
    low, high = block.min(axis=(1, 2)), block.max(axis=(1, 2))
    return np.array([*np.where(low < high, figures, np.nan), low == high])


def _figures(
    kinds: Sequence[np.ndarray], superchains: int, draws: int, max_rhat: float, share: float
) -> np.ndarray:
    """The nested and the split R-hat, where they pass this `share` of the way to their limits, and the ESS.

    The first of the `kinds` of scores is of the draws, and the rest are of the folded draws.
    """
    locations = kinds[0]
    scalars, chains, ranked = locations.shape
    nested, rhat = np.full((2, scalars), np.nan)
    for scores in kinds:
        variances = nested_variances(scores, superchains)
        limit = np.maximum(max_rhat, _by_chance(variances, chains, superchains))
        over = variances.rhat - 1 > share * (limit - 1)
        nested = np.fmax(nested, np.where(over, variances.rhat, np.nan))
        if ranked >= MIN_DRAWS:
            split = plain_rhat(split_chains(scores))
            over = split - 1 > share * (_longest_mixing(max_rhat, chains, draws, ranked) - 1)
            rhat = np.fmax(rhat, np.where(over, split, np.nan))
    # Chains are independent, so their means show their worth. Thinning can only lower this.
    ess = chains * locations.var(axis=(1, 2)) / (locations @ np.ones(ranked) / ranked).var(axis=1, ddof=1)
    return np.array([nested, rhat, ess])


def _by_chance(variances: Variances, chains: int, superchains: int) -> np.ndarray:
    """The nested R-hat that chains with no memory of their starts could still reach.

    A superchain's mean then varies as that of any chains so many, and the ratio of the two estimates of this has
    an F distribution. With one draw a chain this is the paper's sqrt(1 + 1 / M), with room for its noise.
    """
    expected = variances.chains / (chains / superchains)
    ratio = _f_quantile(superchains - 1, chains - superchains)
    return variances._replace(superchains=ratio * expected).rhat


def _f_quantile(above: int, below: int) -> float:
    """By Paulson's approximation, in which the cube root of each variance is normal."""
    a, b = 2 / (9 * above), 2 / (9 * below)
    square, linear, constant = (1 - b) ** 2 - _SURE**2 * b, (1 - a) * (1 - b), (1 - a) ** 2 - _SURE**2 * a
    return ((linear + math.sqrt(linear**2 - square * constant)) / square) ** 3 if square > 0 else math.inf


def _longest_mixing(max_rhat: float, chains: int, draws: int, ranked: int) -> float:
    """The split R-hat above which single chains are stuck, which superchains could average away."""
    half = draws // 2
    if half <= _LONGEST_AUTOCORRELATION_TIME:
        return math.inf
    excess = _LONGEST_AUTOCORRELATION_TIME / (half - _LONGEST_AUTOCORRELATION_TIME)
    noise = _SURE * (excess + 1 / (ranked // 2)) / math.sqrt(chains)
    return max(max_rhat, math.sqrt(1 + excess + noise))
