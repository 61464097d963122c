"""The posteriors of the benchmark."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import pyxmc as px
from benchmarks.cpu import models, simulated
from posteriordb_runner.database import locate, read_data, read_entry, read_reference
from posteriordb_runner.models import MODELS

type Data = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """A posterior. Every contender is scored and checked on its `parameters`, however it samples them."""

    function: Callable[..., px.Model]
    parameters: tuple[str, ...]
    data: Callable[[], Data]
    posterior: str | None = None

    def model(self) -> px.Model:
        """A new model that has not been traced. The data are loaded only once."""
        data = self.data()
        return self.function(**{name: data[name] for name in inspect.signature(self.function).parameters})

    def reference(self) -> dict[str, np.ndarray] | None:
        """posteriordb's draws, if it has any."""
        entry = self.posterior and read_entry(self.posterior, locate())
        return read_reference(entry, locate()).draws if entry and entry.reference else None


def _stored(data: str, model: str, parameters: str) -> tuple[str, Case]:
    posterior = f"{data}-{model}"
    load = functools.cache(lambda: read_data(read_entry(posterior, locate()), locate()))
    return model, Case(
        MODELS.get(model) or getattr(models, model), tuple(parameters.split()), load, posterior
    )


def logistic(rows: int, columns: int) -> Case:
    return Case(
        models.logistic, ("alpha", "beta"), functools.cache(lambda: simulated.logistic(rows, columns))
    )


def hierarchical_logistic(rows: int, groups: int) -> Case:
    load = functools.cache(lambda: simulated.hierarchical_logistic(rows, groups))
    return Case(models.hierarchical_logistic, ("mu", "tau", "alpha", "beta"), load)


CASES: dict[str, Case] = dict(
    [
        _stored("eight_schools", "eight_schools_noncentered", "mu tau theta"),
        _stored("kidiq", "kidscore_interaction", "beta sigma"),
        _stored("diamonds", "diamonds", "b Intercept sigma"),
        _stored(
            "radon_mn", "radon_hierarchical_intercept_noncentered", "mu_alpha sigma_alpha alpha beta sigma_y"
        ),
        _stored("wells_data", "wells_dae_inter_model", "alpha beta"),
        _stored("garch", "garch11", "mu alpha0 alpha1 beta1"),
        _stored("hmm_example", "hmm_example", "theta1 theta2 mu"),
        _stored("gp_pois_regr", "gp_pois_regr", "rho alpha f"),
        _stored("arK", "arK", "alpha beta sigma"),
        _stored("low_dim_gauss_mix", "low_dim_gauss_mix", "mu sigma theta"),
        ("logistic", logistic(100_000, 32)),
        ("hierarchical_logistic", hierarchical_logistic(100_000, 2000)),
    ]
)

# The simulated cases, cut down to check that things work.
SMALL_CASES = {"logistic": logistic(1000, 4), "hierarchical_logistic": hierarchical_logistic(1000, 20)}


def find_case(name: str, small: bool) -> Case:
    return SMALL_CASES[name] if small and name in SMALL_CASES else CASES[name]
