"""NumPyro's NUTS in f64 with vectorised chains, compiled ahead of time.

This is what `MCMC(chain_method="vectorized", progress_bar=False)` runs, less the tracing and compiling that it
repeats at every call.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import xarray as xr
from numpyro.infer import NUTS

from benchmarks.cpu.contenders import Job
from benchmarks.cpu.contenders import numpyro_models as cpu_models
from benchmarks.cpu.contenders.peer_data import peer_data
from benchmarks.gpu import numpyro_models
from benchmarks.gpu.rows import Row
from benchmarks.gpu.runs import Run, judge

_STATISTICS = ("potential_energy", "energy", "accept_prob", "num_steps", "diverging")
# Smaller arrays are compiled in as constants. XLA can take many gigabytes to do that to larger ones.
_LARGE = 50_000


def prepare(row: Row) -> tuple[Callable[[int], Run], float]:
    numpyro.enable_x64()
    numpyro.enable_validation(False)
    case = row.case()
    if row.size:
        data = case.data() | {"K": case.data()["X"].shape[1]}
    else:
        data = peer_data(Job(row.model, small=False, draws=row.draws, cores=1, folder=Path()))
    large = {name: array for name, array in data.items() if np.size(array) > _LARGE}
    model = getattr(numpyro_models, row.model, None) or getattr(cpu_models, row.model)
    kernel = NUTS(lambda arrays: model(data | arrays))

    def begin(seed: Any, arrays: Any) -> Any:
        keys = jax.random.split(jax.random.PRNGKey(seed), row.chains)
        return kernel.init(keys, row.warmup, model_args=(arrays,), model_kwargs={})

    def kept(state: Any) -> Any:
        return state.z, {name: getattr(state, name) for name in _STATISTICS}

    def advance(state: Any, draws: Any, arrays: Any) -> Any:
        """One program serves warm-up and sampling, so the kernel is compiled once."""

        def step(draw: Any, carry: Any) -> Any:
            state, steps, trace = carry
            state = kernel.sample(state, (arrays,), {})
            trace = jax.tree.map(lambda rows, new: rows.at[draw % row.draws].set(new), trace, kept(state))
            return state, steps + state.num_steps.sum(), trace

        trace = jax.tree.map(lambda value: jnp.zeros((row.draws, *value.shape), value.dtype), kept(state))
        return jax.lax.fori_loop(0, draws, step, (state, jnp.int64(0), trace))

    def constrain(trace: Any, arrays: Any) -> Any:
        points, statistics = jax.tree.map(lambda rows: rows.swapaxes(0, 1), trace)
        posterior = jax.vmap(jax.vmap(kernel.postprocess_fn((arrays,), {})))(points)
        return {"posterior": posterior, "sample_stats": statistics}

    device = jax.devices()[0]
    example = jax.block_until_ready(jax.device_put((large, np.zeros(1))))[0]
    started = time.perf_counter()
    start = jax.jit(begin).lower(0, example).compile()
    first = start(0, example)
    run = jax.jit(advance).lower(first, 0, example).compile()
    _, _, empty = run(first, 0, example)
    finish = jax.jit(constrain).lower(empty, example).compile()
    compile_seconds = time.perf_counter() - started
    # Whatever a first use costs is not timed.
    _tree(jax.device_get(finish(run(first, 1, example)[2], example)))

    def sample(seed: int) -> Run:
        started = time.perf_counter()
        arrays = jax.device_put(large)
        state, warmup_steps, _ = jax.block_until_ready(run(start(seed, arrays), row.warmup, arrays))
        warmed = time.perf_counter()
        _, steps, trace = jax.block_until_ready(run(state, row.draws, arrays))
        sampled = time.perf_counter()
        fit = _tree(jax.device_get(finish(trace, arrays)))
        ended = time.perf_counter()
        return Run(
            seconds=ended - started,
            gradients=int(warmup_steps + steps),
            sampling_seconds=sampled - warmed,
            sampling_gradients=int(steps),
            divergences=int(fit["sample_stats"]["diverging"].sum()),
            details={
                "device": device.device_kind,
                "tuning_steps": row.warmup,
                "version": numpyro.__version__,
            },
            profile={"warm-up": warmed - started, "sampling": sampled - warmed, "results": ended - sampled},
            **judge(fit.children["posterior"].dataset, case.parameters),
        )

    return sample, compile_seconds


def _tree(groups: dict[str, dict[str, np.ndarray]]) -> xr.DataTree:
    def labelled(name: str, values: np.ndarray) -> tuple[list[str], np.ndarray]:
        return ["chain", "draw", *(f"{name}_dim_{axis}" for axis in range(values.ndim - 2))], values

    return xr.DataTree.from_dict(
        {
            group: xr.Dataset({name: labelled(name, values) for name, values in arrays.items()})
            for group, arrays in groups.items()
        }
    )
