"""One thing that is wrong with a fit."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """What is wrong, with which variables, and what to try.

    Attributes
    ----------
    kind
        A key of `TITLES`, for programs to test.
    variables
        The names of the variables at fault, worst first. Empty if it is a fault of the whole run.
    message, advice
        Whole sentences, which name elements by their labels.
    scalars
        Where the elements most at fault lie among all those of the posterior, for plots to show them.
    """

    kind: str
    variables: tuple[str, ...]
    message: str
    advice: str
    scalars: tuple[int, ...] = ()

    @property
    def title(self) -> str:
        return TITLES[self.kind]


# Causes come before their symptoms.
TITLES = {
    "not_finite": "Draws that are not finite",
    "pareto_k": "High Pareto k",
    "approximation": "A poor approximation",
    "label_switching": "Label switching",
    "modes": "Chains in different modes",
    "not_identified": "Parameters that are not identified",
    "funnel": "A funnel",
    "ridge": "A narrow ridge",
    "stuck": "Stuck chains",
    "late": "Warm-up was too short",
    "divergences": "Divergences",
    "energy": "Low E-BFMI",
    "tree_depth": "Trees at the maximum depth",
    "rhat": "High R-hat",
    "ess": "Too few effective draws",
    "too_few_draws": "Too few draws to check",
}


def listed(items: Sequence[object], at_most: int = 4) -> str:
    """Such as "a, b and c", or "a, b, c, d and 5 more"."""
    words = [str(item) for item in items[:at_most]]
    if len(items) > at_most:
        words.append(f"{len(items) - at_most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def chains_named(chains: Sequence[object]) -> str:
    return f"chain{'s' * (len(chains) > 1)} {listed(chains)}"


def percent(share: float) -> str:
    """With enough digits that a small share does not read as none."""
    return f"{share:.0%}" if share >= 0.095 or share == 0 else f"{100 * share:.2g}%"
