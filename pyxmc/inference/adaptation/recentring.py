"""Choosing how far to non-centre each element, and carrying the chains over to the new form."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pyxmc.backends import Chains
from pyxmc.inference.adaptation.spreads import Fetched
from pyxmc.inference.adaptation.windows import Window
from pyxmc.modelling.centring import Centring, Form

_STEPS = 8  # weights are rounded to this many, so that both ends are met exactly
_FEWEST_SAMPLES = 8  # of a chain, for its own mean and variance
_LARGE_MEAN_MOVE = 0.25  # of the weights
_LARGE_MOVE = 0.6
_STALE_LOG_SCALE = 0.25


@dataclass(frozen=True)
class Change:
    window: Window  # as it would have been in the new form
    large: bool  # enough to call for another window


class Recentring:
    """The form in which the chains run. By default they start in the natural one."""

    def __init__(self, centring: Centring, form: Form[np.ndarray] | None = None) -> None:
        self._centring = centring
        self.form = form or centring.natural_form()

    def adopt(self, chains: Chains, form: Form[np.ndarray]) -> None:
        """Take the form of an earlier run. The caller must then install a metric."""
        points, _ = self._centring.convert(chains.read("chosen_point"), self.form, form)
        self._change(chains, form, points)

    def is_far_off(self, chains: Chains, window: Window) -> bool:
        """Whether the window shows a form that differs much from this one."""
        new = self._choose(*_samples(chains, window))
        return _is_large(np.abs(new.weights - self.form.weights)[self._centring.elements])

    def adapt(self, chains: Chains, window: Window, pooled: np.ndarray) -> Change | None:
        """Change the form if the window shows a better one. The caller must then install a metric."""
        centring, old = self._centring, self.form
        points, gradients = _samples(chains, window)
        new = self._choose(points[pooled], gradients[pooled])
        moves = np.abs(new.weights - old.weights)[centring.elements]
        partial = (new.weights > 0) & (new.weights < 1)  # at either end σ₀ makes no difference
        if not (moves.any() or (np.abs(new.log_scales - old.log_scales)[partial] > _STALE_LOG_SCALE).any()):
            return None
        current = chains.read("chosen_point")[:, None]
        converted, rise = centring.convert(np.concatenate([points, current], axis=1), old, new)
        points = converted[:, :-1]
        gradients = centring.convert_gradients(points, gradients, old, new)
        if not (np.isfinite(converted).all() and np.isfinite(gradients).all()):
            return None
        self._change(chains, new, converted[:, -1])
        return Change(_summarise(window, points, gradients, rise[:, :-1]), _is_large(moves))

    def _change(self, chains: Chains, form: Form[np.ndarray], points: np.ndarray) -> None:
        self.form = form
        chains.configure(**form._asdict())
        chains.write(chosen_point=points)

    def restore(self, points: np.ndarray, logp: np.ndarray) -> None:
        """Turn draws and their log densities into the natural model's, in place."""
        if self.form.weights.any():
            points[...], log_jacobian = self._centring.to_natural(points, self.form)
            logp -= log_jacobian

    def _choose(self, points: np.ndarray, gradients: np.ndarray) -> Form[np.ndarray]:
        elements = self._centring.elements
        weights, typical = (vector[elements] for vector in self.form)
        log_scale, own_slope = self._centring.scales_and_slopes(points, self.form)
        slope = gradients[..., elements] * np.exp(weights * (typical - log_scale))  # with respect to x
        share, typical = _prior_share(own_slope, slope), log_scale.mean(axis=(0, 1))
        known = np.isfinite(share) & np.isfinite(typical)  # elsewhere the window says nothing
        new = Form(*(vector.copy() for vector in self.form))
        new.weights[elements[known]] = np.rint(np.clip(share[known], 0.0, 1.0) * _STEPS) / _STEPS
        new.log_scales[elements[known]] = typical[known]
        return new


def _samples(chains: Chains, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The window's points and gradients, with their means put back."""
    return window.points + window.mean[:, None], window.gradients + chains.read("gradient_mean")[:, None]


def _is_large(moves: np.ndarray) -> bool:
    return bool(moves.mean() > _LARGE_MEAN_MOVE or moves.max() > _LARGE_MOVE)


def _prior_share(own_slope: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The part of each element's conditional precision that comes from its own distribution.

    In a normal model, this weight stops z from following μ, and its spread from following σ. By parts,
    cov(own slope, slope) is the mean curvature of the element's own density, and var(slope) that of the whole.
    Unlike a criterion with var(z) in it, this is not misled by correlations that a dense metric would remove.
    """
    own, whole = _about_mean(own_slope), _about_mean(slope)
    unit = whole / np.abs(whole).max(axis=(0, 1))  # squares could overflow
    return (own * unit).sum(axis=(0, 1)) / (whole * unit).sum(axis=(0, 1))


def _axes(samples: np.ndarray) -> tuple[int, ...]:
    """Moments are within chains, unless there are so many chains that a window keeps little of each."""
    return (1,) if samples.shape[1] >= _FEWEST_SAMPLES else (0, 1)


def _about_mean(samples: np.ndarray) -> np.ndarray:
    return samples - samples.mean(axis=_axes(samples), keepdims=True)


def _summarise(window: Window, points: np.ndarray, gradients: np.ndarray, rise: np.ndarray) -> Window:
    axes, shape = _axes(points), window.mean.shape
    return replace(
        window,
        logp=window.logp + rise.mean(axis=1),
        mean=np.broadcast_to(points.mean(axis=axes), shape),
        spread=Fetched(*(np.broadcast_to(x.var(axis=axes), shape) for x in (points, gradients))),
        points=_about_mean(points),
        gradients=_about_mean(gradients),
    )
