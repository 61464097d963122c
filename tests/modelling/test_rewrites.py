"""Sufficient statistics and collapsed rows leave the density as it was, and apply only where they should."""

import tracemalloc
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

import pyxmc as px
from posteriordb_runner import build, names
from pyxmc.modelling import joint_density
from pyxmc.modelling.rewrites import kinds, linear_form

pytestmark = pytest.mark.filterwarnings("ignore:.*is missing")

SUFFICIENT, COLLAPSED = ("sufficient_statistics",), ("collapse_rows",)
N = 600
rng = np.random.default_rng(0)
X, Y, W = rng.normal(size=(N, 3)), rng.normal(size=N), rng.uniform(0.5, 2, N)
x, group = X[:, 0], rng.integers(4, size=N)
GAPPY = np.where(np.arange(N) % 7 == 0, np.nan, Y)
D, flag, counts = rng.integers(2, size=(N, 3)).astype(float), rng.integers(2, size=N), rng.integers(3, size=N)
m = px.math


def model_of(likelihood):
    with px.Model() as model:
        a, b = px.Normal("a", 0, 1, shape=4), px.Normal("b", 0, 1, shape=3)
        likelihood(SimpleNamespace(a=a, b=b, c=px.Normal("c", 0, 1), s=px.HalfNormal("s", 1)))
    return model


def normal(mu, sigma, y=Y, **kwargs):
    return px.Normal("y", mu, sigma, observed=y, **kwargs)


