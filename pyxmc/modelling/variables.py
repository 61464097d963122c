"""The things that a model holds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyxmc.distributions.base import Distribution
from pyxmc.distributions.constraints import Constraint
from pyxmc.errors import PyxmcError
from pyxmc.graph import Node
from pyxmc.modelling.blame import Line
from pyxmc.modelling.dimensions import DimNames


@dataclass(frozen=True, eq=False)
class Variable:
    """A random variable. Whatever uses it depends on its placeholder, even if it is observed."""

    name: str
    node: Node
    dims: DimNames
    line: Line
    distribution: Distribution  # broadcast to the variable's shape
    support: Constraint  # the distribution's, narrowed by `constraint=`
    narrowed: bool
    initval: np.ndarray | None
    outcome: bool  # `observed` was passed, even as None
    observed: np.ndarray | None  # NaN where missing
    density: Node | PyxmcError  # the log density of each event, or why there is none


@dataclass(frozen=True, eq=False)
class Quantity:
    """A Deterministic or a Potential."""

    name: str
    node: Node
    dims: DimNames
    line: Line
    store: bool = True


@dataclass(frozen=True, eq=False)
class Constant:
    """An array named by `px.data` or `px.frozen`."""

    values: np.ndarray
    dims: DimNames
