"""Chooses what the page shows, and fills its template."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyxmc.results.diagnosis import diagnose
from pyxmc.results.findings import Finding
from pyxmc.results.problems import MAX_RHAT, least_ess
from pyxmc.results.reporting import chain_plots
from pyxmc.results.reporting.predictive_checks import checks
from pyxmc.results.scalars import Scalars, attrs_of, group_of, scalars_of, statistics_of, superchains_of
from pyxmc.results.summary import Summary, has_chains, tabulate
from pyxmc.version import __version__

if TYPE_CHECKING:
    import xarray as xr

_MOST_ROWS = 200
_MOST_SUMMARISED = 2**23  # draws, over all rows
_FEWEST_SUMMARISED = 8  # of each chain
_MOST_STRIPS = 16
_MOST_LINES = 200
_LONGEST_TEXT = 2000
_FACTS = {
    "inference_library": "library",
    "method": "method",
    "sampler": "sampler",
    "pareto_k": "Pareto k",
    "log_marginal_likelihood": "log marginal likelihood",
    "backend": "backend",
    "metric": "metric",
    "rewrites": "rewrites",
    "seed": "seed",
    "sampling_seconds": "seconds",
}


def render(fit: xr.DataTree) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyxmc.results.reporting", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "brief": _brief}
    with np.errstate(all="ignore"):
        return environment.get_template("page.html").render(_contents(fit))


def _contents(fit: xr.DataTree) -> dict[str, Any]:
    prior_only = group_of(fit, "posterior") is None and group_of(fit, "prior") is not None
    scalars, attrs = scalars_of(fit, "prior" if prior_only else "posterior"), attrs_of(fit)
    diagnosis = None if prior_only else diagnose(fit)
    findings = diagnosis.findings if diagnosis else ()
    blamed = [at for finding in findings for at in finding.scalars]
    chained = has_chains(fit, scalars)
    diverging = statistics_of(fit, scalars).get("diverging", np.zeros((scalars.chains, scalars.draws))) != 0
    plotted = _plotted(scalars, blamed)
    in_order = [at for at in plotted if at in blamed] + sorted(set(plotted) - set(blamed))
    table, summarised = _table(fit, scalars, blamed)
    lines = str(attrs.get("model", "")).splitlines()
    return {
        "title": lines[0].removeprefix("Model").strip() if lines and lines[0].startswith("Model") else "",
        "facts": list(_facts(attrs, scalars)),
        "diagnosis": diagnosis,
        "model": lines[:_MOST_LINES],
        "lines_left_out": max(0, len(lines) - _MOST_LINES),
        "scalars": scalars,
        "table": table,
        "rows": list(zip(table.names, table.cells(), _doubts(table, scalars, findings), strict=True)),
        "summarised": summarised,
        "chained": chained,
        "groups": chain_plots.chain_groups(scalars.chains),
        "strips": [chain_plots.strip(scalars, at, diverging, chained) for at in in_order],
        "pairs": chain_plots.pairs(
            scalars, plotted, [f for f in findings if f.kind not in ("rhat", "ess")], diverging
        ),
        "divergences": np.count_nonzero(diverging),
        "limits": chain_plots,
        "predictive": {kind: checks(fit, f"{kind}_predictive") for kind in ("posterior", "prior")},
        "version": __version__,
    }


def _brief(text: object) -> str:
    text = str(text)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"


def _plotted(scalars: Scalars, blamed: Sequence[int]) -> list[int]:
    """Those that findings name, then the first of each variable, the second, and so on. Constants are skipped."""
    candidates = scalars.in_turns(blamed)[: 20 * _MOST_STRIPS].tolist()
    varying = (at for at in candidates if at in blamed or np.ptp(scalars.values(at)[:64].astype(float)) != 0)
    return list(itertools.islice(varying, _MOST_STRIPS))


def _table(fit: xr.DataTree, scalars: Scalars, blamed: Sequence[int]) -> tuple[Summary, int]:
    """And how many draws of each chain it is from: the last ones, so that ESS is that of successive draws."""
    rows = scalars.fair_share(_MOST_ROWS, blamed)
    most = _MOST_SUMMARISED // 4 if superchains_of(fit) else _MOST_SUMMARISED  # those are ranked twice
    draws = min(scalars.draws, max(_FEWEST_SUMMARISED, most // (len(rows) * scalars.chains)))
    recent = Scalars({name: values[:, -draws:] for name, values in scalars.variables.items()}, scalars.labels)
    return tabulate(fit, recent, rows), draws


def _doubts(table: Summary, scalars: Scalars, findings: Sequence[Finding]) -> list[list[bool]]:
    """Which cells are over a limit. Those of many short chains have other limits, so the diagnosis has a say."""
    kinds = {finding.kind for finding in findings}
    doubts = np.zeros((len(table.columns), len(table.names)), bool)
    for row, (column, values) in enumerate(table.columns.items()):
        if column.endswith("r_hat") and "rhat" in kinds:
            doubts[row] = values > MAX_RHAT
        elif column.startswith("ess"):
            doubts[row] = values < least_ess(scalars.chains)
    return doubts.T.tolist()


def _facts(attrs: Mapping[str, Any], scalars: Scalars) -> Iterator[tuple[str, object]]:
    yield "draws", f"{scalars.chains:,} × {scalars.draws:,}" if scalars.chains > 1 else f"{scalars.draws:,}"
    yield "scalars", f"{len(scalars):,}"
    for key, label in _FACTS.items():
        if str(value := attrs.get(key, "")):
            yield (
                label,
                f"{value:.{6 if key.startswith('log') else 3}g}" if isinstance(value, float) else value,
            )