LINEAR = {
    "matrix": lambda p: normal(X @ p.b, p.s),
    "elements": lambda p: normal(p.b[0] + p.b[1] * x, p.s),
    "constant mean": lambda p: normal(x, p.s),
    "scalar mean": lambda p: normal(p.c, 2),
    "groups": lambda p: normal(p.a[group] + p.a[::-1][group] * x - p.b @ X.T, p.s),
    "scaled sums": lambda p: normal(p.c * (p.s * p.a[group] + x - 2) / p.b[0] + X @ (p.c * p.b) / W, p.s),
    "summed product": lambda p: normal((X * p.b).sum(axis=1) + (x - p.c) * p.a[0], p.s),
    "nonlinear coefficients": lambda p: normal(X @ m.exp(p.b) + m.tanh(p.c * p.s) * x, m.sqrt(p.s + 1)),
    "mean over rows": lambda p: normal(p.c * x - m.mean(p.a[group]), p.s),
    "where": lambda p: normal(m.where(x > 0, p.c * x, p.a[group]), p.s),
    "weights": lambda p: normal(X @ p.b, p.s / np.sqrt(W)),
    "known scales": lambda p: normal(X @ p.b, W),
    "precision": lambda p: px.Normal("y", X @ p.b, tau=p.c * W, observed=Y),
    "scale of either sign": lambda p: normal(X @ p.b, p.c),
    "missing": lambda p: normal(X @ p.b, p.c * W, GAPPY),
    "rank deficient": lambda p: normal(np.column_stack([x, x, 0 * x, x * 0 + 1]) @ p.a + p.c, p.s),
    "unread NaN": lambda p: normal(m.log(m.stack([p.s, p.s + 1, -p.s]))[flag], p.s),
    "matrix of outcomes": lambda p: normal(p.b + p.c * x[:, None], p.s * W[:3], X * GAPPY[:, None]),
    "lognormal": lambda p: px.LogNormal("y", X @ p.b, p.s * W, observed=np.exp(GAPPY)),
}
many = rng.integers(60, size=N)
GROUPED = {
    "many groups": lambda p: normal(px.Normal("z", 0, 1, shape=60)[many] + p.c * flag, p.s),
    "nonlinear mean": lambda p: normal(m.tanh(D @ p.b), p.s),
    "scale by group": lambda p: normal(p.c * flag, m.exp(p.a)[group]),
    "invalid in some groups": lambda p: px.Normal("y", p.c, tau=1 + p.a[group], observed=Y),
    "known scales": lambda p: normal(m.tanh(D @ p.b), 1 + group),
    "a group all missing": lambda p: normal(
        m.log(m.stack([p.s, -p.s]))[flag] ** (1 + group), p.s, np.where(flag, np.nan, GAPPY)
    ),
    "matrix of outcomes": lambda p: normal(p.a[group][:, None], m.exp(p.b), X * GAPPY[:, None]),
    "no predictor": lambda p: normal(p.c, m.exp(p.b), X),
    "lognormal": lambda p: px.LogNormal("y", p.c, m.exp(p.a)[group], observed=np.exp(GAPPY)),
}
REPEATED = {
    "logistic": lambda p: px.Bernoulli("y", logit_p=D @ p.b + p.a[group], observed=flag),
    "invalid in some rows": lambda p: px.Poisson("y", 1 + p.a[group], observed=counts),
    "impossible everywhere": lambda p: px.Potential("y", m.log(m.maximum(p.c, 0) * (1 + flag + p.s * group))),
    "gaps": lambda p: px.Poisson("y", m.exp(D @ p.b), observed=counts + 0 * GAPPY),
    "scale by group": lambda p: px.Laplace("y", p.c, m.exp(p.a)[group], observed=counts),
    "ordinal": lambda p: px.OrderedLogistic("y", D @ p.b, m.cumsum(m.exp(p.a)), observed=counts),
    "vectors": lambda p: px.MvNormal("y", p.b, chol=np.tril(np.ones((3, 3))) * p.s, observed=D),
    "matrix of outcomes": lambda p: px.Bernoulli("y", logit_p=p.b + p.a[group][:, None], observed=D),
    "truncated": lambda p: px.Truncated("y", px.Normal.dist(D @ p.b, p.s), lower=-1, observed=counts),
    "sum over rows inside": lambda p: px.Poisson(
        "y", m.exp(p.c - m.mean(p.a[group]) * flag), observed=counts
    ),
}
LEFT_ALONE = {
    "random scale by row": lambda p: normal(X @ p.b, m.exp(p.c * x)),
    "added scales": lambda p: normal(X @ p.b, p.s + W),
    "weights of either sign": lambda p: normal(X @ p.b, p.s * x),
    "nonlinear mean": lambda p: normal(m.exp(X @ p.b), p.s),
    "product of rows": lambda p: normal((X @ p.b) * p.a[group], p.s),
    "unknown divisor": lambda p: normal(x / p.a[group], p.s),
    "unknown condition": lambda p: normal(m.where(x > p.c, p.b[0], p.b[1]), p.s),
    "latent rows": lambda p: normal(p.c + px.Normal("z", 0, 1, shape=N), p.s, flag),
    "gathered latent rows": lambda p: normal(px.Normal("z", 0, 1, shape=N)[rng.permutation(N)], p.s, flag),
    "sampled gaps": lambda p: px.Normal("z", normal(p.c, p.s, GAPPY), 1, observed=flag),
    "rows that mix": lambda p: px.Bernoulli("y", logit_p=m.cumsum(p.a[group]), observed=flag),
    "reversed rows": lambda p: px.Bernoulli("y", logit_p=m.tanh(p.a[group])[::-1], observed=flag),
    "truncated": lambda p: px.Truncated("y", px.Normal.dist(X @ p.b, p.s), lower=-9, observed=Y),
    "few rows": lambda p: normal(p.c, p.s, Y[:8]),
    "many groups": lambda p: normal(px.Normal("z", 0, 1, shape=300)[np.arange(N) % 300], p.s),
    "few repeats": lambda p: px.Bernoulli("y", logit_p=p.c * (np.arange(N) % 520), observed=np.ones(N)),
}


def assert_same_density(model, backend, points):
    short, whole = px.compile(model, backend), px.compile(model, "numpy", rewrites=False)
    for point in points:
        (value, gradient), (expected, slope) = short.logp_and_grad(point), whole.logp_and_grad(point)
        np.testing.assert_allclose(value, expected, rtol=1e-11)
        if np.isfinite(slope).all():
            np.testing.assert_allclose(gradient, slope, rtol=1e-9, atol=1e-11 * np.abs(slope).max())


