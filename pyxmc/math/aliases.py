"""Other names that NumPy and PyMC have for the functions and constants of px.math."""

from math import e, inf, nan, pi

from pyxmc.math.construction import asarray as array
from pyxmc.math.elementwise import absolute as abs
from pyxmc.math.elementwise import deg2rad as radians
from pyxmc.math.elementwise import divide as true_divide
from pyxmc.math.elementwise import equal as eq
from pyxmc.math.elementwise import greater as gt
from pyxmc.math.elementwise import greater_equal as ge
from pyxmc.math.elementwise import less as lt
from pyxmc.math.elementwise import less_equal as le
from pyxmc.math.elementwise import logical_and as and_
from pyxmc.math.elementwise import logical_or as or_
from pyxmc.math.elementwise import mod as remainder
from pyxmc.math.elementwise import not_equal as neq
from pyxmc.math.elementwise import power as pow
from pyxmc.math.elementwise import rad2deg as degrees
from pyxmc.math.elementwise import sign as sgn
from pyxmc.math.elementwise import square as sqr
from pyxmc.math.elementwise import where as switch
from pyxmc.math.linalg import inv as matrix_inverse
from pyxmc.math.shapes import ravel as flatten

newaxis = None

__all__ = [
    "abs",
    "and_",
    "array",
    "degrees",
    "e",
    "eq",
    "flatten",
    "ge",
    "gt",
    "inf",
    "le",
    "lt",
    "matrix_inverse",
    "nan",
    "neq",
    "newaxis",
    "or_",
    "pi",
    "pow",
    "radians",
    "remainder",
    "sgn",
    "sqr",
    "switch",
    "true_divide",
]
