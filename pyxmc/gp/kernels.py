"""What a covariance function is, and its sums and products."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import check_argument, first_failure
from pyxmc.errors import DataError, ModelError
from pyxmc.math.tensor import Tensor, Value, as_tensor, from_node


def as_points(x: Value) -> Tensor:
    """Inputs as a matrix with a row for each point."""
    points = as_tensor(x).astype(float)
    if points.ndim not in (1, 2):
        raise ModelError(f"A kernel's inputs have shape (n,) or (n, dimensions), not {points.shape}.")
    if points.node.constant and not (finite := np.isfinite(graph.evaluate([points.node])[0])).all():
        raise DataError(
            f"A kernel's inputs must be finite, but those in row {first_failure(finite)[0]} are not."
        )
    return points[:, None] if points.ndim == 1 else points


class Kernel:
    """A covariance function. Kernels add and multiply, with each other and with non-negative numbers.

    A subclass writes `_covariance` and `_variance`, and `log_spectral_density` if it is to serve `HSGP`.

    Examples
    --------
    >>> kernel = px.gp.ExpQuad(1.0, amplitude=2.0) + px.gp.WhiteNoise(0.5)
    >>> kernel([0.0, 1.0]).round(3).tolist()
    [[4.25, 2.426], [2.426, 4.25]]
    """

    __array_ufunc__ = None  # NumPy's scalars and our Tensors then leave `number * kernel` to `__rmul__`

    def __call__(self, x: Value, x2: Value = None) -> Value:
        """The covariance among the points `x`, or between them and `x2`. Each has shape (n,) or (n, d)."""
        left, right = as_points(x), None if x2 is None else as_points(x2)
        if right is not None and left.shape[1] != right.shape[1]:
            raise ModelError(f"A kernel's inputs have {left.shape[1]} and {right.shape[1]} dimensions.")
        shape = (len(left), len(left if right is None else right))
        return self._result(self._covariance(left, right), shape, x, x2)

    def diag(self, x: Value) -> Value:
        """The diagonal of `kernel(x)`."""
        points = as_points(x)
        return self._result(self._variance(points), points.shape[:1], x)

    def log_spectral_density(self, frequencies: np.ndarray) -> Value:
        """The log Fourier transform of the kernel, at angular frequencies of shape (m, d)."""
        raise ModelError(
            f"{type(self).__name__.lstrip('_')} has no spectral density here. A Hilbert-space GP takes "
            "ExpQuad and the Matern kernels, and their sums and multiples."
        )

    def _covariance(self, x: Tensor, x2: Tensor | None) -> Value:
        raise NotImplementedError

    def _variance(self, x: Tensor) -> Value:
        raise NotImplementedError

    def _result(self, value: Value, shape: graph.Shape, *inputs: Value) -> Value:
        return from_node(graph.broadcast(as_tensor(value).node, shape), inputs)

    def __add__(self, other: Any) -> Kernel:
        return _Sum(self, other if isinstance(other, Kernel) else _Number(other))

    def __mul__(self, other: Any) -> Kernel:
        return _Product(self, other if isinstance(other, Kernel) else _Number(other))

    __radd__, __rmul__ = __add__, __mul__


class Elementary(Kernel):
    """A kernel with parameters of its own, which may look at only some columns of its inputs."""

    amplitude: Tensor

    def __init__(self, amplitude: Value, active_dims: Sequence[int] | None = None, **positive: Value) -> None:
        self.active_dims = None if active_dims is None else np.atleast_1d(active_dims).tolist()
        self.amplitude = checked(self, "amplitude", amplitude, constraints.nonnegative, scalar=True)
        for name, value in positive.items():
            setattr(self, name, checked(self, name, value, constraints.positive))

    def columns(self, x: Tensor, per_dimension: Mapping[str, Tensor]) -> Tensor:
        """The active columns, after checking that some parameters are scalars or have one value for each."""
        owner = type(self).__name__
        if self.active_dims is not None:
            if not all(dim in range(x.shape[1]) for dim in self.active_dims):
                raise ModelError(
                    f"{owner} has active_dims {self.active_dims} but {x.shape[1]} input columns."
                )
            x = x[:, self.active_dims]
        for name, value in per_dimension.items():
            if value.shape not in ((), (1,), x.shape[1:]):
                raise ModelError(
                    f"{owner}'s {name} has shape {value.shape}, but its inputs have {x.shape[1]} dimensions."
                )
        return x

    def _variance(self, x: Tensor) -> Value:
        return math.square(self.amplitude)


def checked(
    owner: Kernel | str, name: str, value: Value, constraint: constraints.Constraint, scalar: bool = False
) -> Tensor:
    """A parameter. A constant outside its range is an error, and a variable there becomes NaN."""
    tensor = as_tensor(value).astype(float)
    kind = owner if isinstance(owner, str) else type(owner).__name__
    if tensor.ndim > (0 if scalar else 1):
        wanted = "a scalar" if scalar else "a scalar or a vector"
        raise ModelError(f"{kind}'s {name} must be {wanted}, but it has shape {tensor.shape}.")
    check_argument(kind, name, tensor.node, constraint)
    if tensor.node.constant:
        return tensor
    return math.where(Tensor(constraint.quick_check(tensor.node)), tensor, np.nan)


class _Number(Kernel):
    def __init__(self, value: Value) -> None:
        self.value = checked("A kernel", "factor or addend", value, constraints.nonnegative, True)

    def _covariance(self, x: Tensor, x2: Tensor | None) -> Value:
        return self.value

    def _variance(self, x: Tensor) -> Value:
        return self.value


@dataclass(frozen=True, eq=False)
class _Sum(Kernel):
    left: Kernel
    right: Kernel

    def _covariance(self, x: Tensor, x2: Tensor | None) -> Value:
        return self.left._covariance(x, x2) + self.right._covariance(x, x2)

    def _variance(self, x: Tensor) -> Value:
        return self.left._variance(x) + self.right._variance(x)

    def log_spectral_density(self, frequencies: np.ndarray) -> Value:
        return math.logaddexp(*(part.log_spectral_density(frequencies) for part in (self.left, self.right)))


@dataclass(frozen=True, eq=False)
class _Product(Kernel):
    left: Kernel
    right: Kernel

    def _covariance(self, x: Tensor, x2: Tensor | None) -> Value:
        return self.left._covariance(x, x2) * self.right._covariance(x, x2)

    def _variance(self, x: Tensor) -> Value:
        return self.left._variance(x) * self.right._variance(x)

    def log_spectral_density(self, frequencies: np.ndarray) -> Value:
        if not isinstance(self.right, _Number):
            return super().log_spectral_density(frequencies)
        return from_node((self.left.log_spectral_density(frequencies) + math.log(self.right.value)).node, [])
