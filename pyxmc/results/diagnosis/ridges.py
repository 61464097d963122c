"""Ridges: a sum, a product or a sum of squares of some parameters varies far less than they do.

The intercept and slope of a sound regression can be correlated as closely as two that the data cannot tell apart.
So a ridge counts as not identified only if the priors alone end it, or if it is a plain sum, with no weights that a
predictor's mean would give. Any other is reported only if the sampler had trouble with it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from pyxmc.results.diagnosis.evidence import Evidence, spread, within_chains
from pyxmc.results.diagnosis.relations import Relation, independent_rows, relations
from pyxmc.results.findings import Finding, listed

# How many times less than its terms a combination must vary.
_TROUBLESOME = 5.0
_TIGHT = 10.0
_TIGHT_FOR_EFFECTS = 30.0  # a mean plus a group's effect is often tighter than 10 in a sound hierarchy
_PRIOR_SHARE = 0.75  # of the precision along the ridge
_PLAIN = 0.06  # how far a weight may be from 1
_MOST_FINDINGS = 4


@dataclass(frozen=True)
class _Form:
    """A scale on which a kind of ridge is straight."""

    transform: Callable[[np.ndarray], np.ndarray]
    term: str = "{}"


_SUM = _Form(lambda x: x)
_PRODUCT = _Form(lambda x: np.log(abs(x)))
_SQUARES = _Form(lambda x: np.where(x.min(axis=(1, 2), keepdims=True) > 0, x**2, np.nan), "{}**2")


@dataclass(frozen=True)
class _Ridge:
    form: _Form
    relation: Relation  # of rows of the evidence's sample
    scalars: list[int]
    variables: tuple[str, ...]
    unidentified: bool
    ended_by_priors: bool


def ridges(evidence: Evidence, deep_trees: bool, skipped: Collection[str]) -> Iterator[Finding]:
    rows = _free_rows(evidence, skipped)
    if len(rows) < 2:
        return
    troubled = set(evidence.examined if deep_trees else evidence.unmixed)
    found = [
        ridge
        for form in (_SUM, _PRODUCT, _SQUARES)
        for relation in _relations(evidence, rows, form)
        if (ridge := _judged(evidence, form, relation, troubled))
    ]
    found.sort(key=lambda r: (not r.unidentified, len(r.scalars), -len(r.variables), -r.relation.tightness))
    for _ in range(_MOST_FINDINGS):
        if not found:
            return
        first, variables = found[0], dict.fromkeys(found[0].variables)
        while related := [ridge for ridge in found if not variables.keys().isdisjoint(ridge.variables)]:
            found = [ridge for ridge in found if variables.keys().isdisjoint(ridge.variables)]
            alike = [ridge for ridge in related if ridge.unidentified == first.unidentified]
            variables |= dict.fromkeys(name for ridge in alike for name in ridge.variables)
        yield _finding(evidence, first, tuple(variables))


def _free_rows(evidence: Evidence, skipped: Collection[str]) -> list[int]:
    """Rows of the sample that no constraint ties, those of small variables first: the large are derived from them."""
    free = [
        r for name, r in evidence.rows.items() if name not in skipped and not evidence.has_fixed_total(name)
    ]
    rows, orders = [], set()
    for row in (int(row) for rows in sorted(free, key=len) for row in rows):
        values = evidence.sample[row].ravel()
        # A monotone function of another scalar has its draws in the same order, or the reverse.
        order = np.argsort(values if values[0] < np.median(values) else -values, kind="stable").tobytes()
        if (values % 1).any() and (evidence.declared or order not in orders):
            rows.append(row)
        orders.add(order)
    return rows


def _relations(evidence: Evidence, rows: list[int], form: _Form) -> Iterator[Relation]:
    values = form.transform(evidence.sample[rows])
    usable = np.flatnonzero(np.isfinite(np.sum(values**2, axis=(1, 2))))
    if len(usable) < 2:
        return
    values = values[usable]
    deviations = within_chains(values)
    # What is exact is a definition. Other libraries may have kept only six digits of it.
    size = np.sqrt(np.mean(values**2, axis=(1, 2))) + (form is _PRODUCT)
    kept = independent_rows(deviations, size * (1e-13 if evidence.declared else 1e-5))
    for relation in relations(deviations[kept], _TROUBLESOME) if len(kept) > 1 else ():
        members = [rows[row] for row in usable[kept[relation.rows]]]
        yield Relation(members, relation.weights, relation.tightness)


def _judged(evidence: Evidence, form: _Form, relation: Relation, troubled: set[int]) -> _Ridge | None:
    scalars = [evidence.examined[row] for row in relation.rows]
    variables = evidence.scalars.variables_of(scalars)
    trouble = not troubled.isdisjoint(scalars)
    plain = bool((abs(relation.weights - 1) < _PLAIN).all())
    if form is not _SUM and not (plain and _is_curved(evidence, relation)):
        return None
    share = _prior_share(evidence, relation) if form is _SUM else np.nan
    by_priors = share > _PRIOR_SHARE and (plain or len(scalars) <= 3)
    least = _TROUBLESOME if trouble else _TIGHT
    if np.isnan(share):
        hierarchy = any(_may_be_effects(evidence, name) for name in variables)
        unidentified = plain and relation.tightness > (_TIGHT_FOR_EFFECTS if hierarchy else least)
    else:
        unidentified = by_priors and relation.tightness > least
    if unidentified or (trouble and relation.tightness > _TIGHT):
        return _Ridge(form, relation, scalars, variables, unidentified, by_priors)
    return None


def _may_be_effects(evidence: Evidence, name: str) -> bool:
    """Whether its elements differ by about their uncertainty or more, as they do if their scale is learnt."""
    rows = evidence.rows[name]
    levels = evidence.sample[rows].mean(axis=(1, 2))
    return len(rows) > 2 and bool(1.5 * levels.std(ddof=1) > np.median(spread(evidence.deviations[rows])))


def _is_curved(evidence: Evidence, relation: Relation) -> bool:
    """A short stretch of a straight ridge is straight on any scale."""
    first, *others = evidence.deviations[relation.rows]
    regressors = np.transpose(others)
    residuals = first - regressors @ np.linalg.lstsq(regressors, first)[0]
    return bool(relation.tightness > 1.5 * spread(first) / spread(residuals))


def _prior_share(evidence: Evidence, relation: Relation) -> float:
    """The share of the precision along the ridge that the priors give. NaN unless its members' are fixed normals."""
    prior_sds = evidence.prior_sds
    if np.isnan(prior_sds[relation.rows]).any():
        return np.nan
    # How far each scalar moves while the first member moves by its sd. A ridge may have more than these members.
    deviations, sds = evidence.deviations, evidence.sds
    moves = deviations @ deviations[relation.rows[0]] / (deviations.shape[1] * sds[relation.rows[0]])
    along = abs(moves) > 0.3 * sds
    along[relation.rows] = True
    return float(np.nansum((moves[along] / prior_sds[along]) ** 2))


