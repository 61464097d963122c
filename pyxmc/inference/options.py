"""The settings of a run, checked."""

from __future__ import annotations

import numbers
import os
import secrets
from dataclasses import dataclass
from typing import Any

from pyxmc.errors import SamplingError

METRICS = ("auto", "diag", "low_rank", "dense")
SAMPLERS = ("nuts", "hmc")
_DEEPEST_TREE = 30  # leaves are counted in 32 bits
_MOST_DRAWS = 2**30


def require_whole(name: str, value: Any, least: int, most: int = _MOST_DRAWS) -> int:
    """As a Python integer, since NumPy's overflow."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise SamplingError(f"{name} must be a whole number from {least} to {most}, but it is {value!r}.")
    return int(value)


def require_flag(name: str, value: Any) -> bool:
    if isinstance(value, str):  # "False" would be true
        raise SamplingError(f"{name} must be True or False, but it is {value!r}.")
    return bool(value)


@dataclass(frozen=True)
class Options:
    draws: int
    tune: int | None
    chains: int
    cores: int
    seed: int  # from `checked_seed`
    metric: str
    target_accept: float | None
    max_treedepth: int
    thin: int
    layout: str | None = None
    max_memory: int | None = None
    sampler: str = "nuts"
    n_steps: int | None = None

    def __post_init__(self) -> None:
        for name in ("draws", "chains", "cores"):
            require_whole(name, getattr(self, name), 1)
        require_whole("tune", 0 if self.tune is None else self.tune, 0)
        require_whole("max_treedepth", self.max_treedepth, 1, _DEEPEST_TREE)
        require_whole("thin", self.thin, 1, self.draws)
        self._check_sampler()
        for name in ("draws", "tune", "chains", "cores", "max_treedepth", "thin", "n_steps"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, int(value))  # NumPy's integers overflow
        if self.metric not in METRICS:
            raise SamplingError(f"metric is {self.metric!r}. Choose one of {', '.join(map(repr, METRICS))}.")
        if (target := self.target_accept) is not None:
            if not (isinstance(target, numbers.Real) and 0 < target < 1):
                raise SamplingError(f"target_accept must be between 0 and 1, but it is {target!r}.")
            object.__setattr__(self, "target_accept", float(target))

    @property
    def kept(self) -> int:
        """Draws of each chain."""
        return self.draws // self.thin

    def _check_sampler(self) -> None:
        if self.sampler not in SAMPLERS:
            raise SamplingError(f"sampler is {self.sampler!r}. Choose {' or '.join(map(repr, SAMPLERS))}.")
        if self.sampler == "nuts":
            if self.n_steps is not None:
                raise SamplingError("NUTS chooses its own n_steps. Leave it out, or give sampler='hmc'.")
        elif self.n_steps is None:
            raise SamplingError("sampler='hmc' needs n_steps, the number of leapfrog steps in a draw.")
        else:
            require_whole("n_steps", self.n_steps, 1)


def checked_seed(seed: int | None) -> int:
    return secrets.randbits(63) if seed is None else require_whole("seed", seed, 0, 2**63 - 1)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
