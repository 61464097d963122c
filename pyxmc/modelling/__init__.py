"""The model language: variables, data, dims and their checks, and the joint density that they define."""

from pyxmc.modelling.definition import Model, model
from pyxmc.modelling.joint import JointDensity, joint_density
from pyxmc.modelling.statements import Deterministic, Potential, coord, data, frozen, index

__all__ = [
    "Deterministic",
    "JointDensity",
    "Model",
    "Potential",
    "coord",
    "data",
    "frozen",
    "index",
    "joint_density",
    "model",
]
