"""Judging a backend's outputs at random points, given how well the problem is conditioned there."""

import functools

import numpy as np

from tests.distributions import checks

_MORE_DIGITS = 300


@functools.cache
def point(subject, number):
    return subject.row.point(subject.arguments(subject.generator(number)), subject.row.methods)


@functools.cache
def _cancellation(subject, point):
    return subject.cancellation(point)


@functools.cache
def _with_more_digits(row, point, position=None, index=None):
    """The point, or its neighbour at which one element of one argument is four roundings smaller."""
    arguments = [array.copy() for array in point.arguments]
    if position is not None:
        arguments[position][index] *= 1 - 4 * checks.EPSILON
    return row.point(arguments, row.methods, _MORE_DIGITS)


def _looks(subject, point):
    """References, and the further error to allow. Each is slower than the last, and allows no less."""
    yield point, lambda method, position: 0
    yield point, _cancellation(subject, point)
    exact, neighbours = _with_more_digits(subject.row, point), []  # a reference can cancel too

    def more(method, position):
        moves = (
            abs(other.answers[method][position] - exact.answers[method][position]) for other in neighbours
        )
        rounding = sum(np.where(np.isfinite(move), move, 0) for move in moves)
        return subject.roundings(point) * rounding + _cancellation(subject, exact)(method, position)

    yield exact, more
    for position in subject.row.differentiated:
        for index in np.ndindex(point.arguments[position].shape):
            neighbours.append(_with_more_digits(subject.row, point, position, index))
            yield exact, more


def faults(subject, point, outputs):
    """How the outputs at a point miss the references, under the closest look that they need."""
    for reference, more in _looks(subject, point):
        if not (found := list(checks.faults(subject.row, reference, outputs, more))):
            break
    return found
