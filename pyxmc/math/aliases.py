"""Other names that NumPy and PyMC have for the functions and constants of px.math."""

from math import e, inf, nan, pi

from pyxmc.math import construction, elementwise, linalg, shapes

abs = elementwise.absolute
pow = elementwise.power
remainder = elementwise.mod
true_divide = elementwise.divide
radians = elementwise.deg2rad
degrees = elementwise.rad2deg
array = construction.asarray
newaxis = None

switch = elementwise.where
sqr = elementwise.square
sgn = elementwise.sign
eq = elementwise.equal
neq = elementwise.not_equal
lt = elementwise.less
le = elementwise.less_equal
gt = elementwise.greater
ge = elementwise.greater_equal
and_ = elementwise.logical_and
or_ = elementwise.logical_or
flatten = shapes.ravel
matrix_inverse = linalg.inv

__all__ = ["e", "inf", "nan", "pi"]
