"""`px.sample_prior`, `px.sample_posterior_predictive`, `px.predict` and `px.log_likelihood`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pyxmc.backends import Backend
from pyxmc.graph import Shape
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.options import checked_seed, require_whole
from pyxmc.modelling import Model
from pyxmc.modelling.blame import warn
from pyxmc.modelling.definition import require_model
from pyxmc.modelling.joint import observed_data
from pyxmc.modelling.snapshots import snapshot
from pyxmc.modelling.trace import Trace
from pyxmc.prediction.fitted import Fitted
from pyxmc.prediction.forward import plan_predictions, plan_prior, plan_replicates
from pyxmc.prediction.likelihood import plan_likelihood
from pyxmc.prediction.plans import Plan
from pyxmc.prediction.renumbering import warn_of_renumbering
from pyxmc.results import Labelled, build_tree
from pyxmc.results.tree import build_group, with_groups

if TYPE_CHECKING:
    import xarray as xr


def sample_prior(
    model: Model,
    draws: int = 1000,
    *,
    seed: int | None = None,
    var_names: Iterable[str] | None = None,
    backend: str | Backend | None = None,
) -> xr.DataTree:
    """Draw every variable from its distribution given its parents, outcomes included.

    Parameters
    ----------
    model
        The model. Its outcomes need no data.
    draws
        How many independent draws to make. They form one chain.
    seed
        From 0 to 2**63 - 1. By default a new one, kept in the attrs.
    var_names
        The variables and Deterministics to draw. By default all that a fit would hold, and the outcomes.
    backend
        What computes the distributions' arguments, as for `px.sample`. Random numbers are always NumPy's.

    Returns
    -------
    xarray.DataTree
        The outcomes in ``prior_predictive`` and all else in ``prior``, beside the model's data.

    Examples
    --------
    >>> with px.Model() as model:
    ...     y = px.Poisson("y", px.Gamma("rate", 6, 2), observed=[2, 5, 3])
    >>> prior = px.sample_prior(model, draws=500, seed=1)
    >>> prior.prior["rate"].shape, prior.prior_predictive["y"].shape
    ((1, 500), (1, 500, 3))
    """
    require_model(model)
    require_whole("draws", draws, 1)
    trace = model.trace
    plan = plan_prior(trace, _named(model, trace), var_names)
    values, attrs = _run(trace, plan, (1, int(draws)), backend, checked_seed(seed))
    outcomes = {name for name, variable in trace.variables.items() if variable.outcome}
    observed = observed_data(trace)
    groups = {
        "prior": {name: x for name, x in values.items() if name not in outcomes},
        "prior_predictive": {name: x for name, x in values.items() if name in outcomes},
        "observed_data": {k: Labelled(snapshot(x), trace.variables[k].dims) for k, x in observed.items()},
        "constant_data": _constants(trace),
    }
    return build_tree(groups, plan.coords, {**attrs, "model": str(model)})


def sample_posterior_predictive(
    model: Model,
    fit: xr.DataTree,
    *,
    seed: int | None = None,
    var_names: Iterable[str] | None = None,
    thin: int = 1,
    backend: str | Backend | None = None,
) -> xr.DataTree:
    """Draw the outcomes again at the fitted data, once for each draw of the posterior.

    Parameters
    ----------
    model, fit
        The model with the data that were fitted, and its fit. For other data, use `px.predict`.
    var_names
        The variables and Deterministics to give. By default the outcomes.
    thin
        Use every `thin`-th draw of each chain.
    seed, backend
        As for `px.sample_prior`.

    Returns
    -------
    xarray.DataTree
        A new tree that shares the fit's groups, and has ``posterior_predictive`` too.

    Examples
    --------
    >>> with px.Model() as model:
    ...     y = px.Poisson("y", px.Gamma("rate", 6, 2), observed=[2, 5, 3])
    >>> fit = px.sample_posterior_predictive(model, px.sample(model, seed=1), seed=2)
    >>> fit.posterior_predictive["y"].shape
    (4, 1000, 3)
    """
    trace, fitted = _traced_with(model, fit, thin)
    plan = plan_replicates(trace, fitted, _named(model, trace), var_names)
    return with_groups(
        fit, {"posterior_predictive": _group(model, trace, fitted, plan, backend, checked_seed(seed))}
    )


def predict(
    model: Model,
    fit: xr.DataTree,
    *,
    seed: int | None = None,
    var_names: Iterable[str] | None = None,
    thin: int = 1,
    backend: str | Backend | None = None,
    new_levels: str = "warn",
    resample: Iterable[str] | None = None,
) -> xr.DataTree:
    """Draw the outcomes at new data, once for each draw of the posterior.

    Latents are taken from the fit by name, and their elements by label. `px.frozen` gives the fit's values.

    Parameters
    ----------
    model, fit
        The model called with the new data, and its fit to the old.
    var_names
        The variables and Deterministics to give. By default the outcomes, the stored Deterministics, and the
        latents that are resampled or have new labels.
    new_levels
        "warn", "allow" or "error", for labels that the fit lacks. They are drawn given the fitted elements.
    resample
        Latents to draw anew given their parents, whatever the fit holds of them.
    seed, thin, backend
        As for `px.sample_posterior_predictive`.

    Returns
    -------
    xarray.DataTree
        A new tree that shares the fit's groups, and has ``predictions`` and ``predictions_constant_data`` too.

    Examples
    --------
    >>> @px.model
    ... def line(x, y=None):
    ...     px.Normal("y", px.Normal("slope", 0, 10) * x, 0.1, observed=y)
    >>> fit = px.sample(line(np.array([1, 2, 3]), [2.0, 4.1, 5.9]), seed=1)
    >>> new = px.predict(line(np.array([4, 5])), fit, seed=2)
    >>> new.predictions["y"].mean(["chain", "draw"]).round().values
    array([ 8., 10.])
    """
    trace, fitted = _traced_with(model, fit, thin)
    plan = plan_predictions(trace, fitted, _named(model, trace), var_names, new_levels, resample)
    constants = build_group("predictions_constant_data", _constants(trace), plan.coords, {})
    predictions = _group(model, trace, fitted, plan, backend, checked_seed(seed))
    return with_groups(fit, {"predictions": predictions, "predictions_constant_data": constants})


def log_likelihood(
    model: Model,
    fit: xr.DataTree,
    *,
    var_names: Iterable[str] | None = None,
    by: Any = None,
    thin: int = 1,
    backend: str | Backend | None = None,
) -> xr.DataTree:
    """The log density of each observed row at each draw of the posterior, for `az.loo` and `px.waic`.

    Parameters
    ----------
    model, fit
        The model with its observations, fitted or held out, and its fit.
    var_names
        The outcomes. By default all.
    by
        Sum within groups: a label for each row, the name of a `px.index`, or a dict of either by outcome.
    thin, backend
        As for `px.sample_posterior_predictive`.

    Returns
    -------
    xarray.DataTree
        A new tree that shares the fit's groups, and has ``log_likelihood`` too.

    Examples
    --------
    >>> with px.Model() as model:
    ...     y = px.Poisson("y", px.Gamma("rate", 6, 2), observed=[2, 5, 3])
    >>> fit = px.sample(model, seed=1)
    >>> px.log_likelihood(model, fit, by=["a", "b", "a"]).log_likelihood["y"].shape
    (4, 1000, 2)
    """
    trace, fitted = _traced_with(model, fit, thin)
    plan = plan_likelihood(trace, fitted, _named(model, trace), var_names, by)
    return with_groups(fit, {"log_likelihood": _group(model, trace, fitted, plan, backend, None)})


def _traced_with(model: Model, fit: xr.DataTree, thin: int) -> tuple[Trace, Fitted]:
    require_model(model)
    fitted = Fitted(fit, thin)
    return model.trace_with({name: x.values for name, x in fitted.group("constant_data").items()}), fitted


def _named(model: Model, trace: Trace) -> dict[str, Any]:
    return {name: item.values for name, item in trace.constants.items()} | model.arguments


def _constants(trace: Trace) -> dict[str, Labelled]:
    return {name: Labelled(snapshot(item.values), item.dims) for name, item in trace.constants.items()}


def _run(
    trace: Trace, plan: Plan, leading: Shape, backend: str | Backend | None, seed: int | None
) -> tuple[dict[str, Labelled], dict[str, str | int]]:
    for name in trace.potentials:
        warn(
            f"The Potential {name!r} is ignored here: only distributions are drawn from, or count as likelihood."
        )
    chosen = plan.backend(backend, leading)
    with one_blas_thread():
        values = plan.run(leading, chosen, seed or 0)
    return values, {"backend": chosen.name} | ({} if seed is None else {"seed": seed})


def _group(
    model: Model, trace: Trace, fitted: Fitted, plan: Plan, backend: str | Backend | None, seed: int | None
) -> xr.Dataset:
    warn_of_renumbering(model, trace, fitted)
    values, attrs = _run(trace, plan, tuple(map(len, fitted.sample_coords.values())), backend, seed)
    return build_group("predictions", values, plan.coords | fitted.sample_coords, attrs)
