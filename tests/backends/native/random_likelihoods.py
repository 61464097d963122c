"""Seeded random functions of many rows, made of what the lowering treats specially.

One seed fixes the shapes and the operations, and another the data, so that the same code can meet new data.
"""

import numpy as np

import pyxmc as px
from pyxmc import math as m

# Beside the widths of vectors, and where loops get a tail, products a logarithm, rows runs, and loops blocks.
ROWS = [0, 1, 2, 3, 5, 7, 8, 9, 15, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 1023, 1025]
ROWS += [2000, 2001, 2049, 4000, 4001, 4096, 5119, 8000, 8001, 9217, 65_535, 65_537, 66_561]
COLUMNS = [1, 2, 3, 4, 5, 9, 17, 65]
GROUPS = [1, 2, 3, 9, 70, 600]
SPECIAL = [0.0, np.inf, -np.inf, np.nan]
_LONGEST_SCAN = 2049  # the interpreter takes one step at a time
_MOST_ELEMENTS = 400_000

_CALLS = [px.custom_call(f, (), jvp=lambda x, dx, f=f: (f(x[0]), dx[0])) for f in (np.negative, np.abs)]


class Likelihood:
    """Its arguments are a scalar, and vectors with an element for each column, each group and each row."""

    def __init__(self, seed, data_seed=0):
        self.seeds = ([seed, 0], [seed, 1, data_seed])
        shapes = np.random.default_rng([seed, 2])
        self.rows, self.groups = int(shapes.choice(ROWS)), int(shapes.choice(GROUPS))
        self.columns = int(shapes.choice([n for n in COLUMNS if n * self.rows <= _MOST_ELEMENTS]))

    def arguments(self, generator, special=None):
        """With a `special` value in one place, often the first or the last."""
        arguments = [generator.normal(size=n) for n in ((), self.columns, self.groups, self.rows)]
        if special is not None and (x := arguments[generator.integers(4)]).size:
            x.flat[generator.choice([0, x.size - 1, generator.integers(x.size)])] = special
        return arguments

    def choose(self, options):
        return options[self.choices.integers(len(options))]

    def __call__(self, scalar, by_column, by_group, by_row):
        self.choices, self.data = map(np.random.default_rng, self.seeds)
        self.scalar, self.by_column, self.by_group = scalar, by_column, by_group
        weights = self.data.dirichlet(np.full(self.groups, self.choose([0.3, 5.0])))
        self.group = self.data.choice(self.groups, self.rows, p=weights)
        self.design = self.data.normal(size=(self.rows, self.columns)) / np.sqrt(self.columns)
        self.pool = [self.design @ by_column, by_group[self.group], scalar * self.column()]
        self.pool += [by_row] * self.choose([0, 0, 1])
        for _ in range(self.choose([1, 2, 4, 6])):
            self.pool.append(
                self.choose(STEPS if self.rows else [unary, binary])(self, self.any(), self.any())
            )
        totals = [self.choose(TOTALS if self.rows else TOTALS[:4])(self, x) for x in self.pool[-2:]]
        return sum(totals), self.choose([*totals, self.pool[-1]])

    def any(self):
        return self.choose([self.pool[-1], self.choose(self.pool)])

    def column(self):
        return self.data.normal(size=self.rows)


def unary(p, x, y):
    return p.choose([m.tanh, m.softplus, m.expit, m.abs, m.sin, lambda x: m.log1p(x * x)])(x)


def binary(p, x, y):
    options = [lambda: x + y, lambda: x * m.tanh(y), lambda: p.scalar * x - y, lambda: x / (1 + y * y)]
    return p.choose([*options, lambda: m.maximum(x, p.column()), lambda: m.logaddexp(x, y)])()


def branch(p, x, y):
    """The side that is not taken is often NaN."""
    return p.choose([lambda: m.where(x > 0.1, m.log(x), y), lambda: m.where(p.column() > 0, x, 0.0)])()


def through_groups(p, x, y):
    sums = m.scatter_add(p.by_group, p.group, x) / np.sqrt(p.rows)
    return y + m.tanh(sums)[p.choose([p.group, p.data.integers(p.groups, size=p.rows)])]


def by_computed_index(p, x, y):
    """It is not known to be in range, and is not if `y` is NaN."""
    return x + p.by_group[m.floor(m.expit(y + 0.01) * (p.groups - 0.5))]


def shifted(p, x, y):
    return y + p.choose([lambda: x[::-1], lambda: m.concatenate([x[-1:], x[:-1]]), lambda: x[-1]])()


def normalised(p, x, y):
    return y + p.choose([m.softmax, lambda x: x - m.max(x), lambda x: x - m.mean(x)])(x)


def across_columns(p, x, y):
    matrix = x[:, None] * p.design + p.by_column
    return y + p.choose([m.logsumexp, m.max, m.min, lambda x, axis: m.mean(m.tanh(x), axis)])(matrix, 1)


def recurrence(p, x, y):
    if p.rows > _LONGEST_SCAN:
        return x + m.cumsum(y) / p.rows
    slope = 0.9 * m.tanh(p.scalar)
    step = p.choose([lambda c, x: slope * c + x, lambda c, x: x - 0.3 * (c - x), lambda c, x: m.tanh(c) * x])
    last, path = px.scan(lambda c, x: (step(c, x), c), p.by_column[0], x, reverse=p.choose([False, True]))
    return path + last * m.tanh(y)


def through_python(p, x, y):
    return p.choose(_CALLS)(x[0]) + p.choose(_CALLS)(y[-1]) + x


STEPS = [unary, binary, binary, branch, through_groups, by_computed_index, shifted, normalised]
STEPS += [across_columns, recurrence, recurrence, through_python]
TOTALS = [
    lambda p, x: m.sum(m.softplus(x)),
    lambda p, x: m.sum(m.logaddexp(x, p.scalar)),
    lambda p, x: m.sum((x - p.column()) ** 2 * m.exp(p.scalar)),
    lambda p, x: m.sum(m.tanh(x @ p.design / (1 + p.rows))),
    lambda p, x: m.max(x + p.column()),
    lambda p, x: m.logsumexp(x),
]
