"""The run of a model with no continuous parameter, whose unknowns are all drawn exactly afterwards."""

from __future__ import annotations

import time

import numpy as np

from pyxmc.backends import Backend
from pyxmc.errors import SamplingError
from pyxmc.inference.adaptation.adapted import Adapted
from pyxmc.inference.options import Options
from pyxmc.inference.run import Samples
from pyxmc.inference.sampling import Target


def without_parameters(target: Target, backend: Backend, options: Options) -> Samples:
    started = time.perf_counter()
    executable = backend.compile(target.function)
    compiled = time.perf_counter()
    logp, _ = executable(np.zeros(0))
    if not np.isfinite(logp):
        raise SamplingError(
            f"The model gives its data a log probability of {logp}. {target.explain(np.zeros(0))}"
        )
    shape = (options.chains, options.kept)
    return Samples(
        [
            np.broadcast_to(x[0], shape + x.shape[1:]).astype(float)
            for x in target.outputs.for_count(1)(np.zeros((1, 0)))
        ],
        {"lp": np.full(shape, logp), "diverging": np.zeros(shape, bool)},
        Adapted(draws=0, metric="none", restarted_chains=0, tuning=None),
        last_points=np.zeros((0, 0)),
        device="cpu",
        layout="exact",
        gradient_evaluations=0,
        compile_seconds=compiled - started,
        sampling_seconds=time.perf_counter() - compiled,
    )
