"""The slope of a weighted sum in a weight of exactly zero, which a sum in logarithms loses."""

from __future__ import annotations

import numpy as np

from pyxmc import graph, math
from pyxmc.autodiff import composite
from pyxmc.graph import Node, identity_of, ops
from pyxmc.graph.control import RESULT, SCAN
from pyxmc.graph.gather import TAKE
from pyxmc.graph.leaves import PLACEHOLDER
from pyxmc.graph.structure import CONCATENATE, VIEWS
from pyxmc.math.special.error_function import NDTR
from pyxmc.math.special.logistic import EXPIT
from pyxmc.math.tensor import Value, apply

_LINKS = (EXPIT, NDTR)
_DEPTH = 8

# It asks the logarithm, which may have been simplified and so be finite where the weight has rounded to zero.
_ABSENT = composite(
    "absent_part",
    lambda *args: np.zeros(np.broadcast(*args).shape),
    lambda *_: graph.literal(0.0),
    lambda _, weight, log_weight, log_ratio: graph.where(log_weight > -np.inf, 0.0, ops.exp(log_ratio)),
    None,
    None,
    bounded=True,
)


def _is_flat_at_zero(weight: Node, depth: int = _DEPTH) -> bool:
    """Whether a weight is known to have no slope where it vanishes, as is true of a sampler's transforms."""
    if weight.constant or weight.op in (ops.exp, *_LINKS):
        return True
    if weight.op is ops.subtract:
        return graph.is_literal(weight.args[0], 1) and _is_linked(weight.args[1])
    if weight.op in (ops.divide, TAKE):
        sources = weight.args[:1]
    elif weight.op in (ops.multiply, CONCATENATE, *VIEWS):
        sources = weight.args
    elif weight.op is RESULT and _only_multiplies(weight.args[0]):
        sources = weight.args[0].args
    else:
        return False
    return depth > 0 and all(_is_flat_at_zero(source, depth - 1) for source in sources)


def _only_multiplies(loop: Node) -> bool:
    """As the scan of `cumprod` does, which breaks a stick."""
    return loop.op is SCAN and all(n.op in (PLACEHOLDER, ops.multiply) for n in loop.attrs["body"].order)


def _is_linked(p: Node) -> bool:
    while p.op in (TAKE, *VIEWS):
        p = p.args[0]
    return p.op in _LINKS


@identity_of(_ABSENT)
def _(weight: Node, log_weight: Node, log_ratio: Node) -> Node | None:
    return graph.literal(0.0) if _is_flat_at_zero(weight) else None


def absent_part(weight: Value, log_weight: Value, log_ratio: Value) -> Value:
    """Zero, with the slope of `weight * exp(log_ratio)` where the weight is zero, and none elsewhere."""
    return apply(_ABSENT, weight, log_weight, log_ratio)


def log_blend(p: Value, with_p: Value, otherwise: Value) -> Value:
    """`log(p exp(with_p) + (1 - p) exp(otherwise))`."""
    log_p, log_q = math.log(p), math.log1p(-p)
    total = math.logaddexp(log_q + otherwise, log_p + with_p)
    return total + absent_part(p, log_p, with_p - total) + absent_part(1 - p, log_q, otherwise - total)
