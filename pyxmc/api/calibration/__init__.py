"""`px.calibrate`: simulation-based calibration (Talts et al., arXiv:1804.06788)."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc.api.calibration.ranking import LOG_LIKELIHOOD, independent_draws, rank_truth
from pyxmc.api.calibration.simulating import observing, simulate
from pyxmc.api.progress import Bar
from pyxmc.api.sampling import request_of, sample
from pyxmc.backends import Backend
from pyxmc.errors import DataError, ModelError, SamplingError
from pyxmc.inference.options import checked_seed, require_whole
from pyxmc.modelling import Model, joint_density
from pyxmc.modelling.blame import warn
from pyxmc.modelling.definition import require_model
from pyxmc.results import Labelled
from pyxmc.results.calibration import Calibration
from pyxmc.results.tree import build_group

if TYPE_CHECKING:
    import xarray as xr

_HOPELESS = 20  # fits that fail before any has worked


def calibrate(
    model: Model,
    fits: int = 200,
    *,
    seed: int | None = None,
    backend: str | Backend | None = None,
    draws: int = 1000,
    method: Callable[..., xr.DataTree] | None = None,
    simulator: Model | None = None,
    false_alarm: float = 0.01,
    progress: bool = True,
    **options: Any,
) -> Calibration:
    """Fit data sets drawn from the prior, and test that the true values rank uniformly among the draws.

    Ctrl-C gives the verdict on the fits so far, with a warning.

    Parameters
    ----------
    model
        The model, with proper priors. Its outcomes may be None. If they have data, only their shapes and which of
        them are missing are used.
    fits
        How many data sets. Four times as many show a bias half as large.
    seed
        From 0 to 2**63 - 1, for the data sets and all the fits. By default a new one, kept in ``ranks.attrs``.
    backend, draws, **options
        For each fit, as for `px.sample`. A fit of under 200 effective draws is made again with more.
    method
        What makes a fit, in place of `px.sample`: `px.pathfinder`, say, or any function of
        ``(model, draws=, seed=, backend=)`` that returns a DataTree.
    simulator
        The model that draws the true values and the data, if it is another way to write `model`.
    false_alarm
        A bound on the chance that any test fails, when the posteriors are right.
    progress
        Whether a bar counts the fits.

    Returns
    -------
    Calibration
        It prints as a verdict, and has ``passed``, ``p_value``, ``miscalibrated``, ``tests``, ``ranks``,
        ``warned`` and ``failed``.

    Examples
    --------
    >>> @px.model
    ... def counts(y=None):
    ...     px.Poisson("y", px.Gamma("rate", 6, 2), shape=5, observed=y)
    >>> result = px.calibrate(counts(), fits=20, seed=1)
    >>> result.passed, result.ranks["rate"].shape
    (True, (20,))
    """
    simulator, seed = model if simulator is None else simulator, checked_seed(seed)
    fits, draws = require_whole("fits", fits, 1), require_whole("draws", draws, 1)
    _check(model, simulator, false_alarm)
    fit = partial(_method(method, draws, options), backend=backend, **options)
    simulated = simulate(model, simulator, fits, seed)
    groups = (
        simulated.children[name] for name in ("prior", "prior_predictive") if name in simulated.children
    )
    truths = {str(name): x.values[0] for group in groups for name, x in group.data_vars.items()}
    # A child of the seed, so that no fit shares random numbers with the prior's draws.
    rng = np.random.default_rng(seed).spawn(1)[0]
    seeds = tuple(rng.integers(2**63, size=fits).tolist())

    ranks: dict[int, dict[str, np.ndarray]] = {}
    warned: dict[int, tuple[str, ...]] = {}
    failed: dict[int, str] = {}
    bar, example = Bar(), model
    try:
        for number, own_seed in enumerate(seeds):
            truth = {name: values[number, ...] for name, values in truths.items()}
            try:
                given = observing(model, truth)
                thinned, heard = independent_draws(partial(_fit, fit, given, own_seed), draws)
            except (DataError, SamplingError) as error:
                if not ranks and number + 1 == min(fits, _HOPELESS):
                    error.add_note(f"The fits of the first {number + 1} simulated data sets all failed.")
                    raise
                failed[number] = f"{type(error).__name__}: {error}"
                continue
            example, ranks[number] = given, rank_truth(given, truth, thinned, rng)
            if heard:
                warned[number] = tuple(message for _, message in heard)
            if progress:
                bar.show("Calibrating", fits, lambda: len(ranks) + len(failed))
    except KeyboardInterrupt:
        if not ranks:
            raise
        warn(f"Calibration was interrupted after {len(ranks) + len(failed)} of the {fits} fits.")
    finally:
        bar.end(fits if len(ranks) + len(failed) == fits else None)
    if failed:
        warn(
            f"{len(failed)} of the fits failed, so their data sets have no ranks. See the result's `failed`."
        )
    return Calibration(_labelled(example, ranks, seed), simulated, seeds, warned, failed, float(false_alarm))


def _check(model: Model, simulator: Model, false_alarm: float) -> None:
    require_model(model)
    require_model(simulator)
    if not (isinstance(false_alarm, numbers.Real) and 1e-6 <= float(false_alarm) < 1):
        raise SamplingError(f"false_alarm must be at least 1e-6 and less than 1, but it is {false_alarm!r}.")
    if LOG_LIKELIHOOD in model.trace.names:
        raise ModelError(
            f"Calibration ranks a quantity of its own as {LOG_LIKELIHOOD!r}. Rename the model's."
        )


def _method(method: Any, draws: int, options: dict[str, Any]) -> Callable[..., xr.DataTree]:
    """What is wrong for every fit is refused before the first."""
    for name, reason in (("checkpoint", "it makes many runs"), ("var_names", "it ranks every variable")):
        if name in options:
            raise SamplingError(f"px.calibrate takes no {name}, since {reason}.")
    if method is None or method is sample:
        request_of(None, draws, options).options()
        return partial(sample, progress=False)
    if not callable(method):
        raise SamplingError(f"method must be a function such as px.pathfinder, but it is {method!r}.")
    return method


def _fit(method: Callable[..., xr.DataTree], model: Model, seed: int, draws: int) -> xr.DataTree:
    return method(model, draws=draws, seed=seed)


def _labelled(model: Model, ranks: Mapping[int, Mapping[str, np.ndarray]], seed: int) -> xr.Dataset:
    joint = joint_density(model)
    variables = {
        name: Labelled(np.array([[fit[name] for fit in ranks.values()]]), joint.dims.get(name, ()))
        for name in next(iter(ranks.values()))
    }
    group = build_group("posterior", variables, joint.coords, {"seed": seed})
    return group.isel(chain=0, drop=True).assign_coords(draw=list(ranks))
