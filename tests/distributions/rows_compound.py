"""Rows of mixtures, truncations, censoring, extra zeros and CustomDist."""

import math

import mpmath as mp

import pyxmc as px
from tests.distributions.references import beta_tails, gamma_tails, log_choose, normal_tails
from tests.distributions.table import Row

INF = math.inf


# A law is a pair of functions of x: the density, and the two tails.
def normal(mu, sigma):
    return lambda x: mp.npdf(x, mu, sigma), lambda x: normal_tails((x - mu) / sigma)


def log_normal(mu, sigma):
    density, tails = normal(mu, sigma)
    return lambda x: density(mp.log(x)) / x, lambda x: tails(mp.log(x)) if x > 0 else (0, 1)


def gamma(alpha, beta):
    return (
        lambda x: beta**alpha * x ** (alpha - 1) * mp.exp(-beta * x) / mp.gamma(alpha),
        lambda x: gamma_tails(alpha, beta * x) if x > 0 else (0, 1),
    )


def poisson(mu):
    return (
        lambda k: mu**k * mp.exp(-mu) / mp.factorial(k),
        lambda k: gamma_tails(k + 1, mu)[::-1] if k >= 0 else (0, 1),
    )


def binomial(n, p):
    return (
        lambda k: mp.exp(log_choose(n, k)) * p**k * (1 - p) ** (n - k),
        lambda k: beta_tails(n - k, k + 1, 1 - p, p) if k < n else (mp.mpf(1), 0),
    )


def negative_binomial(mu, alpha):
    p, q = alpha / (mu + alpha), mu / (mu + alpha)
    return lambda k: mp.exp(log_choose(k + alpha - 1, k)) * p**alpha * q**k, lambda k: beta_tails(
        alpha, k + 1, p, q
    )


def categorical(weights):
    return lambda k: weights[int(k)], lambda k: (sum(weights[: int(k) + 1]), sum(weights[int(k) + 1 :]))


def mixed(weights, laws):
    pairs = list(zip(weights, laws, strict=True))
    return (
        lambda x: sum(w * density(x) for w, (density, _) in pairs),
        lambda x: tuple(sum(w * tails(x)[side] for w, (_, tails) in pairs) for side in (0, 1)),
    )


def between(tails, a, b):
    low, high = (0, 1) if a == -INF else tails(a), (1, 0) if b == INF else tails(b)
    return high[0] - low[0] if high[0] < low[1] else low[1] - high[1]


def truncated(law, above, up_to):
    density, tails = law
    mass = between(tails, above, up_to)
    return lambda x: density(x) / mass, lambda x: (
        between(tails, above, x) / mass,
        between(tails, x, up_to) / mass,
    )


def censored(law, lower, upper, step=0):
    density, tails = law
    return (
        lambda x: tails(lower)[0] if x <= lower else tails(upper - step)[1] if x >= upper else density(x),
        lambda x: tails(x) if x < upper else (mp.mpf(1), mp.mpf(0)),
    )


def with_zeros(psi, law, hurdle=False):
    density, tails = law
    return (
        lambda x: psi * density(x) if x else 1 - psi + (0 if hurdle else psi * density(x)),
        lambda x: (1 - psi + psi * tails(x)[0], psi * tails(x)[1]),
    )


def of(law):
    """The references of a function from parameters to a law."""
    return {"logp": lambda x, *p: mp.log(law(*p)[0](x)), "tails": lambda x, *p: law(*p)[1](x)}


def weights(w):
    """The last weight is the rest, so that a gradient stays on the simplex."""
    return px.math.concatenate([w, 1 - px.math.sum(w, -1, keepdims=True)], axis=-1)


def normal_mixture(w, mu, sigma):
    return mixed([*w, 1 - sum(w)], map(normal, mu, sigma))


def batched_mixture(cases, **more):
    return Row(
        "NormalMixture",
        "w mu sigma",
        **of(normal_mixture),
        cases=cases,
        draws=[cases[0][0]],
        build=lambda w, mu, sigma: px.NormalMixture.dist(weights(w), mu, sigma),
        label=str(len(cases[0][0][1])),
        **more,
    )


