"""A low-rank or dense metric, as a linear change of coordinates round the gradient. The kernel is only diagonal.

point = shift + position + Σ stretches[k] (projections[k] · position), over `rank` directions. Or, with `dense_rows`
equal to the dimension, point = shift + A position, where `projections` holds A and `stretches` its transpose.
"""

import numpy as np

from pyxmc.inference.nuts.state import Chain, Settings
from pyxmc.loops.language import combine_rows


def find_point(chain: Chain, settings: Settings) -> None:
    if settings.dense_rows > 0:
        chain.point[:] = settings.shift + combine_rows(
            settings.stretches, chain.position, settings.dense_rows
        )
    else:
        chain.point[:] = settings.shift + chain.position
        for k in range(settings.rank):
            chain.point += np.dot(settings.projections[k], chain.position) * settings.stretches[k]


def pull_back_gradient(chain: Chain, settings: Settings) -> None:
    if settings.dense_rows > 0:
        chain.gradient[:] = combine_rows(settings.projections, chain.point_gradient, settings.dense_rows)
    else:
        chain.gradient[:] = chain.point_gradient
        for k in range(settings.rank):
            chain.gradient += np.dot(settings.stretches[k], chain.point_gradient) * settings.projections[k]
