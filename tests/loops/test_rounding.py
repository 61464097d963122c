import numpy as np
import pytest

import pyxmc as px
from pyxmc import math as m

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 200))
GROUP = np.sort(RNG.integers(5, size=200))


def product(a, b, effects):
    t = a * X
    return m.sum(m.concatenate([t[:150], t[150:]]) - t != 0)


def product_with_another_use(a, b, effects):
    s = a * X + b
    return m.sum(s != m.concatenate([s[:150], s[150:]])) + m.isnan(m.sum(m.sin(a * X)))


def square_beside_a_gather(a, b, effects):
    s = (a - X) ** 2 + effects[GROUP]
    return m.sum(s != m.concatenate([s[:2], s[2:]]))


def censored_at_a_computed_bound(a, b, effects):
    lower = a * X + b
    floored = m.maximum(effects[GROUP], lower)[np.arange(200)[::-1]][::-1]
    logp = px.Censored.dist(px.Normal.dist(a * X + Y), lower=lower).logp(floored)
    return m.sum(m.isinf(logp))


@pytest.mark.parametrize(
    "mismatches", [product, product_with_another_use, square_beside_a_gather, censored_at_a_computed_bound]
)
def test_a_value_has_the_same_bits_in_every_loop(backend, mismatches):
    compiled = px.jit(mismatches, backend)
    for a, b, *effects in np.random.default_rng(1).normal(size=(10, 7)):
        assert compiled(a, b, np.array(effects)) == 0


@pytest.mark.parametrize("length", [200, 203])
def test_a_running_sum_never_falls_and_ends_at_its_total(backend, length):
    """A CPU takes such a scan in strides."""

    def sums(x):
        return m.cumsum(x), *px.scan(lambda total, x: (total + x, total + x), 0.0, x)

    compiled, generator = px.jit(sums, backend), np.random.default_rng(0)
    for x in np.maximum(generator.normal(size=(10, length)), 0):
        running, total, path = compiled(x)
        np.testing.assert_array_equal(np.sign(np.diff(running)), np.sign(x[1:]))
        assert total == path[-1]


def test_a_composite_sees_one_value_of_its_operand(backend):
    """Were the product fused with the subtraction, a value that rounds to 1 could be beyond it."""
    x = np.linspace(1.0, 2.0, 200)
    x = x[x * (1 / x) == 1]
    assert (px.jit(lambda a, b: m.logit(a * b), backend)(x, 1 / x) == np.inf).all()


def test_a_maximum_is_found_again_beside_rows_that_are_put_in_runs(backend):
    """The rows of the maximum could be reordered, and those that meet the argument `z` could not."""
    generator = np.random.default_rng(0)
    x, y, z = generator.normal(size=(3, 400))
    group = generator.integers(5, size=400)

    def loss(a, b, effects, z):
        score = a * x + b
        best = m.sum(m.where(score == m.max(score), z, 0))
        return a * best + m.sum(m.sin(a * x + z)) + m.sum((effects[group] - y) ** 2)

    slopes = px.grad(loss, (0, 1, 2))
    compiled = px.jit(slopes, backend)
    for a, b, *effects in generator.normal(size=(20, 7)):
        arguments = a, b, np.array(effects), z
        np.testing.assert_allclose(np.hstack(compiled(*arguments)), np.hstack(slopes(*arguments)), rtol=1e-10)
