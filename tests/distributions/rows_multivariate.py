"""Rows of the distributions of vectors, matrices and series. Their draws are tested in their own folders."""

import itertools
import math

import mpmath as mp
import numpy as np

import pyxmc as px
from tests.distributions.references import log_beta
from tests.distributions.table import Row

INF = math.inf
COV = [[2, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 0.5]]
CHOL = np.linalg.cholesky(COV)
CORR = [[1, 0.3, -0.5], [0.3, 1, 0.1], [-0.5, 0.1, 1]]
INDEFINITE = [[1, 2, 0], [2, 1, 0], [0, 0, 1]]
LOPSIDED = [[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]
MU, POINTS = [1, -2, 0.5], [[0.3, -1, 2], [1e3, -2e3, 50]]


def mirrored(a):
    """The symmetric matrix of a lower triangle, which is all that a factorisation reads."""
    return mp.matrix((np.tril(a) + np.tril(a, -1).T).tolist())


def squared(factor):
    lower = mp.matrix(np.tril(factor).tolist())
    return lower * lower.T


def distance(x, mu, cov):
    gap = mp.matrix(list(x - mu))
    return (gap.T * mp.lu_solve(cov, gap))[0]


def normal_logp(x, mu, cov):
    return -(distance(x, mu, cov) + mp.log(mp.det(2 * mp.pi * cov))) / 2


def student_logp(x, nu, mu, scale):
    n, scale = len(x), mirrored(scale)
    normaliser = mp.loggamma((nu + n) / 2) - mp.loggamma(nu / 2) - mp.log(mp.det(nu * mp.pi * scale)) / 2
    return normaliser - (nu + n) / 2 * mp.log1p(distance(x, mu, scale) / nu)


def log_multi_beta(a):
    return sum(map(mp.loggamma, a)) - mp.loggamma(sum(a))


def log_orderings(counts):
    return mp.loggamma(sum(counts) + 1) - sum(mp.loggamma(k + 1) for k in counts)


def dot_log(powers, values):
    return sum(power * mp.log(value) for power, value in zip(powers, values, strict=True))


def lkj_logp(corr, eta):
    n = corr.rows
    constant = sum(
        (2 * eta - 2 + n - k) * (n - k) * mp.log(2) + (n - k) * log_beta(*[eta + mp.mpf(n - k - 1) / 2] * 2)
        for k in range(1, n)
    )
    return (eta - 1) * mp.log(mp.det(corr)) - constant


def lkj_factor_logp(factor, eta):
    n = len(factor)
    at_identity = lkj_logp(mp.eye(n), eta)
    return at_identity + sum((2 * (eta - 1) + n - 1 - i) * mp.log(factor[i, i]) for i in range(1, n))


def lkj_covariance_logp(packed, eta, rate):
    """By way of the covariance matrix, whose Jacobians from its factor and from (stds, corr) are known."""
    n, factor = 3, np.zeros((3, 3), object)
    factor[np.tril_indices(n)] = packed
    cov = squared(factor)
    stds = [mp.sqrt(cov[i, i]) for i in range(n)]
    corr = mp.diag(stds) ** -1 * cov * mp.diag(stds) ** -1
    of_stds = sum(mp.log(rate) - rate * std - n * mp.log(std) for std in stds)
    return lkj_logp(corr, eta) + of_stds + dot_log(range(n, 0, -1), np.diagonal(factor))


def log_normal(x, mu, sigma):
    return mp.log(mp.npdf(x, mu, sigma))


# A triangle with a tail, a pair, and an island.
MAP = np.zeros((7, 7), int)
for _pair in [(0, 1), (1, 2), (0, 2), (2, 4), (3, 5)]:
    MAP[_pair] = MAP[_pair[::-1]] = 1


def icar_logp(x, sigma, zero_sum_stdev):
    precision = (np.diag(MAP.sum(1)) - MAP).astype(object) / sigma**2
    for region in ([0, 1, 2, 4], [3, 5]):
        precision[np.ix_(region, region)] += 1 / (zero_sum_stdev * len(region)) ** 2
    precision[6, 6] = 1 / sigma**2
    return normal_logp(x, 0, mp.matrix(precision.tolist()) ** -1)


def over_all_paths(initial, transition, emissions):
    total = 0
    for path in itertools.product(range(len(initial)), repeat=len(emissions)):
        moves = mp.fprod(transition[pair] for pair in itertools.pairwise(path))
        total += initial[path[0]] * moves * mp.fprod(row[k] for row, k in zip(emissions, path, strict=True))
    return mp.log(total)


def chain_logp(x, initial, transition, mu):
    return over_all_paths(initial, transition, [[mp.npdf(y, m, 1) for m in mu] for y in x])


def two_column_logp(x, transition, mu, rate):
    rows = [
        [mp.npdf(u, m, 1) * r**k * mp.exp(-r) / mp.factorial(k) for m, r in zip(means, rate, strict=True)]
        for (u, k), means in zip(x, mu, strict=True)
    ]
    return over_all_paths([1, 1], transition, rows)


STICKY, ONE_WAY = [[0.9, 0.1], [0.25, 0.75]], [[0.5, 0.5], [0, 1]]
SERIES = [0.2, 2.5, 3.1, -0.4, 0.3]
# The second value favours the last state by e^5000, and the rest then rule out ever having been there.
DECOY = [0, 100, 0, 0, 0]


def chain_row(label, cases, **more):
    return Row(
        "HiddenMarkov",
        "initial transition mu",
        chain_logp,
        cases,
        label=label,
        **more,
        build=lambda initial, transition, mu: px.HiddenMarkov.dist(
            initial,
            transition,
            px.Normal.dist(mu[..., None, :], 1) if np.ndim(mu) > 1 else px.Normal.dist(mu, 1),
        ),
    )


ARRAYS = [
    Row(
        "MvNormal",
        "mu cov",
        lambda x, mu, cov: normal_logp(x, mu, mirrored(cov)),
        [((MU, COV), POINTS)],
        invalid=[(MU, INDEFINITE), (MU, LOPSIDED), (MU, np.zeros((3, 3)))],
    ),
    Row(
        "MvNormal",
        "mu tau",
        lambda x, mu, tau: normal_logp(x, mu, mirrored(tau) ** -1),
        [((MU, COV), POINTS)],
        invalid=[(MU, INDEFINITE), (MU, LOPSIDED)],
    ),
    Row(
        "MvNormal",
        "mu chol",
        lambda x, mu, chol: normal_logp(x, mu, squared(chol)),
        [((MU, CHOL), POINTS)],
        invalid=[(MU, COV), (MU, CHOL.T), (MU, -CHOL)],
    ),
    Row(
        "MvStudentT",
        "nu mu scale",
        student_logp,
        [((nu, MU, COV), POINTS) for nu in (0.1, 4, 1e16)],
        invalid=[(0, MU, COV), (4, MU, INDEFINITE)],
    ),
    Row(
        "Dirichlet",
        "a",
        lambda x, a: dot_log(a - 1, x) - log_multi_beta(a),
        [(([0.5, 2, 7],), [[0.2, 0.3, 0.5], [1e-200, 0.5, 0.5]]), (([2, 1e16, 1e-3],), [[1e-17, 1, 1e-30]])],
        edges=[
            (([1, 1, 1],), [0, 0.5, 0.5], math.log(2)),
            (([2, 1, 1],), [0, 0.5, 0.5], -INF),
            (([1, 1, 1],), [0.5, 0.5, 0.5], -INF),
        ],
        invalid=[([1, 0, 1],)],
    ),
    Row(
        "Multinomial",
        "n p",
        lambda x, n, p: log_orderings(x) + dot_log(x, p),
        [
            ((10, [0.25, 0.125, 0.625]), [[2, 3, 5], [0, 0, 10]]),
            ((8e12, [0.25, 0.125, 0.625]), [[2e12 + 1e6, 1e12 - 1e6, 5e12], [1, 0, 8e12 - 1]]),
        ],
        edges=[
            ((5, [0, 1, 0]), [0, 5, 0], 0),
            ((5, [0, 1, 0]), [1, 4, 0], -INF),
            ((0, [0.5, 0.5, 0]), [0, 0, 0], 0),
            ((5, [0.5, 0.5, 0]), [1, 1, 0], -INF),
        ],
        invalid=[(10, [0.5, 0.5, 0.5]), (-1, [0.5, 0.5, 0])],
        fixed="x n",
    ),
    Row(
        "DirichletMultinomial",
        "n a",
        lambda x, n, a: log_orderings(x) + log_multi_beta(a + x) - log_multi_beta(a),
        [((10, a), [[2, 3, 5], [0, 0, 10]]) for a in ([0.5, 2, 7], [1e15, 2e15, 3e15], [1e-9, 1e-9, 1e-8])]
        + [((6e12, a), [[1e12 + 3e6, 2e12 + 2e6, 3e12 - 5e6]]) for a in ([0.5, 2, 7], [1e11, 2e11, 3e11])],
        edges=[((0, [1, 2, 3]), [0, 0, 0], 0), ((4, [1, 2, 3]), [1, 1, 1], -INF)],
        invalid=[(10, [1, -1, 1])],
        fixed="x n",
        slack=5e-11,
    ),
    Row(
        "ZeroSumNormal",
        "sigma",
        lambda x, sigma: sum(log_normal(v, 0, sigma) for v in x) - log_normal(0, 0, sigma),
        [((0.7,), [[1, -3, 2], [1e3, -1e3, 0]])],
        edges=[((1,), [1, 1, 1], -INF)],
        invalid=[(0,)],
        build=lambda sigma: px.ZeroSumNormal.dist(px.math.expand_dims(sigma, -1)),
    ),
    Row(
        "ICAR",
        "sigma zero_sum_stdev",
        icar_logp,
        [((0.7, 0.001), [[0.3, -1, 0.5, 2, 0.21, -2.01, 1]])],
        invalid=[(-1, 0.001)],
        build=lambda **scales: px.ICAR.dist(MAP, **scales),
    ),
    Row(
        "LKJCorr",
        "eta",
        lambda x, eta: lkj_logp(mirrored(x), eta),
        [((eta,), [CORR]) for eta in (0.3, 1, 50)] + [((1e16,), [np.eye(3)])],
        edges=[
            ((2,), [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]], -INF),
            ((2,), COV, -INF),
            ((1,), np.eye(3), -math.log(math.pi**2 / 2)),
        ],
        invalid=[(0,)],
        build=lambda eta: px.LKJCorr.dist(n=3, eta=eta),
    ),
    Row(
        "LKJCorr",
        "eta",
        lambda x, eta: lkj_logp(mirrored(x), eta),
        [],
        edges=[((1,), np.eye(2), -0.6931471805599453)],
        build=lambda eta: px.LKJCorr.dist(n=2, eta=eta),
        label="2",
    ),
    Row(
        "LKJCholeskyCorr",
        "eta",
        lkj_factor_logp,
        [((eta,), [np.linalg.cholesky(CORR)]) for eta in (0.3, 2)],
        edges=[((2,), CORR, -INF)],
        invalid=[(-1,)],
        build=lambda eta: px.LKJCholeskyCorr.dist(n=3, eta=eta),
    ),
    Row(
        "LKJCholeskyCov",
        "eta rate",
        lkj_covariance_logp,
        [((eta, 1.5), [CHOL[np.tril_indices(3)]]) for eta in (0.3, 2)]
        + [((1e13, 1.5), [[0.5, 1e-7, 0.3, 3e-8, -2e-8, 0.04]])],
        edges=[((2, 1), [1, 0, -1, 0, 0, 1], -INF)],
        build=lambda eta, rate: px.LKJCholeskyCov.dist(eta, 3, px.Exponential.dist(rate[..., None])),
    ),
]

