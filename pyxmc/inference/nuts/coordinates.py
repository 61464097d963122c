"""A low-rank or dense metric, as a linear change of coordinates round the gradient.

point = shift + position + Σ stretches[k] (projections[k] · position). The kernel itself is only diagonal.
"""

import numpy as np

from pyxmc.inference.nuts.state import Chain, Settings


def find_point(chain: Chain, settings: Settings) -> None:
    chain.point[:] = settings.shift + chain.position
    for k in range(settings.rank):
        chain.point += np.dot(settings.projections[k], chain.position) * settings.stretches[k]


def pull_back_gradient(chain: Chain, settings: Settings) -> None:
    chain.gradient[:] = chain.point_gradient
    for k in range(settings.rank):
        chain.gradient += np.dot(settings.stretches[k], chain.point_gradient) * settings.projections[k]
