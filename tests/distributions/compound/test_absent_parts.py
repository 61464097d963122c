"""Slopes in a weight that is exactly 0 or 1."""

import numpy as np
import pytest
from scipy import stats

import pyxmc as px
from pyxmc import graph
from pyxmc.modelling import joint_density

METHODS = {"logp": "pdf", "logcdf": "cdf", "logccdf": "sf"}
COUNT = stats.poisson(2)


def moving(count, t):
    """Weights that take `t` from the first component and give it to the last."""
    return np.eye(count)[0] + t * (np.eye(count)[-1] - np.eye(count)[0])


def normals(count):
    return lambda t: px.NormalMixture.dist(moving(count, t), np.linspace(0, 1, count))


def probability(law, method, x):
    name = "pmf" if method == "logp" and hasattr(law, "pmf") else METHODS[method]
    return getattr(law, name)(x)


ZERO = stats.randint(0, 1)
POSITIVE = stats.rv_discrete(values=(range(1, 60), COUNT.pmf(range(1, 60)) / COUNT.sf(0)))
# A distribution as a function of a weight, what it is at 0 and at 1, and some values.
BLENDS = [
    *((normals(count), stats.norm(0), stats.norm(1), [-2.0, 3.0]) for count in (2, 3, 6)),
    (
        lambda t: px.Mixture.dist(moving(2, t), px.Uniform.dist(0, [1, 4])),
        stats.uniform(0, 1),
        stats.uniform(0, 4),
        [0.25, 3.0],
    ),
    (lambda t: px.ZeroInflatedPoisson.dist(t, 2), ZERO, COUNT, [0, 3]),
    (lambda t: px.HurdlePoisson.dist(t, 2), ZERO, POSITIVE, [0, 1, 3]),
]


@pytest.mark.parametrize("target", ["numpy", "native"])
@pytest.mark.parametrize(("build", "first", "last", "values"), BLENDS)
def test_the_slope_at_either_end_counts_the_absent_part(build, first, last, values, target):
    ends, x = np.meshgrid([0.0, 1.0], values)

    def slopes(t, x):
        return [px.jvp(lambda t, m=m: getattr(build(t), m)(x), (t,), (1.0,))[1] for m in METHODS]

    compiled = px.jit(slopes, target)
    for t, at in zip(ends.flat, x.flat, strict=True):
        for method, slope in zip(METHODS, compiled(t, float(at)), strict=True):
            start, end = (probability(law, method, at) for law in (first, last))
            if here := end if t else start:
                assert slope == pytest.approx((end - start) / here, rel=1e-11, abs=1e-15), (method, t, at)


def test_a_truncation_counts_the_absent_part_in_its_mass(backend):
    def logp(psi):
        return px.Truncated.dist(px.ZeroInflatedPoisson.dist(psi, 2), 0, 5).logp(0).sum()

    def both(psi):
        return px.grad(logp)(psi), px.grad(lambda t: normals(2)(t).logp(3.0))(psi)

    zero, kept = COUNT.pmf(0), COUNT.cdf(5)
    compiled = px.jit(both, backend)
    assert compiled(0.0) == pytest.approx((zero - kept, np.expm1(2.5)), rel=1e-11)
    assert compiled(1.0) == pytest.approx((1 / kept - 1 / zero, -np.expm1(-2.5)), rel=1e-11)


def test_a_slope_beyond_f64_is_infinite_and_leaves_the_value_alone(backend):
    tail = px.value_and_grad(lambda psi: px.ZeroInflatedPoisson.dist(psi, 900).logcdf(0))
    assert px.jit(tail, backend)(1.0) == pytest.approx((-900, -np.inf), rel=1e-11)


def test_a_weight_that_only_rounds_to_one_is_not_counted_twice():
    def logp(t):
        return px.ZeroInflatedPoisson.dist(1 - np.exp(-t), 900).logp(0)

    assert px.grad(logp)(40.0) == pytest.approx(-1, rel=1e-13)


def test_a_samplers_weights_need_no_work_for_it():
    y = np.arange(5)
    with px.Model() as model:
        p, slope = px.Beta("p", 1, 1), px.Normal("slope")
        px.ZeroInflatedPoisson("shared", p, 2, observed=y)
        px.ZeroInflatedPoisson("regressed", px.math.expit(slope * y), 2, observed=y)
        px.ZeroInflatedPoisson("grouped", px.Beta("ps", 1, 1, shape=2)[y % 2], 2, observed=y)
        px.NormalMixture("two", px.math.stack([p, 1 - p]), [0, slope], observed=y)
        breaks = px.Beta("breaks", 1, 2, shape=6)
        pieces = breaks * px.math.concatenate([[1], px.math.cumprod(1 - breaks)[:-1]])
        px.NormalMixture("stick", pieces / pieces.sum(), slope * np.arange(6), observed=y)
        for count in (3, 6):
            w = px.Dirichlet(f"w{count}", np.ones(count))
            px.NormalMixture(f"y{count}", w, slope * np.arange(count), observed=y)
    assert "absent_part" not in {
        node.op.name for node in graph.topological_order([joint_density(model).logp])
    }