MIXTURES = [
    batched_mixture(
        [(([0.3], [-1, 2], [0.5, 2]), [-60, -1, 0.4, 90]), (([1e-12], [0, 1e3], [1, 1]), [0, 500.1, 1e3])],
        edges=[
            (([1], [0, 5], [1, 1]), 0, -0.9189385332046727, -math.log(2), -math.log(2)),
            (([0], [0, 500], [1, 1]), 0, -125000.91893853320467),
            (([0.5], [0, 5], [1, 1]), INF, -INF, 0, -INF),
        ],
    ),
    batched_mixture(
        [(([0.2, 0.5], [-3, 0, 4], [1, 0.5, 2]), [-100, -2, 0.1, 100])],
        edges=[(([0, 0], [9, 9, 0], [1, 1, 1]), 0, -0.9189385332046727)],
    ),
    batched_mixture([(([0.1, 0.2, 0.3, 0.15], [-4, -2, 0, 2, 4], [1, 0.5, 2, 1, 1]), [-100, 0.3, 100])]),
    Row(
        "Mixture",
        "w mu beta",
        **of(
            lambda w, mu, beta: mixed(
                [w, 1 - w], [normal(mu, 1), (lambda x: gamma(1, beta)[0](x) * (x > 0), gamma(1, beta)[1])]
            )
        ),
        cases=[((0.4, -1, 2), [-50, -0.5, 0.5, 300])],
        invalid=[(1.5, 0, 1)],
        draws=[(0.4, -1, 2)],
        build=lambda w, mu, beta: px.Mixture.dist(
            px.math.stack([w, 1 - w], -1), [px.Normal.dist(mu, 1), px.Exponential.dist(beta)]
        ),
    ),
    Row(
        "CustomDist",
        "beta",
        **of(lambda beta: gamma(1, beta)),
        cases=[((2,), [1e-3, 1, 5])],
        edges=[((2,), -1, -INF, -INF, 0)],
        draws=[(2,)],
        build=lambda beta: px.CustomDist.dist(
            beta,
            logp=lambda x, beta: px.math.log(beta) - beta * x,
            logcdf=lambda x, beta: px.math.log1mexp(-beta * x),
            random=lambda beta, rng, size: rng.exponential(1 / beta, size),
            support=px.constraints.positive,
        ),
    ),
]

TRUNCATED_NORMAL = [
    Row(
        "TruncatedNormal",
        "mu sigma lower upper",
        **of(lambda mu, sigma, lower, upper: truncated(normal(mu, sigma), lower, upper)),
        cases=[
            ((0.5, 2, -1, 3), [-0.99, 0.7, 2.999]),
            ((1.35, 0.01, -20, -1), [-15, -1.0001]),
            ((0, 1, 50, 51), [50.01, 50.9]),
            ((0, 1, -40, 45), [-39, 0.3, 39]),
            ((-1e8, 1, 0, INF), [1e-12, 3e-8]),
            ((1e7, 2, -1e-6, 0), [-9e-7, -1e-10]),
            ((0, 1e15, -1, 2), [0.5]),
        ],
        density_cases=[
            ((0.1, 1, 0.3, 0.3 + 1e-12), [0.3 + 4e-13]),
            ((0, 1, -1e-4, 2e-4), [1e-4]),
            ((0, 1, 9, 9 + 1e-7), [9 + 2e-8]),
        ],
        edges=[
            ((1.35, 0.01, -20, -1), -15, -1308989.935226193),
            ((0, 1, -INF, INF), 0, -0.9189385332046727, -math.log(2), -math.log(2)),
            ((0, 1, 0, INF), 0, -0.2257913526447274, -INF, 0),
            ((0, 1, -INF, 0), 0, -0.2257913526447274, 0, -INF),
            ((0, 1, -1, 1), -1.5, -INF, -INF, 0),
            ((0, 1, -1, 1), 1.5, -INF, 0, -INF),
        ],
        invalid=[(0, 1, 2, 1), (0, 1, 1, 1)],
        draws=[
            (0.5, 2, -1, 3),
            (0, 1, 50, INF),
            (1.35, 0.01, -INF, -1),
            (0, 1, -1e-9, 1e-9),
            (1e9, 1, -1, 0),
            (0, 1e15, -1, 2),
        ],
    ),
]

