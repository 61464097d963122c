"""What the sweep covers: the rows of the table, and each that has a CDF truncated, censored and flagged."""

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import numpy as np

import pyxmc as px
from tests.distributions.sweep import extremes
from tests.distributions.sweep.truncation import Truncation
from tests.distributions.table import Row, groups


@dataclass(frozen=True, eq=False)
class Subject:
    row: Row
    arguments: Callable  # from a generator to a value and the parameters
    # From a point to the error that the manual allows there beyond rounding, by method and position.
    cancellation: Callable = lambda point: lambda method, position: 0

    def __str__(self):
        return str(self.row)

    def roundings(self, point):
        """How many times the usual effect of rounding the manual allows."""
        if "Weibull" not in str(self):
            return 1
        return 1 + abs(np.log(point.arguments[self.row.arguments.index("beta")]))

    def generator(self, number):
        """One for each point, so that a longer sweep begins with the points of a shorter."""
        return np.random.default_rng([zlib.crc32(str(self).encode()), number])


def _is_discrete(row):
    return row.make(row.cases[0][0]).support.discrete


def _between_bounds(rng, row):
    """Parameters and three values in order, of which the outer two may be infinite."""
    while True:
        arrays, distribution = extremes.parameters(rng, row)
        values = [extremes.value(rng, distribution) for _ in range(3)]
        # The references hold densities, and mpmath cannot raise e to a power beyond f64.
        if any(x is None for x in values) or distribution.logp(np.array(values)).min() < -1e250:
            continue
        low, x, high = np.sort(values)
        if rng.random() < 0.2:  # a narrow interval
            share = 10 ** rng.uniform(-8, 0)
            low, high = x - share * (x - low), x + share * (high - x)
        if distribution.support.discrete:
            low, high = np.floor(low), np.ceil(high)
        if low < x < high or (distribution.support.discrete and low < high):
            low, high = [(low, high), (low, high), (-np.inf, high), (low, np.inf)][rng.integers(4)]
            return [np.asarray(each) for each in (x, *arrays, low, high)]


def _wrapped(row, wrapper, names, build, fixed, **references):
    return Row(
        wrapper,
        f"{row.names} {names}",
        cases=[],
        **references,
        fixed=f"{row.fixed} {fixed}",
        constant=row.constant,
        build=build,
        label="-".join(filter(None, [row.distribution, row.label])),
        slack=1e-12,
    )


def _bounded(row, wrapper, fixed, **references):
    def build(low, high, **parameters):
        return wrapper.dist(row.make(parameters.values()), low, high)

    return _wrapped(row, wrapper.__name__, "low high", build, fixed, **references)


def _log_tail(wanted, other):
    return mp.log(wanted) if wanted < other else mp.log1p(-other)


def _truncated(row):
    law = Truncation(row, int(_is_discrete(row)))
    wrapped = _bounded(row, px.Truncated, "low high" * ("x" in row.fixed), logp=law.logp, tails=law.tails)
    arguments = functools.partial(_between_bounds, row=row)
    if row.distribution == "Normal":  # it has formulas that do not cancel
        return Subject(wrapped, arguments)
    return Subject(wrapped, arguments, law.cancellation)


def _censored(row):
    step = int(_is_discrete(row))

    def logp(x, *parameters):
        *own, low, high = parameters
        if low < x < high:
            return row.logp(x, *own)
        return _log_tail(*(row.tails(low, *own) if x == low else row.tails(high - step, *own)[::-1]))

    def arguments(rng):
        x, *rest = _between_bounds(rng, row)
        return [np.asarray(rng.choice([each for each in (x, *rest[-2:]) if np.isfinite(each)])), *rest]

    return Subject(_bounded(row, px.Censored, "x low high", logp=logp), arguments)


def _flagged(row):
    def logp(x, *parameters):
        *own, flag = parameters
        return _log_tail(*row.tails(x, *own)[:: -int(flag)]) if flag else row.logp(x, *own)

    def build(flag, **parameters):
        return px.Censored.dist(row.make(parameters.values()), censored=flag)

    def arguments(rng):
        return [*extremes.arguments(rng, row), np.asarray(rng.integers(-1, 2), float)]

    return Subject(
        _wrapped(row, "Censored", "flag", build, "x flag" if "x" in row.fixed else "flag", logp=logp),
        arguments,
    )


@functools.cache
def subjects():
    rows = [
        row
        for name, group in groups().items()
        if not name.startswith(("truncat", "censoring"))
        for row in group
        if row.cases and row.names and row.distribution != "CustomDist"
    ]
    with_tails = [row for row in rows if row.tails]
    return [
        *(Subject(row, functools.partial(extremes.arguments, row=row)) for row in rows),
        *map(_truncated, with_tails),
        *map(_censored, with_tails),
        *map(_flagged, with_tails),
    ]
