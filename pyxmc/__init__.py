"""Bayesian models, sampled with NUTS in f64 as native code or on any Vulkan GPU."""

from pyxmc import gp, math  # noqa: F401
from pyxmc.api.density import Density, compile  # noqa: F401
from pyxmc.api.functions import *  # noqa: F403
from pyxmc.api.sampling import sample  # noqa: F401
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
from pyxmc.math.ode import odeint  # noqa: F401
from pyxmc.math.scanning import scan  # noqa: F401
from pyxmc.modelling import Deterministic, Model, Potential, coord, data, frozen, index, model  # noqa: F401
from pyxmc.version import __version__  # noqa: F401