def points_for(model, count=12):
    spread = np.geomspace(0.1, 4, count)[:, None]
    return np.random.default_rng(1).normal(size=(count, joint_density(model).dim)) * spread


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize(
    ("likelihood", "applied"),
    [pytest.param(case, SUFFICIENT, id=f"linear {name}") for name, case in LINEAR.items()]
    + [pytest.param(case, SUFFICIENT, id=f"grouped {name}") for name, case in GROUPED.items()]
    + [pytest.param(case, COLLAPSED, id=f"repeated {name}") for name, case in REPEATED.items()],
)
def test_a_rewrite_keeps_the_density_and_gradient(likelihood, applied, backend):
    model = model_of(likelihood)
    assert joint_density(model).rewrites == applied
    assert joint_density(model, rewrites=False).rewrites == ()
    assert_same_density(model, backend, points_for(model))


@pytest.mark.vulkan
def test_both_rewrites_run_on_vulkan():
    model = model_of(lambda p: (LINEAR["missing"](p), px.Poisson("k", 1 + p.a[group], observed=counts)))
    assert joint_density(model).rewrites == COLLAPSED + SUFFICIENT
    assert_same_density(model, "vulkan", points_for(model))


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_nothing_is_rewritten_where_it_would_be_wrong_or_dearer(name):
    assert joint_density(model_of(LEFT_ALONE[name])).rewrites == ()


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("name", names())
def test_the_posteriors_keep_their_densities(posteriordb, name, backend):
    model = build(name, posteriordb)
    joint = joint_density(model)
    if set(joint.rewrites).isdisjoint(SUFFICIENT + COLLAPSED):
        assert joint.logp is sum((part.total for part in joint.layout.summands), joint.log_jacobian)
    else:
        assert_same_density(model, backend, joint.start + points_for(model, 6))


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_overflow_gives_minus_infinity_as_it_does_in_the_rows(backend):
    model = model_of(lambda p: normal(m.exp(p.c) * W + p.b[0], p.s * W))
    points = np.zeros((4, 9))
    points[0, 7], points[1, 7], points[2, 8], points[3, 8] = 800, 709, -800, 709.7
    for rewrites in (True, False):
        density = px.compile(model, backend, rewrites)
        assert [density.logp_and_grad(point)[0] for point in points] == [-np.inf] * 4


@pytest.mark.parametrize("name", ["missing", "matrix of outcomes", "unread NaN", "groups"])
def test_blocks_of_rows_give_what_one_block_does(name, monkeypatch):
    monkeypatch.setattr(linear_form, "_BLOCK_ELEMENTS", 650)
    model = model_of(LINEAR[name])
    assert joint_density(model).rewrites == SUFFICIENT
    assert_same_density(model, "numpy", points_for(model))


@pytest.mark.parametrize(("shift_x", "shift_y"), [(0, 1e9), (1e9, 0), (1e9, 1e9)])
def test_a_large_offset_costs_no_more_than_its_own_rounding(shift_x, shift_y):
    predictor, outcome = x + shift_x, 2 * x + Y + shift_y
    with px.Model() as model:
        normal(px.Flat("a") + px.Flat("b") * predictor, 1, outcome)
    assert joint_density(model).rewrites == SUFFICIENT
    a = shift_y - 2 * shift_x
    residuals = [Fraction(v) - Fraction(a) - 2 * Fraction(u) for u, v in zip(predictor, outcome, strict=True)]
    value, gradient = px.compile(model, "numpy").logp_and_grad([a, 2])
    exact = -0.5 * float(sum(r * r for r in residuals)) - 0.5 * N * np.log(2 * np.pi)
    assert value == pytest.approx(exact, abs=1e-4)  # the normal equations would be out by 1e5
    assert gradient[0] == pytest.approx(float(sum(residuals)), abs=4 * N * np.spacing(2e9))


