"""`px.diagnose`: the symptoms that `sample` warns of, and a search for their causes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.results import problems
from pyxmc.results.diagnosis.divergences import locate_divergences
from pyxmc.results.diagnosis.energy import low_energy_fraction
from pyxmc.results.diagnosis.evidence import FEWEST_DRAWS, Evidence
from pyxmc.results.diagnosis.funnels import funnels
from pyxmc.results.diagnosis.modes import separate_modes, stuck_chains
from pyxmc.results.diagnosis.ridges import ridges
from pyxmc.results.diagnosis.switching import label_switching
from pyxmc.results.diagnosis.verdict import Diagnosis
from pyxmc.results.findings import TITLES, Finding
from pyxmc.results.problems import MAX_PARETO_K

if TYPE_CHECKING:
    from collections.abc import Iterator

    import xarray as xr

__all__ = ["Diagnosis", "Finding", "diagnose"]

_REMOVE_THE_CAUSE = "Remove the cause above, and this will probably go too."


def diagnose(fit: xr.DataTree) -> Diagnosis:
    """Say what is wrong with a fit, with which variables, and what to try.

    It looks for divergences and where they gather, funnels, parameters that are not identified, label switching,
    chains in different modes or stuck, deep trees, low E-BFMI, high R-hat, low ESS and a high Pareto k.

    Parameters
    ----------
    fit
        From any method of pyxmc, or from another library. Only the group ``posterior`` is needed.

    Returns
    -------
    Diagnosis
        A sequence of findings, causes first, which is empty and false if none was found. Each has a ``kind``,
        ``variables``, a ``message`` and ``advice``. It prints in plain words, in a terminal or a notebook.

    Examples
    --------
    >>> with px.Model() as model:
    ...     a, b = px.Normal("a", 0, 10), px.Normal("b", 0, 10)
    ...     y = px.Normal("y", a + b, 0.1, observed=[2.9, 3.1])
    >>> diagnosis = px.diagnose(px.sample(model, seed=1))
    >>> diagnosis[0].kind, diagnosis[0].variables
    ('not_identified', ('a', 'b'))
    """
    with np.errstate(all="ignore"):
        evidence = Evidence(fit)
        findings = sorted(_findings(evidence), key=lambda finding: list(TITLES).index(finding.kind))
    scalars = evidence.scalars
    return Diagnosis(tuple(findings), tuple(_notes(evidence, findings)), scalars.chains, scalars.draws)


def _findings(evidence: Evidence) -> Iterator[Finding]:
    yield from problems.broken_draws(evidence.scalars, evidence.figures)
    yield from _poor_approximation(evidence)
    switching = list(label_switching(evidence))
    yield from switching
    if not evidence.chained:
        yield from ridges(evidence, deep_trees=False, skipped=_variables(switching))
        return
    warned = {found.kind: found for found in problems.sampler_problems(evidence.statistics)}
    narrow = list(ridges(evidence, "tree_depth" in warned, skipped=_variables(switching)))
    modes, energy = list(separate_modes(evidence, bool(switching))), list(low_energy_fraction(evidence))
    gathering, narrowing = locate_divergences(evidence), []
    if not (modes or switching):  # or the spread in one mode would be compared with that in another
        drivers = [at for found in energy for at in found.scalars]
        # A ridge that bends is narrow at its ends.
        bent = _variables([found for found in narrow if found.kind == "not_identified"])
        narrowing = list(funnels(evidence, gathering, drivers, skipped=bent))
    yield from (*narrow, *modes, *narrowing, *stuck_chains(evidence))
    if "divergences" in warned:
        necks = [found.scalars[0] for found in narrowing]
        warned["divergences"] = gathering.explain(warned["divergences"], necks)
    if "tree_depth" in warned and narrow:
        warned["tree_depth"] = replace(warned["tree_depth"], variables=narrow[0].variables)
    blamed = _variables([*switching, *narrow, *modes, *narrowing])
    for found in (*warned.values(), *energy, *problems.mixing_problems(evidence.scalars, evidence.figures)):
        explained = found.variables and found.variables[0] in blamed
        yield replace(found, advice=_REMOVE_THE_CAUSE) if explained else found


def _variables(findings: list[Finding]) -> set[str]:
    return {name for finding in findings for name in finding.variables}


def _poor_approximation(evidence: Evidence) -> Iterator[Finding]:
    method, k = evidence.attrs.get("method", "the approximation"), float(evidence.attrs.get("pareto_k", 0))
    advice = (
        "Use px.sample. If that is too slow, non-centre the model and centre its predictors, which brings the "
        "posterior closer to a normal."
    )
    if not k <= MAX_PARETO_K:
        message = (
            f"The Pareto k of {method} is {k:.2f}, and should be at most {MAX_PARETO_K}: the posterior has mass "
            "where the approximation has almost none, so its means and intervals cannot be trusted."
        )
        yield Finding("pareto_k", (), message, advice)
    elif faults := evidence.attrs.get("faults"):
        advice = "Raise draws, tighten the priors or reparameterise the model." if method == "smc" else advice
        yield Finding(
            "approximation", (), f"The draws of {method} may not be the posterior's: {faults}.", advice
        )


def _notes(evidence: Evidence, findings: list[Finding]) -> Iterator[str]:
    """The limits of this diagnosis."""
    diverging = evidence.statistics.get("diverging", np.zeros(0))
    if diverging.any() and not any(finding.kind == "divergences" for finding in findings):
        yield (
            f"{np.count_nonzero(diverging):,} of {diverging.size:,} transitions diverged. That is under 1 in "
            f"{1 / problems.RARE_DIVERGENCES:,.0f}, so it matters only if you need the far tails."
        )
    if evidence.attrs.get("interrupted"):
        yield "Sampling was interrupted, so there are fewer draws than were asked for."
    if not evidence.chained:
        yield f"The draws of {evidence.attrs['method']} form no chains, so R-hat and ESS do not apply."
    elif evidence.scalars.chains == 1:
        yield "One chain cannot show a mode that it missed. Run four."
    if evidence.scalars.chains * evidence.scalars.draws < FEWEST_DRAWS:
        yield f"The search for causes needs {FEWEST_DRAWS} draws."
    elif len(evidence.examined) < (total := np.count_nonzero(evidence.eligible)):
        yield (
            f"The posterior's shape was examined in {len(evidence.examined):,} of its {total:,} parameters: those "
            "that mixed worst, and some of each variable."
        )
