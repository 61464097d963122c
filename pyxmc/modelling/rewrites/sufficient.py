"""A normal likelihood with linear residuals, from a QR factor of their design: |A c|² = |R c|².

The outcomes are a column of A, with the coefficient 1. R is never inverted, so its rank does not matter.
Where that fails or is dear, rows with the same predictors may still be grouped.
"""

from __future__ import annotations

import math

import numpy as np

from pyxmc import graph
from pyxmc.distributions.continuous.normal import LogNormal, Normal
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI
from pyxmc.graph import Node, ops
from pyxmc.graph.structure import unbroadcast
from pyxmc.math.tensor import to_node
from pyxmc.modelling.evaluation import evaluate_at
from pyxmc.modelling.factors import Factors, Term
from pyxmc.modelling.rewrites.cost import operations, pays
from pyxmc.modelling.rewrites.grouped import by_group
from pyxmc.modelling.rewrites.linear_form import LinearForm, linear_form
from pyxmc.modelling.variables import Variable

_NARROW = 32  # coefficients, whose factor is so cheap that groups are not worth a look
_SCALE_DEPTH = 8
_PRODUCT_RULE = (ops.multiply, ops.divide, ops.sqrt)  # f(s w, t v) = f(s, t) f(w, v)


def sufficient_statistics(term: Term, factors: Factors) -> Node | None:
    """The term's total as a function of the unknowns, with no loop over all rows; None if wrong or dearer."""
    variable = term.source
    if not isinstance(variable, Variable) or variable.observed is None or variable.narrowed:
        return None
    distribution, family = variable.distribution, type(variable.distribution)
    # The exact type, since a subclass may have another density. Sampled gaps are unknowns of single rows.
    if family not in (Normal, LogNormal) or any(part.variable is variable for part in factors.continuous):
        return None
    mu, sigma = (factors.resolve(to_node(distribution.values[name])) for name in ("mu", "sigma"))
    present = ~np.isnan(variable.observed)
    if not present.any():
        return None
    outcomes = np.log(variable.observed) if family is LogNormal else variable.observed
    scales = _scalar_and_data(sigma, _SCALE_DEPTH)
    form = None if scales is None else linear_form(graph.data(outcomes, copy=False) - mu)
    if scales is not None and form is not None and not _pays(term.node, form, scales[0]):
        form = None

    total = None
    if form is None or form.width > _NARROW:
        most = math.inf if form is None else _operations(form)
        total = by_group(outcomes, mu, sigma, factors.resolve(distribution.valid()), term.node, most)
    if total is None and scales is not None and form is not None:
        total = _by_factor(form, scales, present)
    constant = present.sum() * HALF_LOG_TWO_PI + (outcomes[present].sum() if family is LogNormal else 0.0)
    return None if total is None else total - constant


def _by_factor(form: LinearForm, scales: tuple[Node, Node], present: np.ndarray) -> Node | None:
    """The total of -½ ((y - μ) / σ)² - log σ, where `form` is y - μ and σ is the product of `scales`."""
    scale = scales[0]
    (spread,) = evaluate_at([scales[1]], {})
    if not (spread.min() > 0 and spread.max() < math.inf):
        return None
    with np.errstate(all="ignore"):
        factor = _triangular_factor(form, present / spread)
    if not np.isfinite(factor).all():
        return None

    count = np.float64(present.sum())
    constant = np.broadcast_to(np.log(spread), present.shape)[present].sum()
    coefficients = _coefficients(form, factor, present)
    squares = graph.reduce_sum(ops.square(_product(form.split(factor), coefficients) * (1 / scale)))
    # A coefficient that overflows makes the rows infinite, but meets zeros and mixed signs in R.
    magnitude = sum((graph.reduce_sum(abs(node)) for node in coefficients), graph.literal(0.0))
    valid = (scale > 0) & (~ops.is_nan(squares) | ops.is_nan(magnitude))
    if not graph.is_literal(scales[1], 1):
        valid &= (scale * spread.min() > 0) & (scale * spread.max() < math.inf)
    return ops.select(valid, -0.5 * squares - ops.log(scale) * count - constant, -math.inf)


def _scalar_and_data(sigma: Node, depth: int) -> tuple[Node, Node] | None:
    """A scalar and a constant whose product is `sigma`."""
    sigma, one = unbroadcast(sigma), graph.literal(1.0)
    if sigma.size == 1:
        return graph.reshape(sigma, ()), one
    if sigma.constant:
        return one, sigma
    if depth == 0 or sigma.op not in _PRODUCT_RULE:
        return None
    parts = [part for arg in sigma.args if (part := _scalar_and_data(arg, depth - 1)) is not None]
    if len(parts) < len(sigma.args):
        return None
    scalars, constants = zip(*parts, strict=True)
    return sigma.op.build(*scalars), sigma.op.build(*constants)


def _operations(form: LinearForm) -> int:
    return (form.width + 1) * (form.width + 5)


def _pays(density: Node, form: LinearForm, scale: Node) -> bool:
    width, blocks = form.width + 1, math.ceil(density.shape[0] / form.block_length)
    factorising = 2 * (density.size + blocks * width) * width**2
    return pays(operations([density], [*form.slots, scale]), _operations(form), factorising)


def _triangular_factor(form: LinearForm, weights: np.ndarray) -> np.ndarray:
    """R for the weighted design. A weight of zero leaves its row out, whatever that holds.

    One row is subtracted from all and comes back through a column of ones. A large offset then touches only
    the first row of R, and costs the others no digits.
    """
    heaviest = int(np.argmax(weights))
    row_size = weights.size // len(weights)
    factor, origin = np.empty((0, form.width + 1)), None
    for rows, design in form.blocks(np.eye(form.width), heaviest // row_size):
        if origin is None:
            origin = design[:, heaviest - rows.start * row_size].copy()
        weight = weights[rows].ravel()
        stacked = np.empty((len(factor) + len(weight), form.width + 1), order="F")
        stacked[: len(factor)] = factor
        block = stacked[len(factor) :]
        block[:, 0], block[:, 1:] = weight, (design.T - origin) * weight[:, None]
        block[weight == 0] = 0
        factor = np.linalg.qr(stacked, mode="r")
    assert origin is not None
    factor[0, 1:] += factor[0, 0] * origin
    return factor[:, 1:]


def _coefficients(form: LinearForm, factor: np.ndarray, present: np.ndarray) -> list[Node]:
    """Each as a vector, with zero for an element that no row reads, as of an empty group: it may be NaN."""
    vectors = [graph.reshape(node, (node.size,)) for node in form.slots]
    read = factor.any(axis=0)
    if read.all():
        return vectors
    for rows, probed in form.blocks(np.diag(np.full(form.width, np.nan))):
        read |= np.isnan(probed[:, present[rows].ravel()]).any(axis=1)
    return [ops.select(mask, node, 0.0) for mask, node in zip(form.split(read), vectors, strict=True)]


def _product(matrices: list[np.ndarray], vectors: list[Node]) -> Node:
    parts = (
        graph.data(matrix[:, 0]) * graph.reshape(vector, ())
        if vector.size == 1
        else graph.contract(graph.data(matrix), vector, ((0, 1), (1,), (0,)))
        for matrix, vector in zip(matrices, vectors, strict=True)
    )
    return sum(parts, graph.literal(0.0))