def test_a_large_offset_costs_groups_no_more_than_its_own_rounding():
    outcome = Y + 1e9
    with px.Model() as model:
        normal(px.Flat("a", shape=60)[many], 1, outcome)
    assert joint_density(model).rewrites == SUFFICIENT
    value, gradient = px.compile(model, "numpy").logp_and_grad(np.full(60, 1e9))
    residuals = outcome - 1e9  # exact
    assert value == pytest.approx(-0.5 * (residuals @ residuals + N * np.log(2 * np.pi)), abs=1e-4)
    assert (np.abs(gradient - np.bincount(many, residuals)) <= np.bincount(many) * np.spacing(1e9)).all()


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_groups_have_a_spread_whose_square_is_out_of_range(unit):
    model = model_of(lambda p: normal(unit * m.tanh(D @ p.b), unit * p.s, unit * Y))
    assert joint_density(model).rewrites == SUFFICIENT
    short, whole = (px.compile(model, "numpy", on).logp_and_grad(np.ones(9))[0] for on in (True, False))
    assert short == pytest.approx(whole, rel=1e-12)


@pytest.mark.parametrize("rewrites", [True, False])
def test_a_group_that_is_all_missing_still_needs_a_valid_scale(rewrites):
    model = model_of(lambda p: normal(p.s, 1 + p.c * flag, np.where(flag, np.nan, Y)))
    assert joint_density(model).rewrites == SUFFICIENT
    density = px.compile(model, "numpy", rewrites)
    assert np.isfinite(density.logp_and_grad(np.full(9, -0.9))[0])
    assert density.logp_and_grad(np.full(9, -1.1))[0] == -np.inf


def test_the_design_is_never_whole_in_memory():
    design = np.random.default_rng(2).normal(size=(200_000, 20))
    with px.Model() as model:
        normal(px.Flat("a") + design @ px.Flat("b", shape=20), 1, design[:, 0] ** 2)
    tracemalloc.start()
    applied, peak = joint_density(model).rewrites, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert applied == SUFFICIENT
    assert peak < design.nbytes / 2


def test_rows_whose_hashes_collide_are_not_merged(monkeypatch):
    monkeypatch.setattr(kinds, "_hashes", lambda tables, length: np.zeros(length, np.uint64))
    assert joint_density(model_of(REPEATED["logistic"])).rewrites == ()


def test_repeats_are_found_in_long_sorted_data():
    levels = np.arange(20_000) // 4
    model = model_of(lambda p: px.Bernoulli("y", logit_p=p.c * (levels / 5000), observed=levels % 2))
    assert joint_density(model).rewrites == COLLAPSED
    assert_same_density(model, "numpy", points_for(model, 3))


def test_new_data_give_the_same_code():
    def source(levels, missing):
        outcome = np.where(np.arange(N) < missing, np.nan, Y * levels)
        dose = np.arange(N) % levels
        model = model_of(
            lambda p: (normal(X @ p.b, p.s, outcome), px.Poisson("k", m.exp(p.c * dose), observed=dose % 3))
        )
        assert joint_density(model).rewrites == COLLAPSED + SUFFICIENT
        return px.compile(model, "numpy").source()

    assert source(17, 1) == source(25, 5) == source(32, 9)


def test_errors_name_the_rows_as_given():
    rate = np.where(np.arange(N) == 417, -1.0, 1.0)
    joint = joint_density(model_of(lambda p: px.Poisson("y", p.s * rate, observed=counts)))
    assert joint.rewrites == COLLAPSED
    assert "417" in joint.explain(np.zeros(joint.dim))


@pytest.mark.parametrize(("rewrites", "listed"), [(True, "sufficient_statistics"), (False, "")])
def test_the_fit_lists_what_was_applied(rewrites, listed):
    fit = px.sample(model_of(LINEAR["matrix"]), seed=1, rewrites=rewrites, progress=False)
    assert fit.attrs["rewrites"] == listed
