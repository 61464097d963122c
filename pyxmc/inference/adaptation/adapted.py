"""What warm-up leaves behind."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pyxmc.inference.adaptation.metrics import Metric
from pyxmc.modelling.centring import Form


@dataclass(frozen=True)
class Tuning:
    """All that chains need in order to draw, but for their positions."""

    metric: Metric  # after a very short warm-up it is diagonal, with a row of variances for each chain
    centre: np.ndarray  # of the coordinates that a metric with directions defines
    form: Form[np.ndarray] | None  # of centring, if the model has any
    step_sizes: np.ndarray  # by chain
    target_accept: float

    def of_chains(self, some: slice) -> Tuning:
        own = self.metric.variance.ndim == 2
        metric = Metric.diagonal(self.metric.variance[some]) if own else self.metric
        return replace(self, metric=metric, step_sizes=self.step_sizes[some])

    def pooled(self) -> Tuning:
        """For any number of chains: one metric and one step."""
        own = self.metric.variance.ndim == 2
        metric = Metric.diagonal(np.median(self.metric.variance, axis=0)) if own else self.metric
        return replace(self, metric=metric, step_sizes=np.sort(self.step_sizes)[[len(self.step_sizes) // 2]])

    def as_arrays(self) -> dict[str, np.ndarray]:
        """Fits and checkpoints hold these, so the names and their meanings must stay."""
        return {
            "variance": self.metric.variance,
            "directions": self.metric.directions,
            "eigenvalues": self.metric.eigenvalues,
            "centre": self.centre,
            "step_sizes": self.step_sizes,
            "target_accept": np.array(self.target_accept, float),
            **({"weights": self.form.weights, "log_scales": self.form.log_scales} if self.form else {}),
        }

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray], dim: int, chains: int) -> Tuning:
        """A KeyError or a ValueError if they are not those of such a run."""
        rank = arrays["eigenvalues"].size
        shapes = {
            "variance": (chains, dim) if arrays["variance"].ndim == 2 and not rank else (dim,),
            "directions": (rank, dim),
            "eigenvalues": (rank,),
            "centre": (dim,),
            "step_sizes": (chains,),
            "target_accept": (),
            **({"weights": (dim,), "log_scales": (dim,)} if "weights" in arrays else {}),
        }
        for name, shape in shapes.items():
            if arrays[name].shape != shape:
                raise ValueError(f"{name} has shape {arrays[name].shape}, not {shape}")
        return Tuning(
            Metric(arrays["variance"], arrays["directions"], arrays["eigenvalues"]),
            arrays["centre"],
            Form(arrays["weights"], arrays["log_scales"]) if "weights" in arrays else None,
            arrays["step_sizes"],
            float(arrays["target_accept"]),
        )


@dataclass(frozen=True)
class Adapted:
    """What warm-up decided, and what it took."""

    draws: int
    metric: str
    restarted_chains: int
    tuning: Tuning | None  # None for a model with no continuous parameter
