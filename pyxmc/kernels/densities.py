"""Log densities that have a kernel."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyxmc.graph import Node, ops
from pyxmc.kernels.named import NamedKernel


@NamedKernel
def normal_logpdf(x: Any, mu: Any, sigma: Any) -> Any:
    log = ops.log if isinstance(sigma, Node) else np.log
    z = (x - mu) / sigma
    return -0.5 * (z * z) - log(sigma) - 0.5 * math.log(2 * math.pi)
