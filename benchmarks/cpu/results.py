"""What was measured, and its files. Each figure records which invocation of the benchmark gave it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from benchmarks.cpu.judging import MAX_RHAT

FIGURES_FILE = "results.json"
# Too many numbers for the JSON. A merged rerun is checked against them.
ESTIMATES_FILE = "estimates.npz"


@dataclass
class Run:
    """One seed. `z` is None while there is nothing to check the posterior against."""

    seed: int
    seconds: float
    cpu_seconds: float
    gradients: int
    divergences: int
    ess: float
    rhat: float
    z_limit: float
    z: float | None = None

    @property
    def converged(self) -> bool:
        return self.rhat <= MAX_RHAT

    @property
    def passed(self) -> bool:
        return self.converged and (self.z is None or self.z <= self.z_limit)


@dataclass
class Series:
    """A contender's runs of one case. `stopped` says why a further run gave nothing."""

    invocation: int
    runs: list[Run] = field(default_factory=list)
    stopped: str | None = None


@dataclass
class Timing:
    invocation: int
    seconds: list[float] = field(default_factory=list)
    stopped: str | None = None


@dataclass
class Memory:
    invocation: int
    rows: int
    columns: int
    data_bytes: int
    peak_bytes: int


@dataclass
class Roofline:
    """A logistic gradient, and the most that one core can read and multiply."""

    invocation: int
    rows: int
    columns: int
    seconds: float
    data_bytes: int
    bytes_per_second: float
    flops_per_second: float


@dataclass
class Results:
    """`sampling` is by case and contender, `compiling` by case and library, and `whole_process` by library."""

    invocations: list[dict[str, Any]] = field(default_factory=list)
    sampling: dict[str, dict[str, Series]] = field(default_factory=dict)
    compiling: dict[str, dict[str, Timing]] = field(default_factory=dict)
    whole_process: dict[str, Timing] = field(default_factory=dict)
    memory: list[Memory] = field(default_factory=list)
    rooflines: list[Roofline] = field(default_factory=list)
    estimates: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def invocation(self) -> int:
        """The number of the latest, from 1."""
        return len(self.invocations)

    def sources(self) -> set[int]:
        """The invocations whose figures are still here."""
        groups: list[Any] = [*self.sampling.values(), *self.compiling.values(), self.whole_process]
        figures = [*(figure for group in groups for figure in group.values()), *self.memory, *self.rooflines]
        return {figure.invocation for figure in figures}

    def save(self, folder: Path) -> None:
        figures = {name: value for name, value in vars(self).items() if name != "estimates"}
        draft = folder / "draft"
        with draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **self.estimates)
        draft.replace(folder / ESTIMATES_FILE)
        draft.write_text(json.dumps(figures, default=asdict, indent=1) + "\n")
        draft.replace(folder / FIGURES_FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = json.loads((folder / FIGURES_FILE).read_text())
        with np.load(folder / ESTIMATES_FILE) as file:
            estimates = dict(file)
        return cls(
            stored["invocations"],
            {
                case: {name: Series(**s | {"runs": [Run(**r) for r in s["runs"]]}) for name, s in row.items()}
                for case, row in stored["sampling"].items()
            },
            {case: _timings(row) for case, row in stored["compiling"].items()},
            _timings(stored["whole_process"]),
            [Memory(**figure) for figure in stored["memory"]],
            [Roofline(**figure) for figure in stored["rooflines"]],
            estimates,
        )


def estimates_key(case: str, contender: str, seed: int) -> str:
    return f"{case}.{contender}.{seed}"


def _timings(stored: dict[str, Any]) -> dict[str, Timing]:
    return {library: Timing(**timing) for library, timing in stored.items()}