TRUNCATIONS = [
    Row(
        "Truncated",
        "alpha beta upper",
        **of(lambda alpha, beta, upper: truncated(gamma(alpha, beta), -INF, upper)),
        cases=[((2, 0.01, 1), [1e-20, 0.5, 0.999]), ((300, 1, 2), [1.9])],
        edges=[((2, 0.01, 1), -1, -INF, -INF, 0)],
        invalid=[(2, 1, -1)],
        draws=[(2, 0.01, 1), (1e-3, 1e-10, 1e-100)],
        build=lambda alpha, beta, upper: px.Truncated.dist(px.Gamma.dist(alpha, beta), upper=upper),
    ),
    Row(
        "Truncated",
        "mu lower upper",
        **of(lambda mu, lower, upper: truncated(poisson(mu), lower - 1, upper)),
        cases=[
            ((3, 1, 7), [1, 4, 6]),
            ((1, 300, 320), [300, 310]),
            ((2000, 0, 5), [0, 4]),
            ((40, 39, 40), [39]),
            ((4.4e5, 0, 42), [0, 40, 41]),
            ((1e20, 40, 42), [40, 41]),
            ((1e40, 1, 7), [1, 6]),
        ],
        edges=[
            ((1, 1, INF), 1, -0.5413248546129181),
            ((1, 0.5, INF), 1, -0.5413248546129181),
            ((1, 1, INF), 0, -INF, -INF, 0),
            ((3, 2, 2), 2, 0, 0, -INF),
            ((3, 1, 7), 8, -INF, 0, -INF),
        ],
        invalid=[(3, 1.2, 1.8)],
        slack=1e-12,  # at 300 the mass and its normaliser are both near -1,400, and each is rounded
        draws=[(3, 1, 7), (1e18, 1, 7), (50, 300, INF), (2000, -5, 1500)],
        fixed="x lower upper",
        build=lambda mu, lower, upper: px.Truncated.dist(px.Poisson.dist(mu), lower, upper),
    ),
]

TRUNCATED_COMPOUNDS = [
    Row(
        "Truncated",
        "mu upper",
        logp=of(lambda mu, upper: truncated(normal_mixture([mp.mpf(0.5)], [-mu, mu], [1, 1]), -1, upper))[
            "logp"
        ],
        cases=[((12, 2), [-0.5, 1.5])],
        build=lambda mu, upper: px.Truncated.dist(
            px.NormalMixture.dist([0.5, 0.5], px.math.stack([-mu, mu], -1)), -1, upper
        ),
        label="between-modes",
    ),
    Row(
        "Truncated",
        "psi mu",
        **of(lambda psi, mu: truncated(poisson(mu), 0, 5)),
        cases=[((0.5, 200), [1, 4])],
        draws=[(0.5, 200)],
        fixed="x",
        slack=1e-12,
        build=lambda psi, mu: px.Truncated.dist(px.ZeroInflatedPoisson.dist(psi, mu), 1, 5),
    ),
    Row(
        "Truncated",
        "logit_p",
        **of(lambda eta: truncated(categorical([0, *(mp.exp(each) for each in eta[1:-1])]), 0, 4)),
        cases=[(([60, 0, 1, -1, 2, 60],), [1, 3])],
        draws=[([60, 0, 1, -1, 2, 60],)],
        fixed="x",
        build=lambda logit_p: px.Truncated.dist(px.Categorical.dist(logit_p=logit_p), 1, 4),
    ),
    Row(
        "Truncated",
        "mu sigma",
        **of(lambda mu, sigma: truncated(log_normal(mu, sigma), 2, 1e6)),
        cases=[((0, 1), [3, 1e5]), ((1, 1e12), [3, 1e5])],
        draws=[(1, 1e12)],
        # Nested, with bounds that do not all bind.
        build=lambda mu, sigma: px.Truncated.dist(
            px.Truncated.dist(px.Censored.dist(px.LogNormal.dist(mu, sigma), 1, 1e9), 2, 1e8), 1.5, 1e6
        ),
    ),
]

