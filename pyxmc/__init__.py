"""Bayesian models, sampled with NUTS in f64 as native code or on any Vulkan GPU."""

# ruff: noqa: F401

from pyxmc import fast, gp, math
from pyxmc.api.density import Density, compile
from pyxmc.api.functions import *  # noqa: F403
from pyxmc.api.sampling import sample
from pyxmc.distributions import *  # noqa: F403  (its __all__ is the one list of distributions)
from pyxmc.errors import (
    BackendError,
    ConvergenceWarning,
    DataError,
    ModelError,
    PyxmcError,
    PyxmcWarning,
    SamplingError,
)
from pyxmc.math.ode import odeint
from pyxmc.math.scanning import scan
from pyxmc.modelling import Deterministic, Model, Potential, coord, data, frozen, index, model
from pyxmc.version import __version__
