"""The samplers that are compared.

A module `with_LIBRARY` has `prepare(job, **options)`, which returns a `Sampler` and the seconds that compiling
took. It imports its library, so only a worker imports it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

CHAINS = 4
STAN_PROGRAMS = Path(__file__).parent / "stan"


@dataclass(frozen=True)
class Contender:
    """`library` names a module here, `packages` what it needs, and `options` go to its `prepare`."""

    label: str
    library: str
    packages: tuple[str, ...]
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def ours(self) -> bool:
        return self.library == "pyxmc"


@dataclass(frozen=True)
class Job:
    """What a worker samples. `folder` is for the library's files, and `limit` the seconds for a run."""

    case: str
    small: bool
    draws: int
    cores: int
    folder: Path
    limit: float = 0


@dataclass(frozen=True)
class Draws:
    """One run. Arrays have shape (chain, draw, ...), and `gradients` includes the warm-up's.

    `late_compile_seconds` went on code that `prepare` had not compiled. They are not part of `seconds`.
    """

    posterior: dict[str, np.ndarray]
    seconds: float
    cpu_seconds: float
    gradients: int
    divergences: int
    late_compile_seconds: float = 0


type Sampler = Callable[[int], Draws]

CONTENDERS = {
    "pyxmc": Contender("pyxmc", "pyxmc", ("llvmlite",), {"rewrites": True}),
    "pyxmc_plain": Contender("pyxmc, no rewrites", "pyxmc", ("llvmlite",), {"rewrites": False}),
    "cmdstan": Contender("CmdStan", "cmdstan", ("cmdstanpy",)),
    "stanli": Contender("stanli", "stanli", ("stanli",)),
    "nutpie": Contender("nutpie", "nutpie", ("nutpie", "pymc", "numba"), {"adaptation": "diag"}),
    "nutpie_low_rank": Contender(
        "nutpie, low rank", "nutpie", ("nutpie", "pymc", "numba"), {"adaptation": "low_rank"}
    ),
    "numpyro": Contender("NumPyro", "numpyro", ("numpyro", "jax")),
}
