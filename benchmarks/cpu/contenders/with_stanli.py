"""stanli, an interpreter of Stan programs, in its fast mode."""

import stanli

from benchmarks.cpu.cases import find_case
from benchmarks.cpu.contenders import CHAINS, STAN_PROGRAMS, Draws, Job, Sampler
from benchmarks.cpu.contenders.peer_data import peer_data
from benchmarks.cpu.contenders.stopwatch import Stopwatch


def prepare(job: Job) -> tuple[Sampler, float]:
    parameters, data = find_case(job.case, job.small).parameters, peer_data(job)
    with Stopwatch() as compiling:
        model = stanli.Model(stan_file=str(STAN_PROGRAMS / f"{job.case}.stan"), data=data, fast_math=True)

    def sample(seed: int) -> Draws:
        with Stopwatch(job.limit) as watch:
            fit = model.sample(
                chains=CHAINS,
                parallel_chains=job.cores,
                samples=job.draws,
                seed=seed,
                refresh=0,
                save_warmup=True,
            )
        posterior = {name: fit.draws(name)[:, -job.draws :] for name in parameters}
        divergences = fit["divergent__"].reshape(CHAINS, -1)[:, -job.draws :].sum()
        return Draws(
            posterior, watch.seconds, watch.cpu_seconds, int(fit["n_leapfrog__"].sum()), int(divergences)
        )

    return sample, compiling.seconds
