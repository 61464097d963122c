"""Saying which term lets a parameter run off to infinity.

Chains that are far from their start and disagree raise the suspicion. It is proved if the log density, with
everything else held, does not fall between two points that are further out than any posterior lies.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from pyxmc.modelling.evaluation import evaluate_at
from pyxmc.modelling.joint import JointDensity
from pyxmc.modelling.variables import Variable

# Unconstrained distances from the start, for a coordinate that is a logarithm or logit, and for a plain one.
_FAR_LOG, _FAR_PLAIN = 15.0, 100.0
_PROBES_LOG, _PROBES_PLAIN = (128.0, 256.0), (1e48, 1e96)
_VERY_FAR_PLAIN = 1e6
_LEVEL = (
    1e-6  # a smaller change of the log density is none. Gamma(0.001, 0.001) falls by 0.1 between the probes.
)
_MOST_SUSPECTS = 8
_ADVICE = "Give it a proper prior, or check that the data bound it."


def runaways(
    joint: JointDensity, points: np.ndarray, has_mixed: Callable[[str, int], bool | None]
) -> Iterator[str]:
    """A message for each parameter that the chains at `points` have carried away.

    `has_mixed` says whether the chains agree about a variable's element, or gives None if it cannot tell.
    """
    offsets = points - joint.start
    distances, suspects = np.abs(offsets).max(axis=0, initial=0.0), 0
    for parameter in joint.layout.parameters if distances.max(initial=0.0) > _FAR_LOG else ():
        own, is_plain = distances[parameter.span], parameter.log_jacobian.constant
        if own.max(initial=0.0) <= (_FAR_PLAIN if is_plain else _FAR_LOG):
            continue
        element = int(own.argmax())
        if mixed := has_mixed(parameter.unknown.name, element):
            continue
        coordinate, variable = parameter.span.start + element, parameter.unknown.variable
        offset = offsets[np.abs(offsets[:, coordinate]).argmax()]
        subject = repr(parameter.unknown.name) + (f" (element {element})" if len(own) > 1 else "")
        if (changes := _changes_far_out(joint, coordinate, offset)) is not None:
            yield _proven(joint, variable, subject, changes)
        elif (
            mixed is False
            and not variable.distribution.can_draw
            and (not is_plain or own.max() > _VERY_FAR_PLAIN)
        ):
            yield (
                f"The posterior may be improper: the chains have carried {subject} far away and disagree about "
                f"it, and {_lacks_a_prior(variable)}. {_ADVICE}\n  at {variable.line}"
            )
        if (suspects := suspects + 1) == _MOST_SUSPECTS:
            return


def _changes_far_out(joint: JointDensity, coordinate: int, offset: np.ndarray) -> np.ndarray | None:
    """How each summand changes between the probes, if their total with the Jacobian does not fall."""
    # The other coordinates may have run off too, and their terms' rounding would hide this one's.
    near = joint.start + np.clip(offset, -1.0, 1.0)

    def change(probes: tuple[float, float]) -> np.ndarray:
        totals = []
        for distance in probes:
            point = near.copy()
            point[coordinate] = joint.start[coordinate] + np.copysign(distance, offset[coordinate])
            totals.append(evaluate_at([*joint.totals, joint.log_jacobian], {joint.position: point}))
        return np.diff(totals, axis=0)[0]

    with np.errstate(all="ignore"):
        if (changes := change(_PROBES_LOG))[-1] == 0:
            changes = change(_PROBES_PLAIN)
        return changes[:-1] if np.isfinite(changes).all() and changes.sum() > -_LEVEL else None


def _proven(joint: JointDensity, variable: Variable, subject: str, changes: np.ndarray) -> str:
    opening = f"The posterior is improper, so the draws mean nothing: {subject} runs off without limit, since"
    if changes.max() > _LEVEL:
        source = joint.layout.summands[int(changes.argmax())].terms[-1].source
        return f"{opening} the log density of {source.name!r} grows without bound. Check that term.\n  at {source.line}"
    return f"{opening} {_lacks_a_prior(variable)}, and no other term holds it back. {_ADVICE}\n  at {variable.line}"


def _lacks_a_prior(variable: Variable) -> str:
    return f"its {type(variable.distribution).__name__} prior does not confine it"
