"""Exact Gaussian processes, whose cost is cubic in the number of points."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import MvNormal, Normal, constraints
from pyxmc.distributions.arguments import check_argument
from pyxmc.distributions.registration import Dims
from pyxmc.errors import ModelError
from pyxmc.gp.kernels import Kernel, as_points, checked
from pyxmc.math.tensor import Tensor, Value, as_tensor, from_node
from pyxmc.modelling import Deterministic, frozen
from pyxmc.modelling.blame import blame
from pyxmc.modelling.observations import as_observations
from pyxmc.modelling.positions import checksum, data_among
from pyxmc.modelling.statements import current_trace


def require_kernel(kernel: Any) -> None:
    if not isinstance(kernel, Kernel):
        raise ModelError(f"A Gaussian process needs a kernel, such as px.gp.ExpQuad(1.0), not {kernel!r}.")


def for_each_point(name: str, value: Value, x: Value) -> Tensor:
    """A scalar, a value for each point, or a function of the inputs that gives one, as a vector."""
    values, count = as_tensor(value(x) if callable(value) else value), len(as_points(x))
    if values.shape not in ((), (count,)):
        raise ModelError(
            f"A Gaussian process has {count} points here, but its {name} has shape {values.shape}."
        )
    return math.broadcast_to(values, count)


def _noisy_covariance(kernel: Kernel, x: Value, sigma: Value, jitter: float) -> Tensor:
    check_argument("A Gaussian process", "jitter", graph.as_node(jitter), constraints.nonnegative)
    scales = checked(
        "A Gaussian process", "sigma", for_each_point("sigma", sigma, x), constraints.nonnegative
    )
    noise = math.square(scales)
    if jitter:  # relative, so that the units of the process do not matter
        noise = noise + jitter * math.mean(kernel.diag(x))
    return kernel(x) + math.diag(noise)


def _given(kernel: Kernel, x: Value, factor: Value, whitened: Value, x_new: Value) -> tuple[Value, Value]:
    """The shift in the mean at new points, and the part of their covariance that the old ones explain."""
    cross = math.solve_triangular(factor, kernel(x, x_new), lower=True)
    return whitened @ cross, cross.T @ cross


def conditional(
    kernel: Kernel,
    x: Value,
    y: Value,
    x_new: Value,
    *,
    sigma: Value = 0.0,
    mean: Value = 0.0,
    jitter: float = 1e-8,
) -> tuple[Value, Value]:
    """The mean and covariance of a process at `x_new`, given its values `y` at `x`.

    Parameters
    ----------
    sigma
        The standard deviation of the noise in `y`. The result has no noise.
    mean
        A scalar, or a function of the inputs.
    jitter
        Added to the diagonal of both covariances, as a share of the mean variance.

    Examples
    --------
    >>> mean, cov = px.gp.conditional(px.gp.ExpQuad(1.0), [0.0], [2.0], [0.0], sigma=1.0)
    >>> mean.round(4).tolist(), cov.round(4).tolist()
    ([1.0], [[0.5]])
    """
    require_kernel(kernel)
    factor = math.cholesky(_noisy_covariance(kernel, x, sigma, jitter))
    _require_reusable("mean", mean, x)
    residuals = for_each_point("y", y, x) - for_each_point("mean", mean, x)
    check_argument("A Gaussian process", "y", residuals.node, constraints.real)
    shift, explained = _given(kernel, x, factor, math.solve_triangular(factor, residuals, lower=True), x_new)
    moments = (
        for_each_point("mean", mean, x_new) + shift,
        _noisy_covariance(kernel, x_new, 0, jitter) - explained,
    )
    return from_node(moments[0].node, [x, y, x_new]), from_node(moments[1].node, [x, y, x_new])


def _has_own_rows(function: Callable[[Value], Value], x: Value) -> bool:
    """Whether it suits only as many points as `x` has. Some functions, as with `squeeze`, need at least two."""
    for count in range(1, min(len(x), 3)):
        with suppress(ModelError, IndexError, TypeError, ValueError):
            return as_tensor(function(x[:count])).size > count
    return len(x) > 2


def _require_reusable(name: str, value: Value, x: Value) -> None:
    if _has_own_rows(value, x) if callable(value) else as_tensor(value).ndim:
        raise ModelError(
            f"The {name} of a Gaussian process is needed at both the old inputs and the new ones, so it must "
            "be a scalar or a function of the inputs alone, not an array."
        )


def _data_changed(name: str, *values: Value) -> bool:
    """Whether some arrays are made from other data than when the fit was made."""
    nodes = [node for value in values if not callable(value) and (node := as_tensor(value).node).ndim]
    arrays = data_among(graph.topological_order(nodes))
    return bool(arrays) and frozen(name, own := checksum(arrays)) != own


def _other_training_inputs(name: str, x: Value) -> np.ndarray | None:
    """The inputs that a fit was made at, if they are data and differ from `x`."""
    if not (node := as_tensor(x).node).constant:
        if _data_changed(f"{name}_inputs_checksum", x):
            with blame(name):
                raise ModelError(
                    "Its inputs depend on variables, so it can be used only with the data that it was fitted "
                    "to. Pass plain inputs, and put the variables in the kernel."
                )
        return None
    (inputs,) = graph.evaluate([node])
    trained = frozen(f"{name}_inputs", inputs)
    return None if np.array_equal(trained, inputs) else trained


def Latent(
    name: str, kernel: Kernel, x: Value, *, mean: Value = 0.0, jitter: float = 1e-6, dims: Dims = None
) -> Tensor:
    """A Gaussian process at the points `x`, as a Deterministic of standard normals `{name}_whitened`.

    Parameters
    ----------
    mean
        A scalar, a value for each point, or a function of `x`.
    jitter
        Added to the diagonal of the covariance, as a share of its mean.

    Examples
    --------
    >>> with px.Model():
    ...     f = px.gp.Latent("f", px.gp.Matern52(px.Gamma("lengthscale", 4, 2)), np.arange(5.0))
    >>> f.shape
    (5,)
    """
    with blame(name):
        require_kernel(kernel)
        centre, covariance = for_each_point("mean", mean, x), _noisy_covariance(kernel, x, 0, jitter)
    trace = current_trace("gp.Latent")
    trace.anchored.add(f"{name}_whitened")
    if (trained := _other_training_inputs(name, x)) is None:
        whitened = Normal(f"{name}_whitened", shape=len(centre))
        return Deterministic(name, centre + math.cholesky(covariance) @ whitened, dims)
    whitened = Normal(f"{name}_whitened", shape=len(trained))
    factor = math.cholesky(_noisy_covariance(kernel, trained, 0, jitter))
    shift, explained = _given(kernel, trained, factor, whitened, x)
    fresh = Normal(f"{name}_new", shape=len(centre))
    trace.fresh.add(f"{name}_new")
    return Deterministic(name, centre + shift + math.cholesky(covariance - explained) @ fresh, dims)


def Marginal(
    name: str,
    kernel: Kernel,
    x: Value,
    sigma: Value,
    *,
    observed: Value,
    mean: Value = 0.0,
    jitter: float = 0.0,
    dims: Dims = None,
) -> Tensor:
    """Observations of a Gaussian process with normal noise. The process itself is integrated out.

    Parameters
    ----------
    sigma
        The standard deviation of the noise. It and `mean` are each a scalar, a value for each point, or a
        function of `x`.
    jitter
        Added to the diagonal of the covariance, as a share of its mean.

    Examples
    --------
    >>> with px.Model():
    ...     kernel = px.gp.ExpQuad(px.Gamma("lengthscale", 4, 2))
    ...     y = px.gp.Marginal("y", kernel, [0, 1, 2], px.HalfNormal("sigma"), observed=[0.3, 0.1, -0.4])
    """
    with blame(name):
        require_kernel(kernel)
        centre, covariance = for_each_point("mean", mean, x), _noisy_covariance(kernel, x, sigma, jitter)
        values = np.full(len(centre), np.nan) if observed is None else as_observations(observed)
    trained, fitted = _other_training_inputs(name, x), frozen(f"{name}_values", values)
    old = x if trained is None else trained
    if _data_changed(f"{name}_checksum", mean, sigma) or trained is not None:
        with blame(name):
            _require_reusable("mean", mean, old)
            _require_reusable("sigma", sigma, old)

    def given_the_fitted_data() -> tuple[Value, Value]:
        gaps = np.isnan(fitted).reshape(-1, fitted.shape[-1])
        if (gaps != gaps[0]).any():
            raise ModelError(
                "Its series were fitted with different gaps, so it cannot be conditioned on them."
            )
        seen = np.flatnonzero(~gaps[0])
        noisy = _noisy_covariance(kernel, old, sigma, jitter)
        factor = math.cholesky(noisy[seen][:, seen] if gaps.any() else noisy)
        cross = math.solve_triangular(factor, kernel(old, x)[seen], lower=True)
        residuals = fitted[..., seen] - for_each_point("mean", mean, old)[seen]
        whitened = math.solve_triangular(factor, residuals[..., None], lower=True)[..., 0]
        return centre + whitened @ cross, covariance - cross.T @ cross

    if trained is None and np.array_equal(fitted, values, equal_nan=True):
        current_trace("gp.Marginal").replicates[name] = lambda: MvNormal.dist(*given_the_fitted_data())
        moments = centre, covariance
    else:
        with blame(name):
            moments = given_the_fitted_data()
    variable: Any = MvNormal(name, *moments, observed=observed, dims=dims)
    return variable
