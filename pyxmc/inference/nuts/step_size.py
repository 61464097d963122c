"""Dual averaging of the step size (Hoffman and Gelman, arXiv:1111.4246)."""

import numpy as np

from pyxmc.inference.nuts.state import Chain, Settings

GAMMA = 0.05
T0 = 10.0
KAPPA = 0.75
_LOG_STEP_LIMIT = 300.0  # keeps the step finite and positive on a flat or a hopeless density


def adapt_step_size(chain: Chain, settings: Settings, acceptance: float) -> None:
    chain.updates += 1.0
    error = settings.target_accept - acceptance
    chain.error_average += (error - chain.error_average) / (chain.updates + T0)
    log_step = chain.shrinkage_target - np.sqrt(chain.updates) / GAMMA * chain.error_average
    log_step = np.maximum(np.minimum(log_step, _LOG_STEP_LIMIT), -_LOG_STEP_LIMIT)
    chain.step_size = np.exp(log_step)
    chain.averaged += 1.0
    chain.log_step_average += np.exp(-KAPPA * np.log(chain.averaged)) * (log_step - chain.log_step_average)
