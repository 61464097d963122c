"""How `px.Normal("name", ...)` reaches the model being built, which this layer may not import."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from pyxmc.errors import ModelError
from pyxmc.math.tensor import Tensor, Value

if TYPE_CHECKING:
    from pyxmc.distributions.base import Distribution
    from pyxmc.distributions.constraints import Constraint

type Dims = str | Sequence[str | None] | None

NOT_OBSERVED: Any = object()  # `observed=None` marks an outcome, so None cannot be the default


@dataclass(frozen=True, eq=False)
class Declaration:
    """What a named variable is given besides its distribution."""

    shape: Any
    dims: Dims
    observed: Value
    initval: Value
    constraint: Constraint | None
    given: Mapping[str, Any]  # the distribution's arguments as the user passed them, labels and all


class Registry(Protocol):
    """The model being built, as a distribution sees it."""

    def blame(self, name: str) -> AbstractContextManager[None]:
        """Add the variable's name and the user's line to errors raised within."""

    def add_variable(self, name: str, distribution: Distribution, declaration: Declaration) -> Tensor: ...

    def add_deterministic(self, name: str, value: Value, dims: Dims = None, store: bool = True) -> Tensor: ...


active_registry: ContextVar[Registry | None] = ContextVar("pyxmc_model", default=None)


def current_registry(what: str, advice: str = "") -> Registry:
    if (registry := active_registry.get()) is None:
        raise ModelError(
            f"{what} needs a model: call it in a function decorated with @px.model, "
            f"or under `with px.Model():`.{advice}"
        )
    return registry
