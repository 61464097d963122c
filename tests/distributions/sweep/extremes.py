"""Random arguments for a row of the table, from the constraints that its distribution declares.

About half of the numbers are ordinary, and the rest have any size from 1e-10 to 1e15. A value is a draw, or a
draw stretched into a tail, or beside an end of the support, or anywhere up to 1e100.
"""

import functools
import warnings

import numpy as np

import pyxmc as px
from pyxmc import graph
from pyxmc.distributions import constraints
from pyxmc.distributions.constraints import matrices, vectors


def size(rng):
    if rng.random() < 0.1:  # where a series ends early, or a power vanishes
        return float(rng.choice([0.5, 1, 2, 3]))
    return 10 ** (rng.uniform(-1.5, 3.5) if rng.random() < 0.45 else rng.uniform(-10, 15))


def sign(rng):
    return rng.choice([-1.0, 1.0])


def _each(make, shape):
    return np.reshape([make() for _ in np.ndindex(shape)], shape)


@functools.singledispatch
def member(constraint, rng, shape):
    """An array of some shape that meets a constraint."""
    raise NotImplementedError(f"The sweep cannot make {constraint}.")


@member.register
def _(constraint: constraints.Interval, rng, shape):
    lower, upper = graph.evaluate([constraint.lower, constraint.upper])
    if np.isfinite(upper):
        return _each(lambda: lower + (upper - lower) / (1 + size(rng) ** sign(rng)), shape)
    values = _each(lambda: lower + size(rng) if np.isfinite(lower) else sign(rng) * size(rng), shape)
    if not np.isfinite(lower):  # a location far from zero leaves few digits for the distance from it
        values = values * (rng.random(shape) < 0.7)
    return np.ceil(values) if constraint.discrete else values


@member.register
def _(constraint: constraints.Array, rng, shape):
    return member(constraint.element, rng, shape)


@member.register
def _(constraint: vectors.Ordered, rng, shape):
    return member(constraints.real, rng, ()) + np.cumsum(member(constraints.positive, rng, shape))


@member.register
def _(constraint: vectors.Simplex, rng, shape):
    weights = member(constraints.positive, rng, shape)
    return weights / weights.sum(-1, keepdims=True)


@member.register
def _(constraint: matrices.LowerCholesky, rng, shape):
    scales = np.sqrt(member(constraints.positive, rng, (shape[-1], 1)))
    return scales * px.LKJCholeskyCorr.dist(shape[-1], 1).draw(seed=rng)


@member.register
def _(constraint: matrices.PositiveDefinite, rng, shape):
    factor = member(constraints.lower_cholesky, rng, shape)
    return factor @ factor.T


def _declared(distribution, name):
    """The constraint of an argument, which may be that of a wrapped distribution."""
    if name in distribution.arguments:
        return distribution.arguments[name]
    parts = (part for _, part, _ in distribution._parts() if isinstance(part, px.Distribution))
    return next(filter(None, (_declared(part, name) for part in parts)), None)


def _parameter(rng, row, example, name, shape):
    if name == "w":  # the rows leave out the last weight, and the rest must not be lost in rounding
        return 0.9 * member(constraints.simplex, rng, (int(np.prod(shape)) + 1,))[:-1].reshape(shape)
    if name == "log_mu":
        return np.log(size(rng)) if rng.random() < 0.8 else rng.uniform(-800, 700)
    if name in row.constant.split():  # the length of a sum
        return rng.integers(40)
    return member(_declared(example, name) or constraints.positive, rng, shape)


def parameters(rng, row):
    """Parameters that the row's distribution accepts, and that distribution."""
    usual = [np.asarray(value, float) for value in row.cases[0][0]]
    example = row.make(usual)
    while True:
        arrays = [
            np.asarray(_parameter(rng, row, example, name, value.shape), float)
            for name, value in zip(row.names.split(), usual, strict=True)
        ]
        try:
            distribution = row.make(arrays)
        except px.ModelError:
            continue
        return arrays, distribution.with_shape(np.shape(row.cases[0][1][0]))


def quiet_draws(distribution, count, rng):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* drew counts as large as", px.PyxmcWarning)
        return distribution.draw(count, seed=rng)


def _scalar(rng, support, first, second):
    lower, upper = graph.evaluate([support.lower, support.upper])
    kind, far = rng.integers(5), 10 ** rng.uniform(-100, 100)
    if kind < 2:
        return first + kind * (second - first) * 10 ** rng.uniform(0, 3)
    if kind == 2:
        return first * size(rng) ** sign(rng)
    distance = far if kind == 3 else size(rng)
    return rng.choice([np.nan_to_num(lower, neginf=0) + distance, np.nan_to_num(upper, posinf=0) - distance])


def value(rng, distribution):
    """A value strictly inside the support, or None if a few tries find none."""
    support = distribution.support
    for _ in range(30):
        first, second = quiet_draws(distribution, 2, rng).astype(float)
        with np.errstate(all="ignore"):
            if isinstance(support, constraints.Interval):
                x = _scalar(rng, support, first, second)
            else:
                x = first + rng.integers(2) * (second - first) * 10 ** rng.uniform(-3, 6)
        if support.discrete:
            x = np.rint(x) + 0.0
            usable = np.all(abs(x) < 2**53)
        else:
            usable = np.all((x == 0) | ((abs(x) > 1e-100) & (abs(x) < 1e100)))
            if isinstance(support, constraints.Interval):
                usable &= x not in graph.evaluate([support.lower, support.upper])
            elif isinstance(support, vectors.Simplex):
                usable &= x.all()
            elif isinstance(support, matrices.Correlation):  # whose determinant is not all rounding
                usable &= np.linalg.det(x) > 1e-12
        if usable and support.contains(x):
            return np.asarray(x, float)
    return None


def arguments(rng, row):
    """A value, then the parameters."""
    while True:
        arrays, distribution = parameters(rng, row)
        if (x := value(rng, distribution)) is not None:
            return [x, *arrays]
