"""NumPyro's NUTS in f64, with warm-up and sampling compiled ahead of time into one program."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import numpyro
from numpyro.infer import NUTS

from benchmarks.cpu.cases import find_case
from benchmarks.cpu.contenders import CHAINS, Draws, Job, Sampler, numpyro_models
from benchmarks.cpu.contenders.peer_data import peer_data
from benchmarks.cpu.contenders.stopwatch import Stopwatch

# NumPyro has no default. Its manual's examples mostly take Stan's.
WARMUP = 1000
# XLA is quicker on a design of few columns if it is stored by columns.
_WIDE = 16
# Smaller arrays are compiled in as constants. XLA can take many gigabytes to do that to larger ones.
_LARGE = 50_000


def prepare(job: Job) -> tuple[Sampler, float]:
    # A program then runs on the thread that calls it, and not from the device's one queue.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    numpyro.enable_x64()
    numpyro.enable_validation(False)
    parameters = find_case(job.case, job.small).parameters
    data = peer_data(job)
    if "X" in data and data["K"] < _WIDE:
        data["X_by_columns"] = np.ascontiguousarray(data.pop("X").T)
    large = {name: jax.device_put(array) for name, array in data.items() if np.size(array) > _LARGE}

    def chain(key: Any, arrays: dict[str, Any]) -> Any:
        kernel = NUTS(functools.partial(getattr(numpyro_models, job.case), data | arrays))
        start = kernel.init(key, WARMUP, model_args=(), model_kwargs={})

        def step(state: Any, _: None) -> Any:
            state = kernel.sample(state, (), {})
            return state, (state.z, state.num_steps, state.diverging)

        _, (points, steps, diverging) = jax.lax.scan(step, start, length=WARMUP + job.draws)
        kept = jax.tree.map(lambda values: values[WARMUP:], points)
        posterior = jax.vmap(kernel.postprocess_fn((), {}))(kept)
        return {name: posterior[name] for name in parameters}, steps.sum(), diverging[WARMUP:].sum()

    example = jax.random.key(0)
    with Stopwatch() as compiling:
        program = jax.jit(chain).lower(example, large).compile()

    def sample(seed: int) -> Draws:
        keys = list(jax.random.split(jax.random.key(seed), CHAINS))
        # As `chain_method="parallel"`, but with one copy of the data. "vectorized" is no quicker on a CPU.
        with Stopwatch(job.limit) as watch, ThreadPoolExecutor(CHAINS) as pool:
            chains = list(pool.map(lambda key: jax.block_until_ready(program(key, large)), keys))
        posterior, steps, divergences = jax.tree.map(lambda *parts: np.stack(parts), *chains)
        return Draws(posterior, watch.seconds, watch.cpu_seconds, int(steps.sum()), int(divergences.sum()))

    return sample, compiling.seconds
