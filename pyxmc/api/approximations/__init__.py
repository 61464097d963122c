"""The methods of inference besides `px.sample`."""

from pyxmc.api.approximations.normals import advi, laplace, pathfinder
from pyxmc.api.approximations.optimizing import optimize
from pyxmc.api.approximations.tempering import smc

__all__ = ["advi", "laplace", "optimize", "pathfinder", "smc"]
