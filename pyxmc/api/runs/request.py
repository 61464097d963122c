"""The arguments of `px.sample`, as they were given."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pyxmc.backends import Backend
from pyxmc.inference.memory import parse_bytes
from pyxmc.inference.options import Options, available_cores, checked_seed, require_flag
from pyxmc.modelling import Model

if TYPE_CHECKING:
    import xarray as xr

type Init = Mapping[str, Any] | Sequence[Mapping[str, Any]] | Literal["pathfinder"] | xr.DataTree | None


@dataclass(frozen=True)
class Request:
    model: Model
    draws: int
    tune: int | None
    chains: int
    cores: int | None
    seed: int | None
    backend: str | Backend | None
    sampler: str
    metric: str
    target_accept: float | None
    max_treedepth: int
    n_steps: int | None
    init: Init
    var_names: Iterable[str] | None
    thin: int
    rewrites: bool
    device: int | str | None
    layout: str | None
    max_memory: int | float | str | None
    progress: bool
    checkpoint: str | os.PathLike[str] | None
    executor: Any

    @property
    def named_backend(self) -> str | Backend | None:
        """By the call, or else by this process's environment."""
        return (os.environ.get("PYXMC_BACKEND") or None) if self.backend is None else self.backend

    def options(self) -> Options:
        """The numbers among them, checked. With no seed, each call has a new one."""
        require_flag("rewrites", self.rewrites)
        require_flag("progress", self.progress)
        return Options(
            draws=self.draws,
            tune=self.tune,
            chains=self.chains,
            cores=available_cores() if self.cores is None else self.cores,
            seed=checked_seed(self.seed),
            metric=self.metric,
            target_accept=self.target_accept,
            max_treedepth=self.max_treedepth,
            thin=self.thin,
            layout=self.layout,
            max_memory=None if self.max_memory is None else parse_bytes(self.max_memory),
            sampler=self.sampler,
            n_steps=self.n_steps,
        )
