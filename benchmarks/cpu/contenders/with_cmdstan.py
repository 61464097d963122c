"""CmdStan, through cmdstanpy."""

import hashlib
import logging
import shutil
from pathlib import Path

import cmdstanpy
import numpy as np
import platformdirs

from benchmarks.cpu.cases import find_case
from benchmarks.cpu.contenders import CHAINS, STAN_PROGRAMS, Draws, Job, Sampler
from benchmarks.cpu.contenders.peer_data import peer_data
from benchmarks.cpu.contenders.stopwatch import Stopwatch
from pyxmc.backends.native.machine_code import host_processor

# CmdStan's main object is built for any processor. The two free each other's vectors, so Eigen must align
# them as it does there.
_EIGEN = "-DEIGEN_MAX_ALIGN_BYTES=16 -DEIGEN_MALLOC_ALREADY_ALIGNED=1"
_FLAGS = f"-march=native -fno-math-errno -DSTAN_NO_RANGE_CHECKS {_EIGEN}"


def prepare(job: Job) -> tuple[Sampler, float | None]:
    """No target depends on these builds, which take minutes, so they are kept. One that is reused has no time."""
    cmdstanpy.utils.get_logger().setLevel(logging.ERROR)
    parameters, data_file = find_case(job.case, job.small).parameters, job.folder / "data.json"
    cmdstanpy.write_stan_json(str(data_file), peer_data(job))
    program = _kept_copy(STAN_PROGRAMS / f"{job.case}.stan")
    built_before = program.with_suffix("").exists()
    with Stopwatch() as compiling:
        model = cmdstanpy.CmdStanModel(
            stan_file=program, stanc_options={"O1": True}, cpp_options={"CXXFLAGS_OPTIM": _FLAGS}
        )

    def sample(seed: int) -> Draws:
        with Stopwatch(job.limit) as watch:
            fit = model.sample(
                str(data_file),
                chains=CHAINS,
                parallel_chains=job.cores,
                iter_sampling=job.draws,
                seed=seed,
                save_warmup=True,
                show_progress=False,
                output_dir=job.folder / str(seed),
            )
        posterior = {name: np.array(np.split(fit.stan_variable(name), CHAINS)) for name in parameters}
        statistics = fit.method_variables()  # of shape (draw, chain), with the warm-up
        gradients, divergences = (
            statistics["n_leapfrog__"].sum(),
            int(statistics["divergent__"][-job.draws :].sum()),
        )
        return Draws(posterior, watch.seconds, watch.cpu_seconds, int(gradients), divergences)

    return sample, None if built_before else compiling.seconds


def _kept_copy(program: Path) -> Path:
    key = repr(
        [program.read_text(), _FLAGS, cmdstanpy.cmdstan_path(), cmdstanpy.cmdstan_version(), host_processor()]
    )
    folder = (
        platformdirs.user_cache_path("pyxmc") / "benchmark" / hashlib.sha256(key.encode()).hexdigest()[:16]
    )
    folder.mkdir(parents=True, exist_ok=True)
    # The copy keeps its date, and cmdstanpy builds only what is newer than its executable.
    return folder / program.name if (folder / program.name).exists() else Path(shutil.copy(program, folder))
