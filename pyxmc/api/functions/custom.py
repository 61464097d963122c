"""Functions that bring their own derivative, and calls to Python code that cannot be traced."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from pyxmc import graph
from pyxmc.api.functions.linearity import require_linear
from pyxmc.api.functions.tracing import name_of
from pyxmc.autodiff import Tangent
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.math.axes import whole_numbers
from pyxmc.math.containers import Structure, flatten, flatten_to_nodes, from_nodes, nodes_like
from pyxmc.math.tensor import Tensor, Value, is_symbolic, to_node


class custom_jvp:
    """A function that is differentiated by a rule of your own, in forward and reverse mode alike.

    Parameters
    ----------
    nondiff_argnums
        Positions of arguments that are not arrays. The rule gets them first.

    Examples
    --------
    >>> @px.custom_jvp
    ... def straight_through(x):
    ...     return np.round(x)
    >>> @straight_through.defjvp
    ... def _(primals, tangents):
    ...     return straight_through(*primals), tangents[0]
    >>> px.value_and_grad(straight_through)(2.3)
    (np.float64(2.0), np.float64(1.0))
    """

    def __init__(self, f: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        functools.update_wrapper(self, f, updated=())
        self._function, self._name = f, name_of(f)
        self._fixed = sorted(whole_numbers(nondiff_argnums, "nondiff_argnums"))
        self._rule: Callable[..., Any] | None = None

    def defjvp(self, rule: Callable[..., Any]) -> Callable[..., Any]:
        """Set `rule(primals, tangents)`, which returns `(output, tangent)` and is linear in `tangents`."""
        self._rule = rule
        return rule

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not is_symbolic(flatten((args, kwargs))[0]):
            return self._function(*args, **kwargs)
        bound = inspect.signature(self._function).bind(*args, **kwargs)
        bound.apply_defaults()
        if bound.kwargs:
            raise ModelError(f"The JVP rule of {self._name!r} cannot get the keyword-only {[*bound.kwargs]}.")
        if not all(0 <= k < len(bound.args) for k in self._fixed):
            raise ModelError(
                f"nondiff_argnums={self._fixed} must count from 0 among the {len(bound.args)} arguments "
                f"of {self._name!r}."
            )
        fixed = {k: bound.args[k] for k in self._fixed}
        nodes, structure = flatten_to_nodes(tuple(arg for k, arg in enumerate(bound.args) if k not in fixed))
        outputs: list[Node] = []
        output_structure = Structure()

        def function(inputs: Sequence[Node]) -> list[Node]:
            nonlocal outputs, output_structure
            traced = iter(structure.fill(map(Tensor, inputs)))
            arguments = [fixed[k] if k in fixed else next(traced) for k in range(len(bound.args))]
            outputs, output_structure = flatten_to_nodes(self._function(*arguments))
            return outputs

        def rule(primals: Sequence[Node], tangents: Sequence[Tangent]) -> tuple[list[Node], list[Node]]:
            directions = [graph.placeholder(x.shape) for x in primals]
            nests = (structure.fill(map(Tensor, given)) for given in (primals, directions))
            values, changes = self._ask_rule([*fixed.values(), *nests], output_structure, outputs)
            require_linear(self._name, changes, directions)
            pairs = zip(directions, tangents, strict=True)
            actual = {direction: graph.zeros_like(direction) if dx is None else dx for direction, dx in pairs}
            return values, graph.substitute(changes, actual)

        results = graph.with_custom_jvp(function, rule, nodes, self._name)
        return output_structure.fill(map(Tensor, results))

    def _ask_rule(
        self, arguments: Sequence[Any], structure: Structure, like: Sequence[Node]
    ) -> list[list[Node]]:
        contract = "(primals, tangents) that returns (output, output_tangent) and is linear in the tangents"
        if self._rule is None:
            raise ModelError(
                f"{self._name!r} has no derivative. Give it a rule jvp{contract}: "
                "px.custom_call takes one as jvp=, and px.custom_jvp through defjvp."
            )
        returned = self._rule(*arguments)
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise ModelError(f"The JVP rule of {self._name!r} must be a function of {contract}.")
        return [
            nodes_like(nest, structure, like, f"The {part} from the JVP rule of {self._name!r}")
            for nest, part in zip(returned, ("output", "tangent"), strict=True)
        ]


def custom_call(
    function: Callable[..., Any],
    output_shape: Any,
    jvp: Callable[..., Any] | None = None,
    name: str | None = None,
) -> custom_jvp:
    """Wrap a pure Python function of NumPy arrays, so that models on the CPU backends can call it.

    Parameters
    ----------
    output_shape
        The shape of the result; a list of shapes if it returns several arrays; or a function that is given
        the shape of each argument and returns either.
    jvp
        The rule for `custom_jvp.defjvp`. It is traced, so it computes with px.math and other custom calls.
        Without one, to differentiate the call is an error.
    name
        What error messages call it.

    Examples
    --------
    >>> from scipy import special
    >>> j1 = px.custom_call(special.j1, ())
    >>> j0 = px.custom_call(special.j0, (), jvp=lambda x, dx: (j0(*x), -j1(*x) * dx[0]))
    >>> px.grad(j0)(1.0).round(4)
    np.float64(-0.4401)
    """
    label = name or name_of(function)

    @functools.cache  # equal calls are then one node, and run once
    def call_for(*shapes: graph.Shape) -> tuple[graph.PythonCall, bool]:
        declared = output_shape(*shapes) if callable(output_shape) else output_shape
        several = isinstance(declared, tuple | list) and any(isinstance(x, tuple | list) for x in declared)
        results = tuple(whole_numbers(x, "output_shape") for x in (declared if several else [declared]))
        return graph.PythonCall(label, function if several else lambda *x: [function(*x)], results), several

    def called(*args: Value) -> Any:
        nodes = [graph.cast(to_node(arg), graph.FLOAT) for arg in args]
        call, several = call_for(*(node.shape for node in nodes))
        values = from_nodes(graph.call_python(call, nodes), args)
        return tuple(values) if several else values[0]

    called.__name__ = label
    wrapped = custom_jvp(called)
    if jvp is not None:
        wrapped.defjvp(jvp)
    return wrapped