CENSORING = [
    Row(
        "Censored",
        "mu sigma lower upper",
        **of(lambda mu, sigma, lower, upper: censored(normal(mu, sigma), lower, upper)),
        cases=[((0.5, 2, -1, 3), [-1, 0.2, 3]), ((0, 1, -1000, 40), [-1000, 39, 40])],
        edges=[
            ((0, 1, -INF, 40), 40, -804.6084420137538, 0, -INF),
            ((0, 1, -1, 1), -2, -INF, -INF, 0),
            ((0, 1, -1, 1), 2, -INF, 0, -INF),
        ],
        invalid=[(0, 1, 1, -1)],
        draws=[(0.5, 2, -1, 3)],
        fixed="x lower upper",
        build=lambda mu, sigma, lower, upper: px.Censored.dist(px.Normal.dist(mu, sigma), lower, upper),
    ),
    Row(
        "Censored",
        "mu lower upper",
        **of(lambda mu, lower, upper: censored(poisson(mu), lower, upper, step=1)),
        cases=[((3, 1, 5), [1, 2, 4, 5]), ((1, 0, 300), [0, 300])],
        invalid=[(3, 0.5, 4)],
        draws=[(3, 1, 5)],
        fixed="x lower upper",
        build=lambda mu, lower, upper: px.Censored.dist(px.Poisson.dist(mu), lower, upper),
    ),
    Row(
        "Censored",
        "mu sigma censored",
        logp=lambda x, mu, sigma, flag: mp.log(
            log_normal(mu, sigma)[1](x)[int(flag > 0)] if flag else log_normal(mu, sigma)[0](x)
        ),
        cases=[((0.3, 0.5, flag), [1e-12, 2, 1e12]) for flag in (-1, 0, 1)],
        edges=[((0, 1, 1), 0, 0), ((0, 1, 0), 0, -INF), ((0, 1, 1), -1, 0), ((0, 1, 0), -1, -INF)],
        invalid=[(0, 1, 2), (0, 1, 0.5)],
        fixed="censored",
        build=lambda mu, sigma, censored: px.Censored.dist(px.LogNormal.dist(mu, sigma), censored=censored),
    ),
]


def zeros_row(name, names, law, cases, fixed="x", edges=()):
    usual = cases[0][0]
    never, always = (0, *usual[1:]), (1, *usual[1:])
    edges = [*edges, (never, 0, 0, 0, -INF), (never, 1, -INF, 0, -INF), (usual, -1, -INF, -INF, 0)]
    edges += [(always, 0, -INF, -INF, 0)] if name.startswith("Hurdle") else []
    return Row(
        name,
        f"psi {names}",
        **of(law),
        cases=cases,
        edges=edges,
        invalid=[(1.1, *usual[1:])],
        draws=[usual],
        fixed=fixed,
    )


ZEROS = [
    zeros_row(
        "ZeroInflatedPoisson",
        "mu",
        lambda psi, mu: with_zeros(psi, poisson(mu)),
        [((0.7, 3), [0, 1, 300]), ((1e-15, 900), [0, 900])],
        edges=[((1, 900), 0, -900, None, 0), ((1, 700), 0, -700, -700)],
    ),
    zeros_row(
        "ZeroInflatedBinomial",
        "n p",
        lambda psi, n, p: with_zeros(psi, binomial(n, p)),
        [((0.7, 10, 0.3), [0, 1, 9])],
        fixed="x n",
        edges=[((0.5, 5, 1), 5, -math.log(2), 0, -INF), ((0.5, 5, 1), 6, -INF)],
    ),
    zeros_row(
        "ZeroInflatedNegativeBinomial",
        "mu alpha",
        lambda psi, mu, alpha: with_zeros(psi, negative_binomial(mu, alpha)),
        [((0.7, 4, 1.5), [0, 2, 3000])],
    ),
    zeros_row(
        "HurdlePoisson",
        "mu",
        lambda psi, mu: with_zeros(psi, truncated(poisson(mu), 0, INF), hurdle=True),
        [((0.7, 3), [0, 1, 300]), ((0.5, 1e-9), [1, 2]), ((0.5, 1e-30), [2])],
    ),
    zeros_row(
        "HurdleGamma",
        "alpha beta",
        lambda psi, alpha, beta: with_zeros(psi, gamma(alpha, beta), hurdle=True),
        [((0.7, 0.5, 2), [0, 1e-9, 1, 900])],
    ),
    zeros_row(
        "HurdleLogNormal",
        "mu sigma",
        lambda psi, mu, sigma: with_zeros(psi, log_normal(mu, sigma), hurdle=True),
        [((0.7, 0.5, 2), [0, 1e-9, 1, 1e50])],
    ),
]

GROUPS = {
    "mixtures": MIXTURES,
    "truncated-normal": TRUNCATED_NORMAL,
    "truncations": TRUNCATIONS,
    "truncated-compounds": TRUNCATED_COMPOUNDS,
    "censoring": CENSORING,
    "zeros": ZEROS,
}
