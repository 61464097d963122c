"""Sets of values: the support of a distribution, what its arguments may be, and `constraint=`."""

from pyxmc.distributions.constraints.base import Array as Array
from pyxmc.distributions.constraints.base import Constraint, array
from pyxmc.distributions.constraints.base import all_of_last as all_of_last
from pyxmc.distributions.constraints.base import sum_of_last as sum_of_last
from pyxmc.distributions.constraints.matrices import CholeskyCorr as CholeskyCorr
from pyxmc.distributions.constraints.matrices import Correlation as Correlation
from pyxmc.distributions.constraints.matrices import PackedCholesky as PackedCholesky
from pyxmc.distributions.constraints.matrices import (
    cholesky_corr,
    correlation,
    lower_cholesky,
    packed_cholesky,
    positive_definite,
)
from pyxmc.distributions.constraints.scalars import Circular as Circular
from pyxmc.distributions.constraints.scalars import IntegerInterval as IntegerInterval
from pyxmc.distributions.constraints.scalars import Interval as Interval
from pyxmc.distributions.constraints.scalars import (
    boolean,
    circular,
    extended_real,
    greater_than,
    integer,
    integer_interval,
    interval,
    less_than,
    nonnegative,
    nonnegative_integer,
    open_unit_interval,
    positive,
    positive_integer,
    real,
    unit_interval,
)
from pyxmc.distributions.constraints.scalars import is_infinite as is_infinite
from pyxmc.distributions.constraints.vectors import Ordered as Ordered
from pyxmc.distributions.constraints.vectors import Simplex as Simplex
from pyxmc.distributions.constraints.vectors import SumToZero as SumToZero
from pyxmc.distributions.constraints.vectors import counts, ordered, positive_ordered, simplex, sum_to_zero

__all__ = [
    "Constraint",
    "array",
    "boolean",
    "cholesky_corr",
    "circular",
    "correlation",
    "counts",
    "extended_real",
    "greater_than",
    "integer",
    "integer_interval",
    "interval",
    "less_than",
    "lower_cholesky",
    "nonnegative",
    "nonnegative_integer",
    "open_unit_interval",
    "ordered",
    "packed_cholesky",
    "positive",
    "positive_definite",
    "positive_integer",
    "positive_ordered",
    "real",
    "simplex",
    "sum_to_zero",
    "unit_interval",
]
