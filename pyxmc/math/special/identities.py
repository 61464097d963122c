"""Rewriting what users write, such as `log(expit(x))`, to forms that are right in the tails."""

from __future__ import annotations

from collections.abc import Callable

from pyxmc.graph import Node, Op, identity_of, is_literal, ops
from pyxmc.math.special.error_function import LOG_NDTR, NDTR
from pyxmc.math.special.logistic import EXPIT, LOGIT, SOFTPLUS

# The distribution functions F with 1 - F(x) = F(-x), and their logarithms.
_LOG_OF: dict[Op, Callable[[Node], Node]] = {EXPIT: lambda x: -SOFTPLUS(-x), NDTR: LOG_NDTR}
EXPIT.folds = NDTR.folds = False


@identity_of(ops.subtract)
def _complement(a: Node, b: Node) -> Node | None:
    return b.op.build(-b.args[0]) if b.op in _LOG_OF and is_literal(a, 1) else None


def _one_minus(x: Node) -> Node | None:
    """The y of `1 - y`."""
    return x.args[1] if x.op is ops.subtract and is_literal(x.args[0], 1) else None


@identity_of(ops.log)
def _log(x: Node) -> Node | None:
    if x.op in _LOG_OF:
        return _LOG_OF[x.op](x.args[0])
    if (rest := _one_minus(x)) is not None and rest.op is ops.exp:
        return ops.log(-ops.expm1(rest.args[0]))
    if x.op is ops.add:
        for one, other in (x.args, x.args[::-1]):
            if other.op is ops.exp and is_literal(one, 1):
                return SOFTPLUS(other.args[0])
    return None


@identity_of(ops.log1p)
def _log1p(x: Node) -> Node | None:
    if x.op is ops.negative and x.args[0].op in _LOG_OF:
        return ops.log(1.0 - x.args[0])
    if x.op is ops.negative and (rest := _one_minus(x.args[0])) is not None:
        return ops.log(rest)
    if x.op is ops.expm1:
        return x.args[0]
    return SOFTPLUS(x.args[0]) if x.op is ops.exp else None


@identity_of(LOGIT)
def _logit(p: Node) -> Node | None:
    return p.args[0] if p.op is EXPIT else None
