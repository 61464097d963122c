"""Drawing the elements of a latent that have new labels, given those that were fitted."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from pyxmc import math
from pyxmc.distributions import AR, GaussianRandomWalk, MvNormal
from pyxmc.distributions.base import Distribution
from pyxmc.errors import ModelError
from pyxmc.math.tensor import Tensor, value_of
from pyxmc.modelling.labels import keys, listed
from pyxmc.prediction.drawing import Drawer
from pyxmc.prediction.fitted import Match
from pyxmc.prediction.forecasts import check_times, continue_series
from pyxmc.prediction.tiles import Tile


def with_new_levels(drawer: Drawer, match: Match) -> Callable[[Tile], np.ndarray]:
    """What gives the whole latent at a tile of draws."""
    variable = drawer.variable
    distribution = variable.distribution
    rank = max(distribution.event_rank, variable.support.event_rank)
    joint = match.axes[len(match.axes) - rank :]
    if isinstance(distribution, GaussianRandomWalk | AR) and not variable.narrowed:
        check_times(variable.name, joint[0])
        return partial(continue_series, drawer, match)
    is_normal = isinstance(distribution, MvNormal) and not variable.narrowed
    for axis in joint:
        if is_normal and axis.new.any() and not axis.is_whole:
            left_out = np.delete(axis.fitted_labels, axis.places[~axis.new])
            raise ModelError(
                f"Its new elements depend on all the fitted ones, but {axis.dim!r} lacks {listed(keys(left_out))}. "
                "Declare the dim with all its fitted labels as well as the new ones."
            )
        if not is_normal and (axis.new.any() or not axis.is_whole):
            kind = f"{'constrained ' * variable.narrowed}{type(distribution).__name__}"
            raise ModelError(
                f"The elements of this {kind} depend on each other along {axis.dim!r}, so it cannot be extended "
                f"from the labels {listed(keys(axis.fitted_labels))} to {listed(keys(axis.labels))}. Fit it with "
                f"every label declared, or draw all of it anew with resample=[{variable.name!r}]."
            )
    return partial(_conditioned if is_normal and joint[0].new.any() else _independent, drawer, match)


def _independent(drawer: Drawer, match: Match, tile: Tile) -> np.ndarray:
    return np.where(match.known(), match.at(tile.rows), drawer.draw(tile))


def _conditioned(drawer: Drawer, match: Match, tile: Tile) -> np.ndarray:
    """Matheron's rule: a joint draw, moved by the regression of its new elements on the old ones' errors."""
    draws, fitted, new = drawer.draw(tile), match.at(tile.rows), match.axes[-1].new
    errors = np.where(match.known(), fitted - draws, 0.0)[..., ~new, None]
    columns = value_of(covariance_of(drawer.given(tile)).node)[..., ~new]
    draws[..., new] += (columns[..., new, :] @ np.linalg.solve(columns[..., ~new, :], errors))[..., 0]
    return np.where(match.known(), fitted, draws)


def covariance_of(normal: Distribution) -> Tensor:
    """Of an MvNormal, however its matrix was given."""
    if (factor := normal.values.get("chol")) is not None:
        return factor @ factor.mT
    if (precision := normal.values.get("tau")) is None:
        return normal.values["cov"]
    root = math.solve_triangular(math.cholesky(precision), np.eye(precision.shape[-1]), lower=True)
    return root.mT @ root
