"""The intrinsic conditional autoregressive distribution, for effects of neighbouring areas."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, is_symbolic


def _checked_adjacency(matrix: Any) -> Any:
    from scipy import sparse

    if is_symbolic(matrix):
        raise ModelError("ICAR's W must be plain data, not a symbolic value.")
    matrix = matrix if sparse.issparse(matrix) else graph.as_array(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise DataError(f"ICAR's W must be a square matrix, but it has shape {matrix.shape}.")
    adjacency = sparse.csr_array(matrix, dtype=float)
    faults = {
        "hold only 0 and 1": (adjacency != 0).astype(float) != adjacency,
        "be symmetric": adjacency != adjacency.T,
        "have zeros on its diagonal": sparse.diags_array(adjacency.diagonal()),
    }
    for rule, broken in faults.items():
        for row, column in zip(*broken.nonzero(), strict=True):
            raise DataError(f"ICAR's W must {rule}, but W[{row}, {column}] is {adjacency[row, column]:g}.")
    return adjacency


class _Map:
    """The pairs of neighbours, and the connected regions that they form."""

    def __init__(self, matrix: Any) -> None:
        from scipy import sparse
        from scipy.sparse.csgraph import connected_components
        from scipy.sparse.linalg import splu

        adjacency = _checked_adjacency(matrix)
        self.first, self.second = sparse.triu(adjacency).nonzero()
        _, self.region = connected_components(adjacency, directed=False)
        _, anchors, self.sizes = np.unique(self.region, return_index=True, return_counts=True)
        # With one area of each region held at zero the Laplacian has an inverse.
        self.free = np.setdiff1d(np.arange(len(self.region)), anchors)
        laplacian = sparse.csr_array(sparse.diags_array(adjacency.sum(axis=1)) - adjacency)
        self.grounded = laplacian[self.free][:, self.free].tocsc()
        pivots = splu(self.grounded).U.diagonal() if self.free.size else np.ones(0)
        # The log determinant of that matrix, and of the change to differences and one sum for each region.
        self.log_root_determinant = 0.5 * np.log(np.abs(pivots)).sum() + np.log(self.sizes).sum()

    def region_sums(self, x: Value) -> Value:
        if len(self.sizes) == 1:
            return math.sum(x, -1, keepdims=True)
        zeros = np.zeros((len(self.sizes), *x.shape[:-1]))
        return math.moveaxis(math.scatter_add(zeros, self.region, math.moveaxis(x, -1, 0)), 0, -1)

    def draw_centred(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draws for a scale of 1 that sum to zero in each region."""
        from scipy.sparse.linalg import splu

        # Noise on each edge, gathered at its ends, has the Laplacian as its covariance.
        noise = rng.standard_normal((len(self.first), count))
        gathered, field = np.zeros((2, len(self.region), count))
        np.add.at(gathered, self.first, noise)
        np.subtract.at(gathered, self.second, noise)
        if self.free.size:
            field[self.free] = splu(self.grounded).solve(gathered[self.free])
        return field.T - (self.region_sums(field.T) / self.sizes)[:, self.region]


class ICAR(Distribution):
    """Effects whose differences between neighbours are penalised, as a normalised density.

    In each connected region of the map the mean is held near zero. An area with no neighbour is
    `Normal(0, sigma)`.

    Parameters
    ----------
    W
        The symmetric adjacency matrix of zeros and ones, dense or sparse.
    sigma
        The scale of the differences.
    zero_sum_stdev
        The standard deviation of a region's mean.

    Examples
    --------
    >>> px.ICAR.dist([[0, 1, 0], [1, 0, 1], [0, 1, 0]], sigma=2).draw(5, seed=1).shape
    (5, 3)
    """

    arguments = {"sigma": constraints.positive, "zero_sum_stdev": constraints.positive}
    support = constraints.array(constraints.real)
    sigma: Value
    zero_sum_stdev: Value

    def _parameters(self, W: Any, sigma: Value = 1, zero_sum_stdev: Value = 0.001) -> Mapping[str, Value]:
        self._map = _Map(W)
        return {"sigma": sigma, "zero_sum_stdev": zero_sum_stdev}

    def _event_shape(self) -> Shape:
        return self._map.region.shape

    def _scales_of_sums(self) -> Value:
        sizes = self._map.sizes
        return math.where(sizes > 1, self.zero_sum_stdev[..., None] * sizes, self.sigma[..., None])

    def _logp(self, x: Tensor) -> Value:
        areas, scales = self._map, self._scales_of_sums()
        differences = math.sum(math.square(x[..., areas.first] - x[..., areas.second]), -1)
        sums = math.sum(0.5 * math.square(areas.region_sums(x) / scales) + math.log(scales), -1)
        constant = areas.log_root_determinant - x.shape[-1] * HALF_LOG_TWO_PI
        log_scale = areas.free.size * math.log(self.sigma)
        return -0.5 * differences * math.square(1 / self.sigma) - log_scale - sums + constant

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        areas = self._map
        centred = areas.draw_centred(rng, int(np.prod(size))).reshape(size + self.event_shape)
        means = rng.normal(0, self._scales_of_sums(), (*size, len(areas.sizes))) / areas.sizes
        return self.sigma[..., None] * centred + means[..., areas.region]

    def _typical(self) -> Value:
        return 0.0
