"""Carrying random walks and autoregressions on from their fitted values."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np

from pyxmc.distributions.base import Distribution
from pyxmc.errors import ModelError
from pyxmc.math.tensor import value_of
from pyxmc.modelling.blame import warn
from pyxmc.modelling.labels import keys, listed
from pyxmc.prediction.drawing import Drawer
from pyxmc.prediction.fitted import Axis, Match
from pyxmc.prediction.tiles import Tile


def check_times(name: str, axis: Axis) -> None:
    """Require that new labels follow the fitted ones, since each is taken as the next step."""
    if not axis.new.any():
        return
    first, last = int(np.argmax(axis.new)), len(axis.fitted_labels) - 1
    follows = axis.new[first:].all() and (first == 0 or axis.places[first - 1] == last)
    times = _times(axis.fitted_labels, axis.labels[axis.new])
    steps = None if times is None else np.diff(times).astype(np.float64)
    regular = steps is not None and last > 0 and bool((steps[:last] > 0).all())
    if not follows or (steps is not None and regular and (steps <= 0).any()):
        raise ModelError(
            f"A series goes on from its last fitted label, {keys(axis.fitted_labels)[-1]!r}, but {axis.dim!r} has "
            f"the new labels {listed(keys(axis.labels[axis.new]))} among {listed(keys(axis.labels))}. Declare "
            "the dim with that label and then the new ones, in the order of time."
        )
    if steps is not None and regular and (gaps := steps[last:] > 1.5 * steps[:last].max()).any():
        warn(
            f"{name!r} takes one step for each new label of {axis.dim!r}, but there is a gap before "
            f"{keys(axis.labels[axis.new][gaps])[0]!r}. Declare the dim with every step up to the last."
        )


def _times(fitted: np.ndarray, new: np.ndarray) -> np.ndarray | None:
    """The labels as times, if they are numbers, dates, periods, or text such as "2025-01" or "week 9"."""
    kinds = {fitted.dtype.kind, new.dtype.kind}
    if kinds in ({"M"}, {"m"}) or kinds <= set("iuf"):
        return np.concatenate([fitted, new])
    labels = keys(fitted) + keys(new)
    if all(hasattr(label, "ordinal") for label in labels):
        return np.array([label.ordinal for label in labels])
    text = list(map(str, labels))
    parts = [re.split(r"(\d+)", label) for label in text]
    if all(len(each) == 3 and each[::2] == parts[0][::2] for each in parts):
        return np.array([float(each[1]) for each in parts])
    with suppress(ValueError):
        return np.array(text, "datetime64")
    return None


def continue_series(drawer: Drawer, match: Match, tile: Tile) -> np.ndarray:
    """Each series over all the fitted times and then the new ones, at the model's labels."""
    given, rng, time = drawer.given(tile), tile.generator(drawer.variable.name), match.axes[-1]
    fitted, ahead = len(time.fitted_labels), np.count_nonzero(time.new)
    series = np.empty((*given.batch_shape, fitted + ahead))
    known = match.known(-1)[..., None]
    if not known.all():
        start, order = given.values["init_dist"], _recurrence(given)[1].shape[-1]
        # Only an autoregression's scalar start has an axis for the first values in its batch.
        size = given.batch_shape + (order,) * given.arguments["init_dist"].event_rank
        series[..., :order] = start.draw_batch(rng, size).reshape(*given.batch_shape, order)
        _fill(given, series[..., :fitted], order, rng)
    np.copyto(series[..., :fitted], match.at(tile.rows, -1), where=known)
    _fill(given, series, fitted, rng)
    return series[..., np.where(time.new, fitted + np.cumsum(time.new) - 1, time.places)]


def _recurrence(given: Distribution) -> tuple[np.ndarray, np.ndarray]:
    """The intercept, and the coefficient of each lag."""
    if "rho" not in given.values:
        return value_of(given.values["mu"].node), np.ones(1)
    rho = value_of(given.values["rho"].node)
    return (rho[..., 0], rho[..., 1:]) if vars(given)["constant"] else (np.zeros(()), rho)


def _fill(given: Distribution, series: np.ndarray, start: int, rng: np.random.Generator) -> None:
    (intercept, lags), sigma = _recurrence(given), value_of(given.values["sigma"].node)
    for time in range(start, series.shape[-1]):
        recent = series[..., time - lags.shape[-1] : time][..., ::-1]
        series[..., time] = rng.normal(intercept + (lags * recent).sum(axis=-1), sigma, given.batch_shape)
