"""Choosing among the alternative arguments of a distribution."""

from __future__ import annotations

from collections.abc import Sequence

from pyxmc import math
from pyxmc.errors import ModelError
from pyxmc.math.tensor import Value, as_tensor


def one_form(owner: object, forms: Sequence[str], **arguments: Value) -> dict[str, Value]:
    """The arguments that are not None, which must be those of one form, such as "mu sigma"."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if not any(set(form.split()) == set(given) for form in forms):
        allowed = ", or ".join(" and ".join(form.split()) for form in forms if form)
        got = " and ".join(given) or "none of them"
        raise ModelError(f"{type(owner).__name__} takes {allowed}; it was given {got}.")
    return given


def sigma_or_precision(owner: object, sigma: Value, **precision: Value) -> dict[str, Value]:
    """`sigma`, which is 1 by default, after the precision if it was made from that."""
    (name,) = precision
    given = one_form(owner, ["", "sigma", name], sigma=sigma, **precision)
    if name in given:
        given["sigma"] = 1 / math.sqrt(as_tensor(given[name]))
    return given or {"sigma": 1}
