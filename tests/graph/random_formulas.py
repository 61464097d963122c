"""Seeded random programs over px.math and the distributions, whose values are used several times.

They run on Tensors only, so the interpreter is their reference. Whatever jumps is given a `generic` operand,
which ties only with itself. So no rounding that a backend is allowed can change a result by much.
"""

import numpy as np

import pyxmc as px
from pyxmc import graph
from pyxmc import math as m
from tests.graph import random_densities, random_programs
from tests.graph.random_programs import LARGEST, Program, random_problem


class Formula(Program):
    differentiated = False  # inside a derivative, where a step needs two of its own

    def steps_for(self, x):
        if x.size == 0:
            return super().steps_for(x)
        steps = [*ANY_SHAPE, *([] if self.differentiated else ONE_DERIVATIVE)]
        if x.ndim == 0:
            return [*steps, *[random_programs.widen] * 6]
        return [*steps, *WITH_AXES, *WITH_AXES, *random_programs.STEPS]

    def generic(self, x):
        """It ends in a product, a sum or both, which a compiler may fuse."""
        u, v = self.rng.normal(size=(2, *x.shape))
        forms = [lambda: (x + u) * v, lambda: x * u + v, lambda: v - x * u, lambda: x * u + m.cos(x) * v]
        return self.choose([*forms, lambda: -((x + u) * v), lambda: 0.3 * m.square(x + u)])()

    def real(self, pool, shape):
        shape = self.choose([shape, shape, shape[1:], ()])
        return 2 * m.tanh(self.generic(m.as_tensor(self.partner(pool, shape))))

    def positive(self, pool, shape):
        return m.exp(self.real(pool, shape)) * self.choose([0.5, 1, 4]) + 0.2

    def fraction(self, pool, shape):
        return m.expit(self.real(pool, shape))

    def whole(self, pool, shape, count):
        """Computed numbers from 0 to below `count`."""
        return m.floor(m.mod(3 * self.generic(m.as_tensor(self.partner(pool, shape))), 1.0) * count)


def named(names):
    return [getattr(m, name) for name in names.split()]


