"""Whether a run counts: its R-hat, and its moments and quantiles against a reference."""

from collections.abc import Mapping, Sequence

import numpy as np

from posteriordb_runner.scalars import by_scalar

# Of 8 half-chains of 500 draws from a correct sampler, R-hat - 1 is about (τ χ²₇ / 7 - 1) / 1000, where
# τ = 4000 / ESS. So 1.01 would fail half of all parameters with an ESS of 400, and nearly every run with 2,000
# parameters. 1.05 fails one such parameter in 100,000, and still catches a chain that is elsewhere.
MAX_RHAT = 1.05
# The gate's limit. It rises with the number of comparisons, to fail a correct run at most this often.
LEAST_Z_LIMIT = 5.0
FALSE_ALARMS = 0.001
BATCHES = 40

# Of shape (2, 4, scalars): the values, then the standard errors, of the mean, sd, 5% and 95% quantiles.
type Estimates = np.ndarray


def stack(draws: Mapping[str, np.ndarray]) -> np.ndarray:
    """Variables, or scalars under Stan's names, as one array (chain, draw, scalar) in the order of the names."""
    scalars = by_scalar(draws)
    return np.stack([scalars[name] for name in sorted(scalars)], axis=-1)


def diagnose(draws: np.ndarray) -> tuple[float, float]:
    """The smallest bulk ESS and the largest R-hat. A scalar that never moves makes the second NaN."""
    import arviz as az

    with np.errstate(all="ignore"):
        ess = az.ess(draws, method="bulk", chain_axis=0, draw_axis=1)
        return float(np.min(ess)), float(np.max(az.rhat(draws, chain_axis=0, draw_axis=1)))


def estimate(draws: np.ndarray) -> Estimates:
    """Errors come from the spread of the statistics over batches of successive draws."""
    pooled = draws.reshape(-1, draws.shape[-1])
    batches = pooled[: len(pooled) // BATCHES * BATCHES].reshape(BATCHES, -1, pooled.shape[-1])
    errors = _statistics(batches.swapaxes(0, 1)).std(axis=1, ddof=1) / np.sqrt(BATCHES)
    return np.stack([_statistics(pooled), errors])


def consensus(libraries: Sequence[Sequence[Estimates]]) -> Estimates:
    """A reference from other libraries' runs: the median of their means, which one wrong library cannot drag."""
    values = [np.mean([run[0] for run in runs], axis=0) for runs in libraries]
    variances = [np.sum([run[1] ** 2 for run in runs], axis=0) / len(runs) ** 2 for runs in libraries]
    # The variance of a median is up to π / 2 times that of a mean.
    variance = np.mean(variances, axis=0) / len(libraries) * (np.pi / 2 if len(libraries) > 2 else 1)
    return np.stack([np.median(values, axis=0), np.sqrt(variance)])


def worst_z(run: Estimates, reference: Estimates) -> float:
    """The largest difference, in combined standard errors."""
    return float(np.max(np.abs(run[0] - reference[0]) / np.hypot(run[1], reference[1])))


def z_limit(run: Estimates) -> float:
    from scipy import stats

    return max(LEAST_Z_LIMIT, float(stats.t.isf(FALSE_ALARMS / (2 * run[0].size), BATCHES - 1)))


def _statistics(draws: np.ndarray) -> np.ndarray:
    return np.stack(
        [draws.mean(axis=0), draws.std(axis=0, ddof=1), *np.quantile(draws, [0.05, 0.95], axis=0)]
    )
