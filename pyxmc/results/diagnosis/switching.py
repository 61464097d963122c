"""Label switching: the same few values in every draw, but held by different elements."""

import itertools
from collections.abc import Iterator

import numpy as np

from pyxmc.results.diagnosis.evidence import Evidence
from pyxmc.results.findings import Finding, listed
from pyxmc.results.summary import number

_MOST_COMPONENTS = 20
_MOST_VECTORS = 8  # along one axis of a variable
_MOST_SINGLES = 24
_LEAST_SHARE = 0.02  # of the draws, in another order than the usual one


def label_switching(evidence: Evidence) -> Iterator[Finding]:
    scalars = evidence.scalars
    found = []
    for vector in _vectors(evidence):
        values = scalars.block(vector, evidence.thinning).reshape(len(vector), -1)
        if _switches(values):
            found.append((vector, np.sort(values, axis=0)))
    if not found:
        return
    vector, ordered = found[0]
    variables = scalars.variables_of(at for vector, _ in found for at in vector)
    levels = listed([number(np.median(row), 10 * row.std()) for row in ordered])
    others = [name for name in variables if name not in scalars.variables_of(vector)]
    yield Finding(
        "label_switching",
        variables,
        f"{listed([scalars.name(at) for at in vector])} trade places: the values are always near {levels}, but "
        f"which has which differs between draws.{f' So do those of {listed(others)}.' if others else ''} The "
        "labels are not identified, so the mean or interval of one component means nothing. Predictions are "
        "not affected.",
        "Order one vector of the components with constraint=px.constraints.ordered, or give them priors that "
        "tell them apart.",
        tuple(vector[:3]),
    )


def _vectors(evidence: Evidence) -> Iterator[list[int]]:
    """Sets of scalars that may be the components of a mixture."""
    scalars = evidence.scalars
    singles = []
    for name in evidence.rows:
        owner = scalars.names.index(name)
        numbers = scalars.starts[owner] + np.arange(scalars.sizes[owner]).reshape(
            scalars.arrays[owner].shape[2:]
        )
        if numbers.size == 1:
            singles.append(numbers.item())
        # The largest share of a sparse simplex rightly moves about, and then the chains agree.
        elif not evidence.has_fixed_total(name) or np.isin(numbers, evidence.unmixed).any():
            for axis, length in enumerate(numbers.shape):
                if 2 <= length <= _MOST_COMPONENTS:
                    vectors = np.moveaxis(numbers, axis, -1).reshape(-1, length)
                    yield from vectors[evidence.eligible[vectors].all(axis=1)][:_MOST_VECTORS].tolist()
    singles.sort(key=lambda at: at not in evidence.unmixed)
    yield from map(list, itertools.combinations(singles[:_MOST_SINGLES], 2))


def _switches(values: np.ndarray) -> bool:
    """Whether a gap that never closes has different elements below it in different draws, with the same values."""
    ordered = np.sort(values, axis=0)
    narrowest, usual = np.quantile(np.diff(ordered, axis=0), [0.01, 0.5], axis=1)
    for gap in np.flatnonzero(narrowest > usual / 4):
        below = (values <= ordered[gap]).T @ 2 ** np.arange(len(values))
        patterns, counts = np.unique(below, return_counts=True)
        common = below == patterns[counts.argmax()]
        if np.count_nonzero(~common) >= max(10, _LEAST_SHARE * len(below)):
            these, those = ordered[:, common], ordered[:, ~common]
            distance = abs(np.median(these, axis=1) - np.median(those, axis=1))
            if (distance < np.minimum(these.std(axis=1), those.std(axis=1))).all():
                return True
    return False
