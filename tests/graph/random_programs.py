"""Seeded random array programs that run alike on NumPy arrays and on Tensors.

On arrays they use only NumPy, SciPy and Python loops, so they are a reference that shares no code with pyxmc.
"""

import copy
import math

import numpy as np
import scipy.special

import pyxmc as px

# On both sides of vector widths and of the limits of unrolling.
LENGTHS = [0, 1, 2, 3, 7, 9, 33, 70, 300]
FREQUENCIES = np.array([0.3, 2, 3, 4, 3, 3, 2, 1.5, 1.5])
LARGEST = 2500


class Program:
    """Draws its choices as it goes, from shapes alone, so that every run makes the same ones."""

    def __init__(self, seed, symbolic):
        self.rng, self.symbolic, self.depth = np.random.default_rng(seed), symbolic, 0

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def length(self, beside=1):
        while (length := int(self.rng.choice(LENGTHS, p=FREQUENCIES / FREQUENCIES.sum()))) > 1:
            if length * beside <= LARGEST:
                break
        return length

    def shape(self):
        shape = ()
        for _ in range(self.choose([0, 1, 1, 2, 2, 3])):
            shape += (self.length(math.prod(shape)),)
        return shape

    def axis(self, x):
        return int(self.rng.integers(x.ndim))

    def partner(self, pool, shape):
        """An earlier value or new data, in the given shape."""
        source = self.choose(pool)
        if source.shape == shape:
            return source
        if source.size == 0 or self.rng.random() < 0.3:
            return self.rng.normal(size=shape)
        if source.size >= math.prod(shape):
            return source.ravel()[: math.prod(shape)].reshape(shape)
        return source.ravel()[self.rng.integers(source.size, size=shape)]

    def steps_for(self, x):
        return STEPS if x.ndim else [unary, binary, widen]

    def inner(self, seed):
        """The program of a function that this one traces."""
        program = copy.copy(self)
        program.rng, program.depth = np.random.default_rng(seed), self.depth + 1
        return program

    def run(self, pool, steps):
        pool = list(pool)
        for _ in range(steps):
            x = pool[-1] if self.rng.random() < 0.6 else self.choose(pool)
            step = self.choose(self.steps_for(x))
            result = step(self, x, pool)
            pool.append(px.math.as_tensor(result) if self.symbolic else np.asarray(result))
        return pool


def unary(p, x, pool):
    return p.choose([np.sin, np.tanh, np.negative, lambda x: np.exp(-x * x), lambda x: np.log1p(x * x)])(x)


def binary(p, x, pool):
    shape = tuple(p.choose([n, n, 1]) for n in x.shape)[p.rng.integers(x.ndim + 1) :]
    y, mask = p.partner(pool, shape), p.rng.random(shape) < 0.5
    options = [np.add, np.subtract, lambda x, y: x * np.cos(y), lambda x, y: x / (1 + y * y)]
    options += [
        lambda x, y: np.where(mask, x, y),
        lambda x, y: np.where(x > y, (x - y) ** 4 / (1 + (x - y) ** 4), 0),
    ]
    return p.choose(options)(x, y)


def widen(p, x, pool):
    if x.ndim == 4:
        return x
    axis = int(p.rng.integers(x.ndim + 1))
    return np.broadcast_to(
        np.expand_dims(x, axis), (*x.shape[:axis], p.length(x.size or 300), *x.shape[axis:])
    )


def reduction(p, x, pool):
    axes, keepdims = tuple({p.axis(x), p.axis(x)}), bool(p.rng.integers(2))
    count = math.prod(x.shape[axis] for axis in axes)
    if x.size == 0 or p.rng.random() < 0.7:
        return np.sum(x, axes, keepdims=keepdims) / math.sqrt(count or 1)
    return (px.math if p.symbolic else scipy.special).logsumexp(x, axes, keepdims=keepdims)


def rearrangement(p, x, pool):
    moved = np.transpose(x, p.rng.permutation(x.ndim).tolist())
    return moved.reshape(p.choose([moved.shape, moved.shape, x.shape, (x.size,)]))


