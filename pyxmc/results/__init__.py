"""Draws as ArviZ's DataTree, and what can be said of their quality. Knows nothing of the compiler."""

from pyxmc.results.diagnostics import bulk_ess, rhat, rhat_and_ess
from pyxmc.results.nested import nested_rhat
from pyxmc.results.problems import warn_of_problems
from pyxmc.results.tree import Labelled, build_tree

__all__ = ["Labelled", "build_tree", "bulk_ess", "nested_rhat", "rhat", "rhat_and_ess", "warn_of_problems"]
