"""A model in words, one line for each thing that it declares, for a terminal and for a notebook."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any, NamedTuple

import numpy as np

from pyxmc.distributions.base import Distribution
from pyxmc.modelling.formulas import Formulas
from pyxmc.modelling.trace import Trace
from pyxmc.modelling.variables import Quantity, Variable

_CELL = "padding:0.15em 0.4em;vertical-align:top;text-align:"


class _Line(NamedTuple):
    head: str
    relation: str
    body: str
    remarks: tuple[str, ...] = ()


def describe(trace: Trace, arguments: Mapping[str, Any] | None = None) -> Iterator[str]:
    """`arguments` are those of the model's function, by name."""
    for head, relation, body, remarks in _lines(trace, arguments):
        yield ", ".join([f"{head} {relation} {body}", *remarks])


def describe_in_html(title: str, trace: Trace, arguments: Mapping[str, Any] | None = None) -> str:
    """A table with no colours of its own, so that it suits a light or a dark notebook."""
    rows = "".join(
        f'<tr><td style="{_CELL}right"><b>{escape(head)}</b></td><td style="{_CELL}center">{relation}</td>'
        f'<td style="{_CELL}left">{escape(body)}</td>'
        f'<td style="{_CELL}left"><i>{escape(", ".join(remarks))}</i></td></tr>'
        for head, relation, body, remarks in _lines(trace, arguments)
    )
    caption = f'<caption style="{_CELL}left;caption-side:top">{escape(title)}</caption>'
    # The classes keep MathJax from reading a name between dollar signs as TeX.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore" style="font-family:monospace">{caption}{rows}</table>'
    )


def _lines(trace: Trace, arguments: Mapping[str, Any] | None) -> Iterator[_Line]:
    constants = {name: constant.values for name, constant in trace.constants.items()}
    formulas = Formulas(constants | {k: v for k, v in (arguments or {}).items() if k not in constants})
    for name in trace.names:
        item: Variable | Quantity | None
        if item := trace.variables.get(name):
            yield _Line(_head(item), "~", _argument(item.distribution, formulas), tuple(_remarks(item)))
        elif item := trace.deterministics.get(name):
            yield _Line(_head(item), "=", formulas(item.node))
        elif potential := trace.potentials.get(name):
            yield _Line(_head(potential), "~", f"Potential({formulas(potential.node)})")
        if item and not item.node.constant and item.node not in formulas.names:
            formulas.names[item.node] = name
            formulas.first_dims[item.node] = item.dims[0] if item.dims else None


def _head(item: Variable | Quantity) -> str:
    axes = [f"{dim}={n}" if dim else str(n) for dim, n in zip(item.dims, item.node.shape, strict=True)]
    return item.name + (f"[{', '.join(axes)}]" if axes else "")


def _remarks(variable: Variable) -> Iterator[str]:
    if variable.narrowed:
        yield f"constrained to {variable.support}"
    if variable.observed is not None:
        missing = np.count_nonzero(np.isnan(variable.observed))
        yield f"observed with {missing} missing" if missing else "observed"
    elif variable.outcome:
        yield "an outcome with no data"


def _argument(value: Any, formulas: Formulas) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_argument(item, formulas) for item in value)}]"
    if isinstance(value, Distribution):
        arguments = ", ".join(f"{name}={_argument(item, formulas)}" for name, item in value.values.items())
        return f"{type(value).__name__}({arguments})"
    return formulas(value.node)
