"""The gate: whether draws agree with reference draws, to within the Monte Carlo error of both."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from posteriordb_runner.scalars import by_scalar

MAX_Z = 5.0
MAX_RHAT = 1.01
# Without a floor on the ESS, a bad sampler would pass on its wide error bars.
MIN_ESS = 2000
MAX_DIVERGENT_SHARE = 0.001


@dataclass(frozen=True)
class Comparison:
    """One scalar. `z` holds, for each statistic, ours minus the reference's in combined standard errors."""

    z: dict[str, float]
    rhat: float
    ess: float


@dataclass(frozen=True)
class Verdict:
    """The gate's finding. `unusable` says, by name, why a scalar of the reference could not be compared."""

    scalars: dict[str, Comparison]
    unusable: dict[str, str]
    divergences: int
    draws: int

    @property
    def worst(self) -> tuple[float, str]:
        """The largest absolute z, and where it is."""
        found = (
            (abs(z), f"{statistic} of {name}")
            for name, scalar in self.scalars.items()
            for statistic, z in scalar.z.items()
        )
        return max(found, default=(math.nan, ""))

    @property
    def rhat(self) -> float:
        """The largest R-hat."""
        return max((scalar.rhat for scalar in self.scalars.values()), default=math.nan)

    @property
    def ess(self) -> float:
        """The smallest bulk ESS."""
        return min((scalar.ess for scalar in self.scalars.values()), default=math.nan)

    @property
    def failures(self) -> list[str]:
        """Each rule that the draws break."""
        z, where = self.worst
        rules = (
            (z > MAX_Z, f"the {where} is {z:.1f} standard errors from the reference"),
            (self.rhat > MAX_RHAT, f"R-hat is {self.rhat:.3f}, above {MAX_RHAT}"),
            (self.ess < MIN_ESS, f"bulk ESS is {self.ess:.0f}, under {MIN_ESS}"),
            (
                self.divergences > MAX_DIVERGENT_SHARE * self.draws,
                f"{self.divergences} of {self.draws} transitions diverged, over {MAX_DIVERGENT_SHARE:.1%}",
            ),
        )
        unusable = [f"{name} {reason}" for name, reason in self.unusable.items()]
        return unusable + [message for broken, message in rules if broken]

    @property
    def passed(self) -> bool:
        """Whether the draws break no rule."""
        return not self.failures


def judge(
    draws: Mapping[str, np.ndarray], reference: Mapping[str, np.ndarray], diverging: np.ndarray
) -> Verdict:
    """Compare the mean, standard deviation and 5% and 95% quantiles of each scalar in the reference.

    Parameters
    ----------
    draws, reference
        Arrays of shape (chain, draw, ...) by variable, or scalars under Stan's names, such as ``beta[1]``.
    diverging
        Whether each of our transitions diverged, of shape (chain, draw).

    Examples
    --------
    >>> from posteriordb_runner import judge
    >>> ours, theirs = np.random.default_rng(1).normal(size=(2, 4, 2500))
    >>> [judge({"x": scale * ours}, {"x": theirs}, np.zeros((4, 2500))).passed for scale in (1, 1.1)]
    [True, False]
    """
    ours, theirs = by_scalar(draws), by_scalar(reference)
    if not theirs:
        raise ValueError("The reference is empty, so any draws would pass.")
    scalars, unusable = {}, {}
    for name, expected in theirs.items():
        if name not in ours:
            unusable[name] = "is missing from the fit"
        elif not np.isfinite(ours[name]).all():
            unusable[name] = "has draws that are NaN or infinite"
        else:
            found = _compare(ours[name].astype(float), expected.astype(float))
            # A NaN is above no limit, so it must not reach the rules.
            if np.isnan([*found.z.values(), found.rhat, found.ess]).any():
                unusable[name] = "has no diagnostics: it is constant, or has one chain or under 4 draws"
            else:
                scalars[name] = found
    return Verdict(scalars, unusable, int(np.count_nonzero(diverging)), int(np.size(diverging)))


def _compare(ours: np.ndarray, theirs: np.ndarray) -> Comparison:
    import arviz as az

    z = {}
    with np.errstate(all="ignore"):
        expected = _estimates(theirs)
        for statistic, (value, error) in _estimates(ours).items():
            target, target_error = expected[statistic]
            # A quantile of a discrete variable can have no error at all.
            z[statistic] = 0.0 if value == target else float((value - target) / np.hypot(error, target_error))
        return Comparison(z, float(az.rhat(ours)), float(az.ess(ours, method="bulk")))


def _estimates(draws: np.ndarray) -> dict[str, tuple[float, float]]:
    """Each statistic, with its Monte Carlo standard error."""
    import arviz as az

    return {
        "mean": (draws.mean(), az.mcse(draws, method="mean")),
        "sd": (draws.std(ddof=1), az.mcse(draws, method="sd")),
        "q5": (np.quantile(draws, 0.05), az.mcse(draws, method="quantile", prob=0.05)),
        "q95": (np.quantile(draws, 0.95), az.mcse(draws, method="quantile", prob=0.95)),
    }
