"""The methods of inference besides `px.sample`."""

from pyxmc.api.approximations.normals import pathfinder

__all__ = ["pathfinder"]