def slicing(p, x, pool):
    options = [slice(None), slice(1, None), slice(None, -1), slice(None, None, -1), slice(1, None, 2)]
    return x[tuple(p.choose([*options, slice(-2, None, -3), *[n // 2] * (n > 0)]) for n in x.shape)]


def gather(p, x, pool):
    if x.shape[axis := p.axis(x)] == 0:
        return x
    return np.take(x, p.rng.integers(x.shape[axis], size=p.length(x.size // x.shape[axis])), axis)


def scatter(p, x, pool):
    base = p.partner(pool, (max(p.length(math.prod(x.shape[1:])), 1), *x.shape[1:]))
    index, updates = p.rng.integers(len(base), size=len(x)), x / math.sqrt(1 + len(x) / len(base))
    if p.symbolic:
        return px.math.scatter_add(base, index, updates)
    np.add.at(base := base.copy(), index, updates)
    return base


def concatenation(p, x, pool):
    axis = p.axis(x)
    others = math.prod(x.shape[:axis] + x.shape[axis + 1 :])
    other = p.partner(pool, (*x.shape[:axis], p.length(others), *x.shape[axis + 1 :]))
    return np.concatenate(p.choose([[x, other], [other, x], [other, x, other]]), axis)


def contraction(p, x, pool):
    batch = p.choose([(), x.shape[:-2]])
    columns = p.length(max(math.prod(x.shape[:-1]), math.prod(batch) * x.shape[-1]))
    return (
        x
        @ p.partner(pool, p.choose([x.shape[-1:], (*batch, x.shape[-1], columns)]))
        / math.sqrt(x.shape[-1] or 1)
    )


def running_sum(p, x, pool):
    axis = p.axis(x)
    return np.cumsum(x, axis) / math.sqrt(x.shape[axis] or 1)


def linear_algebra(p, x, pool):
    if x.ndim < 2 or x.size == 0 or x.shape[-2] > 70 or x.size // x.shape[-1] * x.shape[-2] > 2 * LARGEST:
        return x
    bounded = np.tanh(x)
    matrix = bounded @ bounded.mT / x.shape[-1] + np.eye(x.shape[-2])
    return np.linalg.cholesky(matrix) if p.rng.integers(2) else np.linalg.solve(matrix, x)


def scan(p, x, pool):
    if p.depth == 2 or len(x) == 0 or len(x) > (300, 9)[p.depth]:
        return x
    shape = p.choose([(), x.shape[1:], (p.length(len(x) * 8),)])
    initial, captured = p.partner(pool, shape), p.partner(pool, p.choose([(), (3,), shape]))
    seed, reverse, keeps_carry = p.rng.integers(2**32), bool(p.rng.integers(2)), p.rng.random() < 0.3

    def step(carry, row):
        body = p.inner(seed)
        values = body.run([captured, row, carry], 3)
        stepped = 0.5 * np.sin(carry + 0.3 * np.tanh(body.partner(values[-2:], shape))) + np.cos(
            np.sum(row) / 10
        )
        return stepped, stepped if values[-1].size * len(x) > LARGEST else values[-1]

    if p.symbolic:
        carry, ys = px.scan(step, initial, px.math.as_tensor(x), reverse=reverse)
        return carry if keeps_carry else ys
    carry, ys = initial, [None] * len(x)
    for t in range(len(x))[:: -1 if reverse else 1]:
        carry, ys[t] = step(np.asarray(carry), np.asarray(x[t]))
    return carry if keeps_carry else np.stack(ys)


STEPS = [unary, binary, binary, widen, reduction, reduction, rearrangement, slicing, gather, scatter]
STEPS += [concatenation, contraction, contraction, running_sum, linear_algebra, scan]


def random_problem(seed, steps=10, kind=Program):
    """Arguments, and a function of them that returns a scalar and an array."""
    shapes = Program([seed, 0], False)
    arguments = [shapes.rng.normal(size=shapes.shape()) for _ in range(3)]

    def function(*values):
        program = kind([seed, 1], px.math.is_symbolic(values))
        pool = program.run(values, steps)
        counted = [pool[-1], *(program.choose(pool) for _ in range(3))]
        return sum(np.sum(np.sin(x) * program.rng.normal(size=x.shape)) for x in counted), pool[-1]

    return function, arguments
