"""Bayesian models, sampled with NUTS in f64 as native code or on any Vulkan GPU."""

from pyxmc import gp, math  # noqa: F401
from pyxmc.api.functions import *  # noqa: F403
from pyxmc.distributions import *  # noqa: F403  (its __all__ is the one list of distributions)
from pyxmc.errors import BackendError, DataError, ModelError, PyxmcError, PyxmcWarning, SamplingError  # noqa: F401
from pyxmc.math.ode import odeint  # noqa: F401
from pyxmc.math.scanning import scan  # noqa: F401
from pyxmc.modelling import Deterministic, Model, Potential, coord, data, frozen, index, model  # noqa: F401
