"""The named kernels, for use alone or inside `px.jit` and models.

Each is one hand-written shader on Vulkan and a composition of plain ops on the other backends. Given plain
numbers it runs on `backend` and returns NumPy values. Given a symbolic value it becomes part of that graph,
and runs wherever the graph does.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from pyxmc import graph, kernels
from pyxmc.backends import Backend, Executable, get_backend
from pyxmc.math.tensor import Value, apply, is_symbolic

__all__ = [
    "inv_mass_apply",
    "kinetic_energy",
    "leapfrog_momentum_half",
    "leapfrog_position",
    "momentum_step",
    "normal_logpdf",
]

type Choice = str | Backend | None


def _compile(kernel: kernels.NamedKernel, shapes: tuple[graph.Shape, ...], backend: Choice) -> Executable:
    inputs = tuple(map(graph.placeholder, shapes))
    return get_backend(backend).compile(graph.Function(inputs, (kernel(*inputs),)))


_compile_by_name = lru_cache(maxsize=64)(_compile)


def _run(kernel: kernels.NamedKernel, backend: Choice, *operands: Value) -> Value:
    if is_symbolic(operands):
        return apply(kernel, *operands)
    arrays = [graph.as_array(operand).astype(np.float64, copy=False) for operand in operands]
    shapes = tuple(array.shape for array in arrays)
    backend = get_backend().name if backend is None else backend
    if isinstance(backend, str):
        return _compile_by_name(kernel, shapes, backend)(*arrays)[0][()]
    return _compile(kernel, shapes, backend)(*arrays)[0][()]


def leapfrog_position(q: Value, eps: Value, p: Value, backend: Choice = None) -> Value:
    """``q + eps * p``: the drift of a leapfrog step, where `p` is the velocity.

    Examples
    --------
    >>> px.fast.leapfrog_position([1.0, 2.0], 0.5, [2.0, -2.0])
    array([2., 1.])
    """
    return _run(kernels.leapfrog_position, backend, q, eps, p)


def leapfrog_momentum_half(p: Value, half_eps: Value, grad: Value, backend: Choice = None) -> Value:
    """``p + half_eps * grad``: the half kick that opens a step. `grad` is that of the log density.

    Examples
    --------
    >>> px.fast.leapfrog_momentum_half([1.0, 2.0], 0.25, [4.0, -4.0])
    array([2., 1.])
    """
    return _run(kernels.leapfrog_momentum_half, backend, p, half_eps, grad)


def momentum_step(p: Value, eps: Value, grad: Value, backend: Choice = None) -> Value:
    """``p + eps * grad``: a kick of any length.

    Examples
    --------
    >>> px.fast.momentum_step([1.0, 2.0], 0.5, [4.0, -4.0])
    array([3., 0.])
    """
    return _run(kernels.momentum_step, backend, p, eps, grad)


def inv_mass_apply(p: Value, inv_mass: Value, backend: Choice = None) -> Value:
    """``p * inv_mass``: the velocity under a diagonal metric.

    Examples
    --------
    >>> px.fast.inv_mass_apply([1.0, 2.0], [3.0, 0.5])
    array([3., 1.])
    """
    return _run(kernels.inv_mass_apply, backend, p, inv_mass)


def kinetic_energy(p: Value, inv_mass: Value, backend: Choice = None) -> Value:
    """``0.5 * sum(p**2 * inv_mass)``, over all elements.

    Examples
    --------
    >>> float(px.fast.kinetic_energy([1.0, 2.0], [3.0, 0.5]))
    2.5
    """
    return _run(kernels.kinetic_energy, backend, p, inv_mass)


def normal_logpdf(x: Value, mu: Value, sigma: Value, backend: Choice = None) -> Value:
    """The normal log density of each element, constant included.

    Examples
    --------
    >>> px.fast.normal_logpdf([0.0, 1.0], 0.0, 1.0).round(4)
    array([-0.9189, -1.4189])
    """
    return _run(kernels.normal_logpdf, backend, x, mu, sigma)
