"""Rank normalisation: each draw is replaced by the normal quantile of its rank among all chains."""

from functools import lru_cache

import numpy as np

# Wichura's algorithm AS 241, highest power first. Importing SciPy for it would cost more than a small fit.
# fmt: off
_CENTRE = (
    (2.5090809287301227e3, 3.3430575583588128e4, 6.7265770927008701e4, 4.5921953931549871e4,
     1.3731693765509461e4, 1.9715909503065514e3, 1.3314166789178438e2, 3.3871328727963666),
    (5.2264952788528546e3, 2.8729085735721943e4, 3.9307895800092711e4, 2.1213794301586596e4,
     5.3941960214247511e3, 6.8718700749205791e2, 4.2313330701600911e1, 1.0),
)
_TAIL = (
    (7.7454501427834141e-4, 2.2723844989269185e-2, 2.4178072517745061e-1, 1.2704582524523684,
     3.6478483247632046, 5.7694972214606914, 4.6303378461565453, 1.4234371107496836),
    (1.0507500716444168e-9, 5.4759380849953449e-4, 1.5198666563616457e-2, 1.4810397642748007e-1,
     6.8976733498510000e-1, 1.6763848301838038, 2.0531916266377588, 1.0),
)
# fmt: on


def normal_quantile(p: np.ndarray) -> np.ndarray:
    """The standard normal's inverse CDF, to rounding where `p` is at least 1e-11 from 0 and 1."""
    q = p - 0.5
    r = 0.180625 - q * q
    quantile = q * np.polyval(_CENTRE[0], r) / np.polyval(_CENTRE[1], r)
    tail = r < 0
    r = np.sqrt(-np.log(np.minimum(p[tail], 1 - p[tail]))) - 1.6
    quantile[tail] = np.sign(q[tail]) * np.polyval(_TAIL[0], r) / np.polyval(_TAIL[1], r)
    return quantile


def scores_of_ranks(ranks: np.ndarray, count: int) -> np.ndarray:
    """Blom's normal scores for ranks from 1 to `count`."""
    return normal_quantile((ranks - 3 / 8) / (count + 1 / 4))


@lru_cache(maxsize=1)
def sorted_scores(count: int) -> np.ndarray:
    """The normal scores of `count` draws with no ties, in ascending order."""
    scores = scores_of_ranks(np.arange(1, count + 1), count)
    scores.flags.writeable = False
    return scores


def normal_scores(draws: np.ndarray) -> np.ndarray:
    """Rank-normalise each `draws[i]`. Ties share their mean rank."""
    rows = draws.reshape(len(draws), -1)
    count = rows.shape[1]
    order = (np.argsort(rows) + np.arange(0, rows.size, count)[:, None]).ravel()
    ascending = rows.ravel()[order]
    opens_run = np.empty(rows.size, bool)
    np.not_equal(ascending[1:], ascending[:-1], out=opens_run[1:])
    opens_run[::count] = True
    starts = np.flatnonzero(opens_run)
    lengths = np.diff(starts, append=rows.size)
    first = starts % count
    run_scores = sorted_scores(count)[first]
    tied = np.flatnonzero(lengths > 1)
    run_scores[tied] = scores_of_ranks(first[tied] + (lengths[tied] + 1) / 2, count)
    scores = np.empty(rows.size)
    scores[order] = np.repeat(run_scores, lengths)
    return scores.reshape(draws.shape)
