"""The op graph: interned nodes, the primitive ops, simplification and the NumPy interpreter."""

from pyxmc.graph.node import BOOL, FLOAT, TUPLE, DType, Node, Op, Shape  # isort: skip  (it must load first)
from pyxmc.graph import elementwise as ops
from pyxmc.graph.batching import batch
from pyxmc.graph.contraction import contract, matmul
from pyxmc.graph.control import PythonCall, call_python, while_loop, with_custom_jvp
from pyxmc.graph.elementwise import Elementwise, cast, where
from pyxmc.graph.function import (
    Function,
    close_over,
    dependents,
    placeholders,
    rewrite,
    substitute,
    topological_order,
)
from pyxmc.graph.gather import arange, scatter_add, take
from pyxmc.graph.identities import identity_of
from pyxmc.graph.interpreter import Interpreter, evaluate
from pyxmc.graph.leaves import as_array, as_node, data, is_literal, literal, placeholder, placeholder_like
from pyxmc.graph.linalg import cholesky, solve_lower
from pyxmc.graph.listing import listing
from pyxmc.graph.optimise import optimise
from pyxmc.graph.reductions import cumulative_sum, keep_axes, reduce_max, reduce_sum, sum_to_shape
from pyxmc.graph.scans import scan
from pyxmc.graph.structure import (
    broadcast,
    broadcast_shapes,
    concatenate,
    flip,
    full,
    index_axis,
    move_axis,
    reshape,
    slice_axis,
    stack,
    swap_last_axes,
    transpose,
    zeros_like,
)
from pyxmc.graph.totals import total

__all__ = [
    "BOOL",
    "FLOAT",
    "TUPLE",
    "DType",
    "Elementwise",
    "Function",
    "Interpreter",
    "Node",
    "Op",
    "PythonCall",
    "Shape",
    "arange",
    "as_array",
    "as_node",
    "batch",
    "broadcast",
    "broadcast_shapes",
    "call_python",
    "cast",
    "cholesky",
    "close_over",
    "concatenate",
    "contract",
    "cumulative_sum",
    "data",
    "dependents",
    "evaluate",
    "flip",
    "full",
    "identity_of",
    "index_axis",
    "is_literal",
    "keep_axes",
    "listing",
    "literal",
    "matmul",
    "move_axis",
    "ops",
    "optimise",
    "placeholder",
    "placeholder_like",
    "placeholders",
    "reduce_max",
    "reduce_sum",
    "reshape",
    "rewrite",
    "scan",
    "scatter_add",
    "slice_axis",
    "solve_lower",
    "stack",
    "substitute",
    "sum_to_shape",
    "swap_last_axes",
    "take",
    "topological_order",
    "total",
    "transpose",
    "where",
    "while_loop",
    "with_custom_jvp",
    "zeros_like",
]
