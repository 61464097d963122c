"""Finite differences, against which the derivatives of many modules are checked."""

import numpy as np
from numpy.testing import assert_allclose

import pyxmc as px


def central_difference(function, arguments, directions, step=1e-4):
    """The derivative along the directions, to fourth order in the step."""

    def at(multiple):
        return np.asarray(
            function(*(x + multiple * step * d for x, d in zip(arguments, directions, strict=True))), float
        )

    return (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step)


def check_derivatives(function, *arguments, reference=None, tolerance=1e-7):
    """Forward mode matches finite differences in a random direction, and reverse mode is its transpose."""
    rng = np.random.default_rng(0)
    arguments = [np.asarray(x, float) for x in arguments]
    directions = [rng.normal(size=x.shape) for x in arguments]
    value, tangent = px.jvp(function, arguments, directions)
    expected = central_difference(reference or function, arguments, directions)
    assert np.isfinite(expected).all()
    assert_allclose(tangent, expected, rtol=tolerance, atol=tolerance * (1 + np.abs(value).max(initial=0)))
    weights = rng.normal(size=np.shape(value))
    pulled = px.vjp(function, *arguments)[1](weights)
    along = sum(np.sum(g * d) for g, d in zip(pulled, directions, strict=True))
    assert_allclose(along, np.sum(weights * tangent), rtol=1e-10, atol=1e-10)
