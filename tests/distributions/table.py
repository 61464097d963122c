"""The row type of the suite that holds every distribution to mpmath. `checks.py` has what is done with a row.

A file `rows_*.py` in this folder defines `GROUPS`, a dict from a name to a list of rows, and `test_table.py`
finds it. The rows of a group are compiled as one function.
"""

import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp
import numpy as np

import pyxmc as px

DIGITS = 90


@dataclass(frozen=True, eq=False)
class Row:
    """One parametrisation of one distribution.

    References take `(x, *parameters)` as mpmath numbers, or object arrays of them. A parameter may be an
    array, of the same shape in every case; the cases are stacked along a new first axis.
    """

    distribution: str  # its name in `px`
    names: str  # the parameters' keywords, with spaces between
    logp: Callable
    cases: Sequence  # of (parameters, values): value and gradient are compared with the references
    tails: Callable | None = None  # gives P(X <= x), P(X > x). The smaller must have all its digits.
    density_cases: Sequence = ()  # the same, but of logp alone, for where `tails` is too slow
    edges: Sequence = ()  # of (parameters, x, logp, logcdf, logccdf), with no gradient. None skips one.
    invalid: Sequence = ()  # parameters that have no distribution
    draws: Sequence = ()  # parameters at which draws are compared with the distribution
    fixed: str = ""  # the names that have no gradient. "x" is the value.
    constant: str = ""  # the names that must be data, not run-time inputs
    build: Callable | None = None  # from keywords to the distribution, if not `px.<distribution>.dist`
    label: str = ""  # tells apart rows with the same distribution and names
    tolerance: float = 1e-11  # relative
    slack: float = 2e-14  # absolute, for logp alone: a density crosses 1, where its logarithm has no digits

    def __str__(self):
        return "-".join(filter(None, [self.distribution, self.label, *self.names.split()]))

    def make(self, parameters):
        build = self.build or getattr(px, self.distribution).dist
        return build(**dict(zip(self.names.split(), parameters, strict=True)))

    @property
    def methods(self):
        return ("logp", "logcdf", "logccdf") if self.tails else ("logp",)

    @property
    def arguments(self):
        return ["x", *self.names.split()]

    @property
    def differentiated(self):
        """The positions in `arguments` that have a gradient."""
        fixed = self.fixed.split() + self.constant.split()
        return [position for position, name in enumerate(self.arguments) if name not in fixed]

    @functools.cached_property
    def points(self):
        edges = [
            Point(_arrays(x, *parameters), {m: Answer(v) for m, v in _named(self.methods, values)})
            for parameters, x, *values in self.edges
        ]
        return edges + [
            self.point(_arrays(x, *parameters), methods)
            for cases, methods in ((self.cases, self.methods), (self.density_cases, ("logp",)))
            for parameters, values in cases
            for x in values
        ]

    def point(self, arguments, methods, digits=DIGITS):
        """The references and their gradients at some arrays: the value, then the parameters."""
        with mp.workdps(digits):
            try:
                return self._point(arguments, methods, mp.mpf(10) ** -(digits // 3))
            except (
                ZeroDivisionError,
                TypeError,
            ):  # a difference cancelled to zero, or to a complex logarithm
                if digits > 10 * DIGITS:
                    raise
        return self.point(arguments, methods, 3 * digits)

    def _references(self, arguments, methods):
        arguments = [argument[()] for argument in arguments]
        values = [self.logp(*arguments)]
        if len(methods) > 1:
            lower, upper = self.tails(*arguments)
            values += (
                [mp.log(lower), mp.log1p(-lower)] if lower < upper else [mp.log1p(-upper), mp.log(upper)]
            )
        return np.array(values, dtype=object)

    def _point(self, arguments, methods, nudge):
        exact = [np.vectorize(mp.mpf, otypes=[object])(argument) for argument in arguments]
        values = self._references(exact, methods)
        gradients = {}
        for position in self.differentiated:
            moving = exact[position]
            gradient = gradients[position] = np.zeros((len(methods), *moving.shape))
            for index in np.ndindex(moving.shape):
                if mp.isinf(start := moving[index]):
                    continue
                step = -nudge * start or nudge  # inwards, so that a probability stays below 1
                moving[index] = start + step
                moved = self._references(exact, methods)
                moving[index] = start
                gradient[:, *index] = [
                    (new - old) / step if mp.isfinite(old) else 0
                    for new, old in zip(moved, values, strict=True)
                ]
        answers = {
            method: Answer(float(values[k]), {position: g[k] for position, g in gradients.items()})
            for k, method in enumerate(methods)
        }
        return Point(arguments, answers)


@dataclass(frozen=True)
class Answer:
    value: float
    gradient: dict | None = None  # by position among the arguments

    def __getitem__(self, position):
        return self.value if position is None else self.gradient[position]


@dataclass(frozen=True, eq=False)
class Point:
    arguments: list  # the value, then the parameters
    answers: dict  # by method

    def sensitivity(self, method):
        """How far the true value moves when each argument changes by its own size.

        No formula in f64 can be closer than a few roundings of that, which matters only near the peak of a
        very narrow distribution.
        """
        gradient = self.answers[method].gradient or {}
        with np.errstate(invalid="ignore", over="ignore"):  # an infinite bound has no slope
            return sum(np.nansum(abs(slope * self.arguments[k])) for k, slope in gradient.items())


def _arrays(*values):
    return [np.asarray(value, dtype=float) for value in values]


def _named(methods, values):
    return [(method, value) for method, value in zip(methods, values, strict=False) if value is not None]


@functools.cache
def groups():
    found = {}
    for path in sorted(Path(__file__).parent.glob("rows_*.py")):
        for name, rows in importlib.import_module(f"tests.distributions.{path.stem}").GROUPS.items():
            assert name not in found, f"two groups are named {name!r}"
            found[name] = rows
    return found
