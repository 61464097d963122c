"""The data as the peers take them: design matrices are made beforehand, outside every timing."""

from collections.abc import Callable

import numpy as np

from benchmarks.cpu.cases import Data, find_case
from benchmarks.cpu.contenders import Job


def peer_data(job: Job) -> Data:
    """Indices count from 1."""
    data = find_case(job.case, job.small).data()
    return _PREPARED[job.case](data)


def _regression(design: np.ndarray, outcome: np.ndarray) -> Data:
    return {"N": len(design), "K": design.shape[1], "X": design.astype(float), "y": outcome}


def _kidscore(data: Data) -> Data:
    school, iq = data["mom_hs"], data["mom_iq"]
    design = np.column_stack([np.ones(len(iq)), school, iq, school * iq])
    return _regression(design, data["kid_score"].astype(float))


def _diamonds(data: Data) -> Data:
    return _regression(data["X"][:, 1:] - data["X"][:, 1:].mean(axis=0), data["Y"])


def _radon(data: Data) -> Data:
    design = np.column_stack([data["log_uppm"], data["floor_measure"]])
    return _regression(design, data["log_radon"]) | {"J": data["J"], "group": data["county_idx"]}


def _wells(data: Data) -> Data:
    main = np.column_stack([data["dist"] / 100, data["arsenic"], data["educ"] / 4])
    main -= main.mean(axis=0)
    return _regression(np.hstack([main, main[:, [0, 0, 1]] * main[:, [1, 2, 2]]]), data["switched"])


def _autoregression(data: Data) -> Data:
    windows = np.lib.stride_tricks.sliding_window_view(data["y"], data["K"] + 1)
    return _regression(windows[:, -2::-1], windows[:, -1].copy())


_PREPARED: dict[str, Callable[[Data], Data]] = {
    "eight_schools_noncentered": lambda data: data | {"y": 1.0 * data["y"], "sigma": 1.0 * data["sigma"]},
    "kidscore_interaction": _kidscore,
    "diamonds": _diamonds,
    "radon_hierarchical_intercept_noncentered": _radon,
    "wells_dae_inter_model": _wells,
    "garch11": dict,
    "hmm_example": dict,
    "gp_pois_regr": lambda data: {"N": data["N"], "x": 1.0 * data["x"], "k": data["k"]},
    "arK": _autoregression,
    "low_dim_gauss_mix": dict,
    "logistic": lambda data: _regression(data["X"], data["y"]),
    "hierarchical_logistic": lambda data: data | _regression(data["X"], data["y"]),
}