def _finding(evidence: Evidence, ridge: _Ridge, variables: tuple[str, ...]) -> Finding:
    relation = ridge.relation
    names = [evidence.scalars.name(at) for at in ridge.scalars]
    weights = np.where(abs(abs(relation.weights) - 1) < _PLAIN, np.sign(relation.weights), relation.weights)
    formula = " * ".join(names) if ridge.form is _PRODUCT else _weighted_sum(ridge.form, names, weights)
    parts = "factors" if ridge.form is _PRODUCT else "terms"
    fact = f"varies {float(f'{relation.tightness:.2g}'):,.0f} times less than its {parts}"
    more = f" The ridge takes in {listed(variables)}." if len(variables) > len(ridge.variables) else ""
    if not ridge.unidentified:
        return Finding(
            "ridge",
            variables,
            f"{listed(names)} move together: {formula} {fact}, and the sampler is slow along so narrow a ridge.{more}",
            "Centre the predictors, and drop any that nearly repeat others. If the model is as it should be, "
            'metric="dense" straightens out such a ridge.',
            tuple(ridge.scalars[:3]),
        )
    return Finding(
        "not_identified",
        variables,
        f"The data determine {formula}, but not {listed(names)} separately: the combination {fact}"
        f"{', and only their priors bound them' if ridge.ended_by_priors else ''}.{more}",
        "Fix one of them, or make the combination a single parameter. Beside an intercept, effects should sum to "
        "zero (px.ZeroSumNormal), and predictors be centred and not repeat each other. If you need only the "
        "combination, as predictions do, it is sound.",
        tuple(ridge.scalars[:3]),
    )


def _weighted_sum(form: _Form, names: list[str], weights: np.ndarray) -> str:
    terms = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):.4g} * '}{form.term.format(name)}"
        for name, weight in zip(names, weights, strict=True)
    ]
    return " ".join(terms).removeprefix("+ ")