OF_REAL = named("abs arctan arcsinh cos cosh erf erfc erfcx exp exp2 expit expm1 i0 i0e i1 i1e log_expit")
OF_REAL += named("log_i0 log_ndtr ndtr rad2deg sin sinh softplus square tanh ceil floor rint sign trunc")
OF_POSITIVE = named("cbrt digamma gammaln log log10 log1p log1pmx log2 reciprocal sqrt stirling_error")
OF_POSITIVE += [lambda x: m.arccosh(1 + x), lambda x: m.log1mexp(-x), lambda x: m.polygamma(1, x)]
OF_FRACTION = named("arccos arcsin arctanh erfinv gamma logit ndtri tan")
OF_TWO_REALS = named("copysign logaddexp maximum minimum multiply less greater_equal")
OF_TWO_REALS += [
    lambda x, y: m.clip(x, y, y + 1),
    lambda x, y: m.logdiffexp(x + 5, y),
    lambda x, y: m.round(x, 1),
]
OF_POSITIVE_AND_REAL = [*named("arctan2 hypot power"), lambda a, x: m.mod(x, a), lambda a, x: x // a]
OF_POSITIVE_AND_REAL += [lambda a, x: m.xlogy(x, a), lambda a, x: m.xlog1py(x, a)]


def function_of_one(p, x, pool):
    domain, functions = p.choose(
        [(p.real, OF_REAL)] * 2 + [(p.positive, OF_POSITIVE), (p.fraction, OF_FRACTION)]
    )
    return m.arcsinh(p.choose(functions)(domain([x], x.shape)) + x)


def function_of_two(p, x, pool):
    domain, functions = p.choose([(p.real, OF_TWO_REALS), (p.positive, OF_POSITIVE_AND_REAL)])
    return m.arcsinh(p.choose(functions)(domain(pool, x.shape), p.generic(m.tanh(x))))


def gamma_family(p, x, pool):
    a, b = p.positive([x], x.shape), p.positive(pool, x.shape)
    if p.rng.random() < 0.3:
        return m.arcsinh(p.choose(named("betainc log_betainc log_betaincc"))(a, b, m.expit(m.tanh(x))))
    return m.arcsinh(p.choose(named("betaln log_poch gammainc gammaincc log_gammainc log_gammaincc"))(a, b))


def density(p, x, pool):
    return m.arcsinh(random_densities.of_elements(p, [x, p.choose(pool)], x.shape))


def joint_density(p, x, pool):
    if p.differentiated or not 2 <= x.shape[-1] <= 9:
        return x
    return m.arcsinh(random_densities.of_vectors(p, [x, p.choose(pool)], x.shape))


def ties(p, x, pool):
    """A value meets a copy of itself that came by another way, and must equal it to the last bit."""
    s, axis = p.generic(x), p.axis(x)
    length = x.shape[axis]
    shuffled = p.rng.permutation(length)
    copies = [
        lambda: m.take(s, [length // 2], axis),
        lambda: s[tuple(n // 2 for n in x.shape)],
        lambda: p.choose([m.max, m.min])(s, axis, keepdims=True),
        lambda: m.take_along_axis(s, m.argmax(s, axis, keepdims=True), axis),
        lambda: m.take(m.take(m.maximum(s, 0.1), shuffled, axis), np.argsort(shuffled), axis),
        lambda: m.flip(s, axis),
        lambda: m.roll(m.roll(s, 1, axis), -1, axis),
        lambda: m.where(m.mean(x) + p.rng.normal(size=x.shape) > 0, s, 0.5),
    ]
    copy = p.choose(copies)()
    meetings = [
        lambda: m.where(s == copy, x, -1.0),
        lambda: m.where(s >= copy, m.sin(s), 2.0),
        lambda: m.sign(s - copy) + x,
        lambda: m.sign(copy - s) * m.cos(s),
        lambda: m.maximum(s, copy) + m.abs(s - copy),
    ]
    return m.arcsinh(p.choose(meetings)())


def along_an_axis(p, x, pool):
    s, axis = p.generic(x), p.axis(x)
    functions = named("argmax argmin max min mean var softmax log_softmax logsumexp")
    functions += [m.sort] * 2 * (x.size * x.shape[axis] <= 4 * LARGEST)
    functions += [lambda s, axis, f=f: f(1 + m.tanh(s) / x.shape[axis], axis) for f in (m.prod, m.cumprod)]
    functions += [
        lambda s, axis: m.norm(s, p.choose([1, 2, np.inf]), axis),
        lambda s, axis: m.diff(s, 1, axis),
    ]
    functions += [lambda s, axis: m.any(s > 1, axis) + 0.5 * m.all(s > -1, axis)]
    return m.arcsinh(p.choose(functions)(s, axis))


def curve(p, x, pool):
    heights = m.tanh(p.partner(pool, (p.choose([2, 3, 9]),)))
    knots = m.cumsum(m.exp(p.generic(heights) / 4)) - heights.size / 2
    curves = [lambda: m.interp(p.generic(x), knots, heights), lambda: m.polyval(heights, m.tanh(x) / 2)]
    return p.choose([*curves, lambda: m.convolve(x.ravel()[:300], heights, "same") / 3])()


def update(p, x, pool):
    x, length = m.as_tensor(x), len(x)
    distinct = p.rng.permutation(length)[: p.choose([1, 2, length])]
    keys = [length // 2, slice(1, None, 2), distinct, (..., -1), p.whole(pool, (), length)]
    key = p.choose([*keys, m.mod(distinct + p.whole(pool, (), length), length)])
    values = p.partner(pool, p.choose([(), x[key].shape]))
    repeats = p.whole(pool, (p.choose([2, 9]),), length)
    return p.choose([x.at[key].set, x.at[key].add, lambda _: x.at[repeats].add(m.sin(x[repeats]))])(values)


def computed_gather(p, x, pool):
    axis = p.axis(x)
    if p.rng.integers(2):
        return m.take_along_axis(x, p.whole(pool, x.shape, x.shape[axis]), axis)
    return m.take(x, p.whole(pool, (max(p.length(x.size // x.shape[axis]), 1),), x.shape[axis]), axis)


def reshaping(p, x, pool):
    if x.size > LARGEST // 4 or x.ndim > 3:
        return x
    axis, last = p.axis(x), x.ravel()[-1]
    options = [lambda: m.roll(x, 2, axis), lambda: m.repeat(x, 2, axis), lambda: m.tile(x, 2)]
    options += [lambda: m.pad(x, (1, 0), constant_values=last), lambda: m.insert(x, 1, last, axis)]
    options += [lambda: m.delete(x, 0, axis), lambda: m.stack([x, p.partner(pool, x.shape)], axis)]
    options += [lambda: m.outer(x.ravel()[:9], x.ravel()[-33:]), lambda: m.kron(x.ravel()[:3], x)]
    options += [lambda f=f: f(x) for f in named("tril triu diagonal trace") if x.ndim > 1]
    return p.choose(options)()


def matrix_function(p, x, pool):
    if x.ndim < 2 or x.shape[-2] > 9:
        return x
    matrix = m.einsum("...ik,...jk->...ij", m.tanh(x), m.tanh(x)) / x.shape[-1] + np.eye(x.shape[-2])
    solves = [
        lambda a: m.solve_triangular(a, x, lower=False),
        lambda a: m.cho_solve((m.cholesky(a), True), x),
    ]
    return p.choose([m.inv, m.logdet, *solves])(matrix)


def mapped(p, x, pool):
    if p.depth == 2 or len(x) > 9:
        return x
    seed, captured = p.rng.integers(2**32), m.as_tensor(p.partner(pool, p.choose([(), (3,)])))
    return px.vmap(lambda row: p.inner(seed).run([captured, row], 2)[-1])(m.as_tensor(x))


def derivative(p, x, pool):
    if p.depth:
        return x
    seed, captured = p.rng.integers(2**32), p.choose(pool)

    def total(x):
        body = p.inner(seed)
        body.differentiated = True
        return m.sum(m.sin(body.run([captured, x], 2)[-1])) + m.sum(m.cos(x))

    x = m.as_tensor(x)
    return m.arcsinh(px.grad(total)(x) if p.rng.integers(3) else px.jvp(total, [x], [m.cos(x)])[1])


def _halved(x):
    """Takes as many steps as its numbers need."""
    carry = graph.while_loop(
        lambda c: graph.reduce_max(abs(c[0]), range(x.ndim)) > 0.3,
        lambda c: [c[0] * 0.5, c[1] * 0.7 + c[0]],
        [x.node, x.node],
    )
    return m.Tensor(carry[1])


def while_loop(p, x, pool):
    """A loop has only forward derivatives, so a rule takes the slope of each element from one."""

    def rule(primals, tangents):
        value, slope = px.jvp(_halved, [m.Tensor(primals[0])], [np.ones(x.shape)])
        return [value.node], [tangents[0] * slope.node]

    start = m.as_tensor(p.generic(m.tanh(x))).node
    return m.Tensor(
        graph.with_custom_jvp(lambda a: [_halved(m.Tensor(a[0])).node], rule, [start], "halved")[0]
    )


def ode(p, x, pool):
    if p.depth:
        return x
    start, rate = m.tanh(x.ravel()[:3]), p.fraction(pool, ())
    times = p.positive(pool, ()) * np.array([0.01, 0.02, 0.04]) if p.rng.integers(2) else np.array([0.1, 0.4])

    def slope(y, t, rate):
        return m.sin(y[::-1] + t) - rate * y

    return px.odeint(slope, start, times, (rate,), p.choose([0.0, times[0]]), rtol=1e-9, atol=1e-9)


ANY_SHAPE = [*[function_of_one] * 4, *[function_of_two] * 3, curve, derivative, derivative]
ONE_DERIVATIVE = [gamma_family, *[density] * 5, while_loop, ode]
WITH_AXES = [ties, ties, ties, along_an_axis, along_an_axis, update, computed_gather, reshaping]
WITH_AXES += [matrix_function, joint_density, mapped]


def random_formula(seed):
    """As `random_problem`, but the function must be traced."""
    return random_problem(seed, 6, Formula)


def assert_backend_matches_the_interpreter(seed, backend):
    """Of every five seeds, the first two give plain array programs and the others formulas."""
    problem, tolerance = (random_problem, 1e-11) if seed % 5 < 2 else (random_formula, 1e-10)
    function, arguments = problem(seed)
    differentiated = px.value_and_grad(function, (0, 1, 2), has_aux=True)
    found, expected = px.jit(differentiated, backend)(*arguments), differentiated(*arguments)
    for actual, true in zip(*([*a, *b] for a, b in (found, expected)), strict=True):
        assert np.isfinite(true).all()
        np.testing.assert_allclose(actual, true, rtol=0, atol=tolerance * (1 + np.abs(true).max(initial=0)))
