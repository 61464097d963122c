"""The record of one run of a model's code, and the checks made as each name is added to it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions.arguments import as_shape, broadcasts_to
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.constraints import Constraint
from pyxmc.distributions.narrowing import bounds_of, narrow
from pyxmc.distributions.registration import NOT_OBSERVED, Declaration, Dims
from pyxmc.errors import DataError, ModelError, PyxmcError
from pyxmc.graph import Node, Shape
from pyxmc.graph.leaves import PLACEHOLDER
from pyxmc.graph.limits import require_few_operations
from pyxmc.math.tensor import Tensor, Value, to_node
from pyxmc.modelling.blame import blame, users_line, warn
from pyxmc.modelling.dimensions import Dimensions, DimNames, as_dim_names
from pyxmc.modelling.observations import as_observations, check_support, density_of_observed
from pyxmc.modelling.pairing import warn_of_stray_pairs
from pyxmc.modelling.row_indexes import RowIndexes
from pyxmc.modelling.variables import Constant, Quantity, Variable

_RESERVED = ("chain", "draw")


def unobserved_name(name: str) -> str:
    return f"{name}_unobserved"


class Trace:
    """What a model has declared, in order. It is the `Registry` that distributions talk to."""

    def __init__(self, stored: Mapping[str, np.ndarray] | None = None) -> None:
        self.stored = stored  # a fit's constants, if the model is traced to be used with that fit
        self.variables: dict[str, Variable] = {}
        self.deterministics: dict[str, Quantity] = {}
        self.potentials: dict[str, Quantity] = {}
        self.data: dict[str, Constant] = {}
        self.frozen: dict[str, Constant] = {}
        self.names: list[str] = []
        self.dimensions = Dimensions()
        self.row_indexes = RowIndexes()
        self.aligned: list[Any] = []  # what px.data matched by label, so that its order does not matter
        self.aligned_rows: dict[str, str] = {}  # by dim, the first pandas data whose rows it aligned
        self.codes: list[tuple[str, np.ndarray]] = []  # what px.index returned, and for which dim
        # A Gaussian process sees to its own inputs. It tells prediction which latents belong to the fitted
        # ones and which to new ones, and how an outcome is distributed once it has been observed.
        self.anchored: set[str] = set()
        self.fresh: set[str] = set()
        self.replicates: dict[str, Callable[[], Distribution]] = {}
        self.derived: dict[Any, Any] = {}  # results worked out from the trace; emptied whenever it grows
        self._taken: set[str] = set()
        self._own_nodes: set[Node] = set()
        self._free_of_pairs: set[Node] = set()

    @property
    def constants(self) -> dict[str, Constant]:
        return self.data | self.frozen

    def blame(self, name: str) -> AbstractContextManager[None]:
        return blame(name)

    def add_variable(self, name: str, distribution: Distribution, declaration: Declaration) -> Tensor:
        self._check_name(name)
        outcome = declaration.observed is not NOT_OBSERVED
        observed = (
            as_observations(declaration.observed) if outcome and declaration.observed is not None else None
        )
        named_dims = self.adopt_dims(name, declaration.observed, declaration.dims)
        shape = self._shape(distribution, declaration.shape, named_dims, observed)
        distribution = distribution.with_shape(shape)
        dims = self._bind(named_dims, shape, name)
        for what, value in {**declaration.given, "observed": declaration.observed}.items():
            self.dimensions.require_order(what, value, dims)
        self.row_indexes.notice(declaration.observed, f"the observations of {name!r}")
        self.row_indexes.require_paired(declaration.observed)

        support, narrowed = distribution.support, False
        if declaration.constraint is not None:
            support, narrowed = _narrow(name, distribution, declaration.constraint)
        self._require_own([*distribution.symbolic_arguments(), *bounds_of(support)])
        if observed is not None:
            observed = distribution.read_observations(observed)
            observed.flags.writeable = False
            check_support(observed, support, type(distribution).__name__)
            check_support(observed, distribution.observable, type(distribution).__name__)
            self._note_missing(name, observed)
            if not observed.size and self.stored is None:
                warn(
                    f"The observations of {name!r} are empty, of shape {shape}, so they tell the model nothing."
                )
        initval = None if declaration.initval is None else _initial_value(declaration.initval, shape, outcome)

        node = graph.placeholder(shape, name=name)
        self._own_nodes.add(node)
        density = _density(distribution, support, narrowed, node, outcome, observed)
        if isinstance(density, Node):
            self._require_own([density])
        self._claim(name)
        self.row_indexes.labelled.keep_observed(name, declaration.observed, len(shape))
        self.variables[name] = Variable(
            name,
            node,
            dims,
            users_line(),
            distribution,
            support,
            narrowed,
            initval,
            outcome,
            observed,
            density,
        )
        return Tensor(node)

    def add_deterministic(self, name: str, value: Value, dims: Dims = None, store: bool = True) -> Tensor:
        quantity = self.deterministics[name] = self._quantity(name, value, dims, store)
        return Tensor(quantity.node)

    def add_potential(self, name: str, logp: Value) -> Tensor:
        with blame(name):
            if (node := to_node(logp)).dtype is graph.BOOL:
                raise ModelError(
                    "A Potential is a log density, not a condition. Use where(condition, 0, -inf)."
                )
        warn_of_stray_pairs(name, node, self._free_of_pairs)
        self.potentials[name] = self._quantity(name, Tensor(node), None, False)
        return Tensor(node)

    def add_constant(self, table: dict[str, Constant], name: str, values: np.ndarray, dims: Dims) -> None:
        self._check_name(name)
        table[name] = Constant(values, self._bind(as_dim_names(dims), values.shape, name))
        self._claim(name)

    def add_dim(self, name: str, labels: Any) -> np.ndarray:
        self._check_dim(name)
        self.derived.clear()
        return self.dimensions.declare(name, labels)

    def adopt_dims(self, name: str, value: Any, dims: Dims) -> DimNames | None:
        def is_free(dim: str) -> bool:
            return dim not in (name, *_RESERVED) and dim not in self._taken and "/" not in dim

        return self.dimensions.adopt(value, as_dim_names(dims), is_free)

    def require_variables(self) -> None:
        if not self.variables:
            raise ModelError('The model has no variables. Declare some, such as px.Normal("mu", 0, 1).')

    def _require_own(self, nodes: list[Node] | tuple[Node, ...]) -> None:
        """Refuse nodes that depend on a symbolic value from outside this model."""
        new = graph.topological_order([node for node in nodes if not node.constant], self._own_nodes)
        for node in new:
            if node.op is PLACEHOLDER:
                if other := node.attrs["name"]:
                    raise ModelError(
                        f"It uses {other!r}, a variable of another model. Declare it in this one."
                    )
                raise ModelError(
                    "It uses a value from inside px.scan or a traced function. Declare it outside."
                )
        self._own_nodes.update(new)
        require_few_operations(len(self._own_nodes))

    def _quantity(self, name: str, value: Value, dims: Dims, store: bool) -> Quantity:
        with blame(name):
            self._check_name(name)
            node = to_node(value)
            self._require_own([node])
            quantity = Quantity(
                name, node, self._bind(as_dim_names(dims), node.shape, name), users_line(), store
            )
        self._claim(name)
        return quantity

    def _shape(
        self, distribution: Distribution, given: Any, dims: DimNames | None, observed: np.ndarray | None
    ) -> Shape:
        shape = None if given is None else as_shape(given)
        own = distribution.shape if distribution.has_shape else None
        if observed is not None:
            if shape not in (None, observed.shape):
                raise ModelError(f"It has shape={shape}, but the observations have shape {observed.shape}.")
            if own is not None and not broadcasts_to(own, observed.shape):
                raise ModelError(
                    f"Its arguments have shape {own}, but the observations have shape {observed.shape}. The "
                    "arguments must broadcast to the observations; look for an extra axis of length 1."
                )
            return observed.shape
        if shape is not None:
            return shape
        return distribution.shape if dims is None else self.dimensions.shape_of(dims, own or ())

    def _bind(self, dims: DimNames | None, shape: Shape, owner: str) -> DimNames:
        for dim in filter(None, dims or ()):
            if dim == owner:
                raise ModelError("It has the same name as one of its dims. Rename one of them.")
            self._check_dim(dim)
        return self.dimensions.bind(dims, shape)

    def _note_missing(self, name: str, observed: np.ndarray) -> None:
        if count := np.count_nonzero(np.isnan(observed)):
            with blame(imputed := unobserved_name(name)):
                self._check_name(imputed)
            self._taken.add(imputed)
            if self.stored is None:
                warn(
                    f"{name!r} is missing {count} of its {observed.size} values. "
                    f"They are imputed as {imputed!r}."
                )

    def _check_name(self, name: str) -> None:
        _check_spelling(name)
        if name in self._taken:
            raise ModelError("The model has this name already. Give each variable its own.")
        if name in self.dimensions.lengths:
            raise ModelError("The model has a dim of this name. Rename one of them.")

    def _check_dim(self, name: str) -> None:
        _check_spelling(name)
        if name in self._taken:
            raise ModelError(f"The dim {name!r} has the name of a variable. Rename one of them.")

    def _claim(self, name: str) -> None:
        self._taken.add(name)
        self.names.append(name)
        self.derived.clear()


def _check_spelling(name: str) -> None:
    if not isinstance(name, str) or not name:
        raise ModelError(f"A name is a string that is not empty, not {name!r}.")
    if "/" in name:
        raise ModelError(
            f"The name {name!r} has a slash, which separates groups in a saved fit. Use another."
        )
    if name in _RESERVED:
        raise ModelError(f"The name {name!r} is a dim of every fit. Use another.")


def _narrow(name: str, distribution: Distribution, constraint: Constraint) -> tuple[Constraint, bool]:
    support, cuts = narrow(distribution.support, constraint)
    if len(distribution.shape) < support.event_rank:
        raise ModelError(f"A value of shape {distribution.shape} cannot be {support}. Give shape= or dims=.")
    for bound in bounds_of(support):
        if not broadcasts_to(bound.shape, distribution.shape):
            raise ModelError(f"Its shape is {distribution.shape}, but a bound has shape {bound.shape}.")
    if cuts and distribution.symbolic_arguments():
        warn(
            f"The constraint on {name!r} cuts the support of a {type(distribution).__name__} with random "
            "arguments. The density is not renormalised, which shifts their posterior. For a truncated "
            "distribution, use px.Truncated."
        )
    return support, cuts


def _density(
    distribution: Distribution,
    support: Constraint,
    narrowed: bool,
    node: Node,
    outcome: bool,
    observed: np.ndarray | None,
) -> Node | PyxmcError:
    """Made at once, while what a user's function closes over is as it was on that line.

    An error is kept until the model is fitted, since a model that is only drawn from needs no density.
    """
    try:
        if not outcome:
            return distribution.log_density(node, in_support=True)
        if observed is None:
            return DataError("It is an outcome, but observed=None. Pass its data to fit the model.")
        value = node if np.isnan(observed).any() else graph.data(observed, copy=False)
        return density_of_observed(distribution, support, narrowed, value)
    except ModelError as error:
        return error.with_traceback(None)


def _initial_value(value: Value, shape: Shape, outcome: bool) -> np.ndarray:
    if outcome:
        raise ModelError("It is observed, so it takes no initval.")
    if not (node := to_node(value)).constant:
        raise ModelError("initval= takes numbers, but this depends on a variable.")
    if not broadcasts_to(node.shape, shape):
        raise ModelError(f"Its shape is {shape}, but its initval has shape {node.shape}.")
    return np.broadcast_to(graph.evaluate([node])[0].astype(np.float64), shape)
