"""Judging a backend's outputs at random points, given how well the problem is conditioned there."""

import functools

import numpy as np

from tests.distributions import checks

_MORE_DIGITS = 300


@functools.cache
def point(subject, number):
    return subject.row.point(subject.arguments(subject.generator(number)), subject.row.methods)


def _neighbours(row, arguments):
    """The points at which one element of one argument is four roundings smaller."""
    for position in row.differentiated:
        for index in np.ndindex(arguments[position].shape):
            moved = [array.copy() for array in arguments]
            moved[position][index] *= 1 - 4 * checks.EPSILON
            yield row.point(moved, row.methods, _MORE_DIGITS)


@functools.cache
def _closer_look(subject, point):
    """The point with more digits, since a reference can cancel too, and the further error to allow."""
    exact = subject.row.point(point.arguments, subject.row.methods, _MORE_DIGITS)
    neighbours, cancellation = list(_neighbours(subject.row, point.arguments)), subject.cancellation(exact)

    def more(method, position):
        moves = (
            abs(other.answers[method][position] - exact.answers[method][position]) for other in neighbours
        )
        rounding = sum(np.where(np.isfinite(move), move, 0) for move in moves)
        return subject.roundings(point) * rounding + cancellation(method, position)

    return exact, more


def faults(subject, point, outputs):
    """How the outputs at a point miss the references. Only those that seem to get the slow, closer look."""
    if not any(checks.faults(subject.row, point, outputs)):
        return []
    exact, more = _closer_look(subject, point)
    return list(checks.faults(subject.row, exact, outputs, more))
