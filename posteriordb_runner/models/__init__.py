"""The models, under posteriordb's names. Each takes the fields of its data that it needs, by their names."""

from collections.abc import Callable

import pyxmc as px
from posteriordb_runner.models import (
    differential_equations,
    earnings,
    embedded,
    gaussian_processes,
    hidden_states,
    hierarchical,
    kidiq,
    mesquite,
    regressions,
    time_series,
)

FAMILIES = (
    differential_equations,
    earnings,
    embedded,
    gaussian_processes,
    hidden_states,
    hierarchical,
    kidiq,
    mesquite,
    regressions,
    time_series,
)
MODELS: dict[str, Callable[..., px.Model]] = {
    name: getattr(family, name) for family in FAMILIES for name in family.__all__
}
