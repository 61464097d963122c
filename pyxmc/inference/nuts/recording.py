"""What is kept of a draw: a row of the trace, and in warm-up its part in the window's moments."""

import numpy as np

from pyxmc.inference.nuts.state import Chain, Settings

# The columns that start a row of the trace. The point follows them.
STATISTICS = {
    "lp": np.float64,
    "acceptance_rate": np.float64,
    "step_size": np.float64,
    "tree_depth": np.int64,
    "n_steps": np.int64,
    "diverging": np.bool_,
    "energy": np.float64,
    "energy_error": np.float64,
    "reached_max_treedepth": np.bool_,
}
_POINT = len(STATISTICS)
# Trajectories that lose this much are some ten times as common as divergences, so fewer draws give warning of them.
UNSTABLE_ENERGY_ERROR = 30.0


def record_draw(
    chain: Chain, settings: Settings, trace: np.ndarray, acceptance: float, diverged: bool, saturated: bool
) -> None:
    """In warm-up a draw takes two rows, and the second has its gradient."""
    done = chain.draw - settings.first_draw + 1
    if done % settings.thin == 0:
        number = (done // settings.thin - 1) * (2 if settings.warming_up else 1)
        row = trace[number]
        row[0] = chain.chosen_logp
        row[1] = acceptance
        row[2] = np.absolute(chain.step)
        row[3] = chain.depth
        row[4] = chain.steps
        row[5] = diverged
        row[6] = chain.chosen_energy
        row[7] = chain.chosen_energy - chain.initial_energy
        row[8] = saturated
        row[_POINT:] = chain.chosen_point
        if settings.warming_up:
            trace[number + 1][_POINT:] = chain.chosen_point_gradient


def _welford(mean: np.ndarray, squares: np.ndarray, value: np.ndarray, count: float) -> None:
    # The first draw of a window overwrites the last window's moments.
    squares[:] = np.where(count > 1.0, squares + (value - mean) * (value - mean) * (1.0 - 1.0 / count), 0.0)
    mean[:] = np.where(count > 1.0, mean + (value - mean) * (1.0 / count), value)


def gather_moments(chain: Chain, settings: Settings, acceptance: float, diverged: bool) -> None:
    first = chain.draw == settings.first_draw
    chain.count = 1.0 if first else chain.count + 1.0
    chain.logp_mean = (
        chain.chosen_logp if first else chain.logp_mean + (chain.chosen_logp - chain.logp_mean) / chain.count
    )
    chain.steps_mean += (chain.steps - chain.steps_mean) / chain.count
    chain.acceptance_mean += (acceptance - chain.acceptance_mean) / chain.count
    unstable = diverged or chain.largest_error > UNSTABLE_ENERGY_ERROR
    chain.unstable_draws = (0.0 if first else chain.unstable_draws) + float(unstable)
    _welford(chain.point_mean, chain.point_squares, chain.chosen_point, chain.count)
    _welford(chain.gradient_mean, chain.gradient_squares, chain.chosen_point_gradient, chain.count)
