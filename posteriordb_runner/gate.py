"""The gate: whether draws agree with a reference, to within the Monte Carlo error of both."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from posteriordb_runner.scalars import by_scalar

MAX_Z = 5.0
MAX_RHAT = 1.01
# Without a floor on the ESS, a bad sampler would pass on its wide error bars.
MIN_ESS = 2000
MAX_DIVERGENT_SHARE = 0.001

type Estimates = dict[str, tuple[float, float]]  # each statistic, with its Monte Carlo standard error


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
    against: str  # the kind of reference: "draws" or "summary"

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
    theirs = {name: _estimates(x.astype(float), _OF_DRAWS) for name, x in by_scalar(reference).items()}
    return _judge(by_scalar(draws), theirs, diverging, "draws")


def judge_by_summary(
    draws: Mapping[str, np.ndarray], reference: Mapping[str, Estimates], diverging: np.ndarray
) -> Verdict:
    """`judge`, for a reference that has only some statistics of each scalar, with their standard errors.

    The statistics may be "mean", "mean square", "sd", "q5" and "q95".

    Examples
    --------
    >>> from posteriordb_runner import judge_by_summary
    >>> ours = np.random.default_rng(1).normal(size=(4, 2500))
    >>> exact = {"x": {"mean": (0.0, 0.0), "mean square": (1.0, 0.0)}}
    >>> [judge_by_summary({"x": scale * ours}, exact, np.zeros((4, 2500))).passed for scale in (1, 1.1)]
    [True, False]
    """
    for name, estimates in reference.items():
        if not estimates or not estimates.keys() <= _STATISTICS.keys():
            raise ValueError(
                f"{name} has the statistics {list(estimates)}. Give some of {list(_STATISTICS)}."
            )
    return _judge(by_scalar(draws), reference, diverging, "summary")


def _judge(
    ours: Mapping[str, np.ndarray], theirs: Mapping[str, Estimates], diverging: np.ndarray, against: str
) -> Verdict:
    if not theirs:
        raise ValueError("The reference is empty, so any draws would pass.")
    scalars, unusable = {}, {}
    for name, expected in theirs.items():
        if name not in ours:
            unusable[name] = "is missing from the fit"
        elif not np.isfinite(ours[name]).all():
            unusable[name] = "has draws that are NaN or infinite"
        else:
            found = _compare(ours[name].astype(float), expected)
            # A NaN is above no limit, so it must not reach the rules.
            if np.isnan([*found.z.values(), found.rhat, found.ess]).any():
                unusable[name] = "has no diagnostics: it is constant, or has one chain or under 4 draws"
            else:
                scalars[name] = found
    return Verdict(scalars, unusable, int(np.count_nonzero(diverging)), int(np.size(diverging)), against)


def _compare(ours: np.ndarray, expected: Estimates) -> Comparison:
    import arviz as az

    z = {}
    with np.errstate(all="ignore"):
        for statistic, (value, error) in _estimates(ours, expected).items():
            target, target_error = expected[statistic]
            # A quantile of a discrete variable can have no error at all.
            z[statistic] = 0.0 if value == target else float((value - target) / np.hypot(error, target_error))
        return Comparison(z, float(az.rhat(ours)), float(az.ess(ours, method="bulk")))


def _estimates(draws: np.ndarray, statistics: Iterable[str]) -> Estimates:
    import arviz as az

    with np.errstate(all="ignore"):
        return {name: _STATISTICS[name](draws, az.mcse) for name in statistics}


_STATISTICS: dict[str, Callable[[np.ndarray, Callable[..., float]], tuple[float, float]]] = {
    "mean": lambda x, mcse: (x.mean(), mcse(x, method="mean")),
    "mean square": lambda x, mcse: (np.mean(x**2), mcse(x**2, method="mean")),
    "sd": lambda x, mcse: (x.std(ddof=1), mcse(x, method="sd")),
    "q5": lambda x, mcse: (np.quantile(x, 0.05), mcse(x, method="quantile", prob=0.05)),
    "q95": lambda x, mcse: (np.quantile(x, 0.95), mcse(x, method="quantile", prob=0.95)),
}
_OF_DRAWS = ("mean", "sd", "q5", "q95")
