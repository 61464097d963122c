"""Differentiation: a JVP rule for each op, and a transpose rule for each linear one."""

from pyxmc.autodiff import array_rules, control_rules, elementwise_rules  # noqa: F401  (they register rules)
from pyxmc.autodiff.forward import Tangent, add_tangents, composite, define_partials, push_forward
from pyxmc.autodiff.reverse import pull_back, value_and_gradient

__all__ = [
    "Tangent",
    "add_tangents",
    "composite",
    "define_partials",
    "pull_back",
    "push_forward",
    "value_and_gradient",
]
