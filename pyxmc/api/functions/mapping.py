"""Mapping a function over an axis of its arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.math.axes import one_axis
from pyxmc.math.containers import flatten, flatten_to_nodes, from_nodes
from pyxmc.math.tensor import Tensor, to_node


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """The function that applies `f` to each slice of its arguments at once, and stacks the results.

    Parameters
    ----------
    in_axes
        The axis to map over; or a tuple with one for each positional argument, and None for an argument that
        all slices share. Keyword arguments are mapped over their first axis.
    out_axes
        Where the mapped axis goes in the result, or in each result.

    Examples
    --------
    >>> px.vmap(px.grad(lambda x, power: x**power), in_axes=(0, None))(np.array([1.0, 2.0]), 3)
    array([ 3., 12.])
    """

    @functools.wraps(f, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten((args, kwargs))
        stacks, slices = {}, list(leaves)
        for position, axis in enumerate(structure.spread((in_axes, 0), "in_axes")):
            if axis is not None:
                whole = to_node(leaves[position])
                whole = graph.move_axis(whole, one_axis(axis, whole.ndim), 0)
                row = graph.placeholder(whole.shape[1:], whole.dtype)
                stacks[row], slices[position] = whole, Tensor(row)
        if len(sizes := {whole.shape[0] for whole in stacks.values()}) != 1:
            raise ModelError(f"vmap needs mapped axes of one length, but got the lengths {sorted(sizes)}.")
        positional, named = structure.fill(slices)
        outputs, output_structure = flatten_to_nodes(f(*positional, **named))
        batched = graph.batch(outputs, stacks, sizes.pop())
        results = []
        for one, all_, axis in zip(
            outputs, batched, output_structure.spread(out_axes, "out_axes"), strict=True
        ):
            if axis is None and not stacks.keys().isdisjoint(graph.placeholders([one])):
                raise ModelError("out_axes is None for a result that varies along the mapped axis.")
            results.append(one if axis is None else graph.move_axis(all_, 0, one_axis(axis, all_.ndim)))
        return output_structure.fill(from_nodes(results, leaves))

    return mapped
