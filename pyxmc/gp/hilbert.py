"""Gaussian processes approximated by sine waves in a box round the inputs, at a cost linear in the points."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import Normal
from pyxmc.distributions.arguments import first_failure, shown
from pyxmc.distributions.registration import Dims
from pyxmc.errors import DataError, ModelError
from pyxmc.gp.exact import for_each_point, require_kernel
from pyxmc.gp.kernels import Kernel, as_points
from pyxmc.math.tensor import Tensor, Value
from pyxmc.modelling import Deterministic, frozen
from pyxmc.modelling.blame import blame


@dataclass(frozen=True, eq=False)
class _Basis:
    """The eigenfunctions of the Laplacian that vanish on a box, `counts` of them along each dimension."""

    center: np.ndarray
    half_width: np.ndarray
    counts: np.ndarray

    @property
    def frequencies(self) -> np.ndarray:
        orders = np.indices(tuple(self.counts)).reshape(len(self.counts), -1).T + 1
        return np.pi * orders / (2 * self.half_width)

    def at(self, points: np.ndarray) -> np.ndarray:
        offsets = points - self.center
        if not (inside := (np.abs(offsets) < self.half_width).all(axis=1)).all():
            (row,) = first_failure(inside)
            raise DataError(
                f"The input {shown(points[row])} in row {row} is not inside the basis's box, from "
                f"{shown(self.center - self.half_width)} to {shown(self.center + self.half_width)}. "
                "Fit with a larger c or L."
            )
        values = np.ones((len(points), self.counts.prod()))
        for offset, half, frequency in zip(offsets.T, self.half_width, self.frequencies.T, strict=True):
            values *= np.sin(np.outer(offset + half, frequency)) / np.sqrt(half)
        return values


def _for_each_dimension(name: str, value: Any, dimensions: int, above: float) -> np.ndarray:
    array = graph.as_array(value)
    if array.shape not in ((), (dimensions,)) or not (np.isfinite(array) & (array > above)).all():
        raise ModelError(
            f"HSGP's {name} must be above {above}, with one value for all {dimensions} input dimensions or "
            f"one for each, but it is {value!r}."
        )
    return np.broadcast_to(array, dimensions)


def HSGP(
    name: str,
    kernel: Kernel,
    x: Value,
    m: Any,
    c: Any = None,
    *,
    L: Any = None,
    mean: Value = 0.0,
    dims: Dims = None,
) -> Tensor:
    """A Hilbert-space Gaussian process at `x`, as a Deterministic of standard normals `{name}_whitened`.

    The box is frozen as `{name}_center` and `{name}_boundary`, so it stays put at new inputs.

    Parameters
    ----------
    kernel
        `ExpQuad` or a Matern kernel, or a sum or multiple of such.
    m
        The number of basis functions along each input dimension. Short lengthscales need more.
    c, L
        The half-width of the box, as a multiple of that of the inputs (1.5 by default) or else in their
        units. Long lengthscales need a wider box.
    mean
        A scalar, a value for each point, or a function of `x`.

    Examples
    --------
    >>> with px.Model():
    ...     f = px.gp.HSGP("f", px.gp.ExpQuad(px.Gamma("lengthscale", 4, 2)), np.arange(100.0), m=30, c=1.5)
    >>> f.shape
    (100,)
    """
    with blame(name):
        require_kernel(kernel)
        if not (node := as_points(x).node).constant or node.size == 0:
            raise ModelError("HSGP needs at least one input, as plain data. For variables, use px.gp.Latent.")
        if c is not None and L is not None:
            raise ModelError("HSGP takes c or L, not both.")
        (points,) = graph.evaluate([node])
        low, high, dimensions = points.min(axis=0), points.max(axis=0), points.shape[1]
        if ((counts := _for_each_dimension("m", m, dimensions, 0)) % 1).any():
            raise ModelError(f"HSGP's m must be whole, not {m!r}.")
        if L is None:
            half_width = _for_each_dimension("c", 1.5 if c is None else c, dimensions, 1) * (high - low) / 2
        else:
            half_width = _for_each_dimension("L", L, dimensions, 0)
    center, half_width = frozen(f"{name}_center", (low + high) / 2), frozen(f"{name}_boundary", half_width)
    with blame(name):
        if not half_width.all():
            raise DataError(
                f"Column {np.argmin(half_width)} of its inputs does not vary. Drop it, or give L."
            )
        if center.shape != (dimensions,):
            raise DataError(f"Its inputs have {dimensions} dimensions, but it was fitted to {center.size}.")
        basis = _Basis(center, half_width, counts.astype(int))
        waves, centre = basis.at(points), for_each_point("mean", mean, x)
        # Through the logarithm, since a density that underflows to 0 has a root with no slope.
        scales = math.exp(0.5 * kernel.log_spectral_density(basis.frequencies))
    whitened = Normal(f"{name}_whitened", shape=waves.shape[1])
    return Deterministic(name, centre + waves @ (scales * whitened), dims)
