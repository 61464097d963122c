"""Holding a GPU to the CPU. Each driver compiles a shader in its own way, and one has been seen to get it wrong."""

from __future__ import annotations

import numpy as np

from pyxmc.inference.adaptation.recentring import Recentring
from pyxmc.inference.run import Samples
from pyxmc.modelling import JointDensity
from pyxmc.modelling.centring import Centring
from pyxmc.modelling.evaluation import evaluate_at

_ABSOLUTE = 0.01  # a percent of the density
_RELATIVE = 1e-10  # for the rounding of long sums


def disagreement(joint: JointDensity, centring: Centring | None, samples: Samples) -> str | None:
    """A warning's message, unless NumPy finds the log density that the first chain gave for its last draw.

    The gradient is not compared: a wrong one slows a sampler, and does not change what it samples.
    """
    points, tuning = samples.last_points[:1].copy(), samples.adapted.tuning
    if centring and tuning:
        Recentring(centring, tuning.form).restore(points, np.zeros(1))  # the kept lp is natural already
    found = float(samples.statistics["lp"][0, -1])
    expected = float(evaluate_at([joint.logp], {joint.position: points[0]})[0])
    if abs(found - expected) <= _ABSOLUTE + _RELATIVE * abs(found):
        return None
    return (
        f"Do not trust these draws: at one of them the log density is {found:.10g} on {samples.device}, and "
        f"{expected:.10g} in NumPy. Either the model loses its digits to rounding, as with a covariance matrix that "
        "is nearly singular, or the GPU's driver has compiled it wrongly. Sample with backend='native' and compare."
    )
