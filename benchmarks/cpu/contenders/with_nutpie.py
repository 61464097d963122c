"""nutpie on PyMC models, compiled by Numba."""

from typing import Any

import numpy as np
import nutpie
import pymc as pm

from benchmarks.cpu.cases import find_case
from benchmarks.cpu.contenders import CHAINS, Draws, Job, Sampler, pymc_models
from benchmarks.cpu.contenders.peer_data import peer_data
from benchmarks.cpu.contenders.stopwatch import Stopwatch


def prepare(job: Job, adaptation: str) -> tuple[Sampler, float]:
    parameters, data = find_case(job.case, job.small).parameters, peer_data(job)
    with Stopwatch() as compiling:
        with pm.Model(check_bounds=False) as model:
            getattr(pymc_models, job.case)(data)
        compiled = nutpie.compile_pymc_model(model, var_names=parameters)

    def run(**settings: Any) -> Any:
        return nutpie.sample(compiled, cores=job.cores, progress_bar=False, adaptation=adaptation, **settings)

    # The function that draws starting points is compiled at its first call.
    with Stopwatch() as first_call:
        run(draws=1, tune=1, chains=1, seed=0, maxdepth=1, return_raw_trace=True)

    def sample(seed: int) -> Draws:
        with Stopwatch(job.limit) as watch:
            trace = run(draws=job.draws, chains=CHAINS, seed=seed, return_raw_trace=True)
        values, statistics = trace.get_arrow_trace()

        def kept(chains: Any, name: str) -> np.ndarray:
            return np.array([chain.column(name).to_pylist()[-job.draws :] for chain in chains])

        gradients = sum(int(chain.column("n_steps").to_numpy().sum()) for chain in statistics)
        posterior = {name: kept(values, name) for name in parameters}
        divergences = int(kept(statistics, "diverging").sum())
        return Draws(posterior, watch.seconds, watch.cpu_seconds, gradients, divergences)

    return sample, compiling.seconds + first_call.seconds
