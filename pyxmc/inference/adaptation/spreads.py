"""The variances of a window's points and gradients, within each chain."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyxmc.backends import Chains
from pyxmc.backends.protocol import MANY_CHAINS

type Variances = tuple[np.ndarray, np.ndarray]

_FIELDS = ("point_squares", "gradient_squares")


@dataclass(frozen=True)
class Fetched:
    points: np.ndarray
    gradients: np.ndarray

    def of_each(self) -> Variances:
        return self.points, self.gradients

    def pooled(self, chosen: np.ndarray) -> Variances:
        return self.points[chosen].mean(axis=0), self.gradients[chosen].mean(axis=0)


class OnDevice:
    """They stay with the chains, which also pool them. Valid until the chains make their next draw."""

    def __init__(self, chains: Chains, average: Callable[[str, np.ndarray], np.ndarray], draws: int) -> None:
        self._chains, self._average, self._draws = chains, average, draws
        self._pooled: dict[bytes, Variances] = {}

    def of_each(self) -> Variances:
        return _fetch(self._chains, self._draws).of_each()

    def pooled(self, chosen: np.ndarray) -> Variances:
        if (key := chosen.tobytes()) not in self._pooled:
            points, gradients = (
                self._average(field, chosen / (chosen.sum() * self._draws)) for field in _FIELDS
            )
            self._pooled[key] = points, gradients
        return self._pooled[key]


type Spread = Fetched | OnDevice


def spread_of(chains: Chains, count: int, draws: int) -> Spread:
    if count >= MANY_CHAINS and (average := getattr(chains, "average", None)):
        return OnDevice(chains, average, draws)
    return _fetch(chains, draws)


def _fetch(chains: Chains, draws: int) -> Fetched:
    return Fetched(*(chains.read(field) / draws for field in _FIELDS))