SERIES_ROWS = [
    Row(
        "GaussianRandomWalk",
        "mu sigma",
        lambda x, mu, sigma: (
            log_normal(x[0], 0, 100) + sum(log_normal(b, a + mu, sigma) for a, b in itertools.pairwise(x))
        ),
        [((0.2, 0.7), [SERIES, DECOY])],
        invalid=[(0, -1)],
    ),
    Row(
        "AR",
        "rho sigma",
        lambda x, rho, sigma: sum(
            log_normal(x[t], rho[0] + rho[1] * x[t - 1] + rho[2] * x[t - 2], sigma)
            if t > 1
            else log_normal(x[t], 1, 2)
            for t in range(len(x))
        ),
        [(([0.1, 0.6, -0.3], 0.7), [SERIES, DECOY])],
        invalid=[([0, 0, 0], 0)],
        build=lambda rho, sigma: px.AR.dist(rho, sigma, constant=True, init_dist=px.Normal.dist(1, 2)),
    ),
    chain_row(
        "rescaled",
        [
            (([0.3, 0.7], STICKY, [0, 3]), [SERIES]),
            (([1, 1], STICKY, [0, 100]), [SERIES, DECOY]),
            (([1e-300, 1], [[1, 1e-99], [1e-99, 1]], [0, 100]), [DECOY]),
        ],
        invalid=[([0, 0], STICKY, [0, 3]), ([1, 1], np.transpose(STICKY), [0, 3]), ([-1, 2], STICKY, [0, 3])],
    ),
    chain_row(
        "tiny",
        [
            (([1, 1], [[1, 1e-300], [1e-305, 1]], [0, 40]), [[0, 40, 0, 0, 40], [39, 0, 40, 0, 0]]),
            (([1, 1], STICKY, [0, 3]), [SERIES]),
        ],
    ),
    chain_row(
        "zeros",
        [
            (([1, 0], ONE_WAY, [0, 100]), [DECOY, SERIES, [100, 100, 0, 100, 100]]),
            (([1, 1], np.eye(2), [0, 100]), [DECOY]),
        ],
        fixed="initial transition",
    ),
    Row(
        "HiddenMarkov",
        "transition mu rate",
        two_column_logp,
        [((STICKY, [[0, 3], [1, 2], [-1, 4]], [1, 6]), [[[0.1, 0], [2.2, 7], [3, 4]]])],
        edges=[((STICKY, [[0, 3], [1, 2], [-1, 4]], [1, 6]), [[0.1, 0], [2.2, 0.5], [3, 4]], -INF)],
        fixed="x",
        build=lambda transition, mu, rate: px.HiddenMarkov.dist(
            np.ones(2), transition, [px.Normal.dist(mu, 1), px.Poisson.dist(rate[..., None, :])]
        ),
    ),
]

GROUPS = {"arrays": ARRAYS, "series": SERIES_ROWS}
