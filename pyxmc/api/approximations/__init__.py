"""The methods of inference besides `px.sample`."""

from pyxmc.api.approximations.normals import advi, laplace, pathfinder
from pyxmc.api.approximations.optimizing import optimize

__all__ = ["advi", "laplace", "optimize", "pathfinder"]
