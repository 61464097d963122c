"""The time and memory of posterior predictive draws, beside NumPyro's `Predictive` in f64.

    python -m benchmarks.predictive [--rows 10000] [--draws 4000] [--repeats 3] [--without-numpyro]

Both draw the outcomes of a varying-intercept regression from the same posterior draws. Each measurement is a
process of its own with an empty compile cache. Its first call includes tracing and compiling; its second does
whatever the package repeats. NumPyro is run both ways that `Predictive` offers, and the faster one counts.
Needs NumPyro (the `benchmark` extra), and Linux for the memory.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.process_memory import peak_bytes, resident_bytes

GROUPS, COLUMNS, CHAINS = 100, 5, 4
FAMILIES = ("normal", "bernoulli")


@dataclass(frozen=True)
class Case:
    family: str
    rows: int
    draws: int

    def arrays(self) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """Each row's group and predictors, and draws that stand in for a posterior."""
        rng = np.random.default_rng(1)
        posterior = {
            "alpha": rng.normal(size=GROUPS) + rng.normal(0, 0.1, (self.draws, GROUPS)),
            "beta": rng.normal(size=COLUMNS) + rng.normal(0, 0.1, (self.draws, COLUMNS)),
            "tau": rng.lognormal(0, 0.1, self.draws),
            "sigma": rng.lognormal(0, 0.1, self.draws),
        }
        return rng.integers(GROUPS, size=self.rows), rng.normal(size=(self.rows, COLUMNS)), posterior

    def check(self, y: np.ndarray) -> None:
        """Each row's mean must be within 6 standard errors, so that nobody wins by drawing something else."""
        group, x, posterior = self.arrays()
        eta = posterior["alpha"][:, group[:100]] + posterior["beta"] @ x[:100].T
        errors = y[:, :100] - (eta if self.family == "normal" else 1 / (1 + np.exp(-eta)))
        limit = 6 * (posterior["sigma"].max() if self.family == "normal" else 0.5) / np.sqrt(self.draws)
        if y.shape != (self.draws, self.rows) or (abs(errors.mean(axis=0)) > limit).any():
            raise AssertionError(f"The draws of {self} do not follow the model.")


def with_pyxmc(case: Case) -> Callable[[], np.ndarray]:
    import pyxmc as px
    from pyxmc.results import Labelled, build_tree

    @px.model
    def regression(group: np.ndarray, x: np.ndarray) -> None:
        codes = px.index("group", group, levels=range(GROUPS))
        alpha = px.Normal("alpha", 0, px.HalfNormal("tau"), dims="group")
        eta = alpha[codes] + x @ px.Normal("beta", shape=COLUMNS)
        if case.family == "normal":
            px.Normal("y", eta, px.HalfNormal("sigma"), observed=None)
        else:
            px.Bernoulli("y", logit_p=eta, observed=None)

    group, x, posterior = case.arrays()
    dims = {"alpha": ("group",), "beta": (None,)}
    draws = {k: Labelled(v.reshape(CHAINS, -1, *v.shape[1:]), dims.get(k, ())) for k, v in posterior.items()}
    fit, predict = build_tree({"posterior": draws}, {}, {}), px.predict  # imported before the timing

    def call() -> np.ndarray:
        return np.asarray(predict(regression(group, x), fit, seed=1)["predictions/y"]).reshape(-1, case.rows)

    return call


def with_numpyro(case: Case, parallel: bool) -> Callable[[], np.ndarray]:
    import jax
    import numpyro
    from numpyro import distributions as dist
    from numpyro.infer import Predictive

    numpyro.enable_x64()

    def regression(group: np.ndarray, x: np.ndarray) -> None:
        tau = numpyro.sample("tau", dist.HalfNormal())
        alpha = numpyro.sample("alpha", dist.Normal(0, tau).expand([GROUPS]))
        eta = alpha[group] + x @ numpyro.sample("beta", dist.Normal().expand([COLUMNS]))
        if case.family == "normal":
            numpyro.sample("y", dist.Normal(eta, numpyro.sample("sigma", dist.HalfNormal())))
        else:
            numpyro.sample("y", dist.Bernoulli(logits=eta))

    group, x, posterior = jax.device_put(case.arrays())
    predictive, key = (
        Predictive(regression, posterior, return_sites=["y"], parallel=parallel),
        jax.random.key(1),
    )
    return lambda: np.asarray(predictive(key, group, x)["y"])


def measure(prepare: Callable[..., Callable[[], np.ndarray]], case: Case, *args: Any) -> list[float]:
    """The seconds of a first call and a second, and the first's peak memory over the size of its result."""
    with tempfile.TemporaryDirectory(prefix="pyxmc-benchmark-") as folder:
        os.environ["PYXMC_CACHE_DIR"] = folder
        call = prepare(case, *args)
        before, start = resident_bytes(), time.perf_counter()
        y = call()
        first, memory = time.perf_counter() - start, (peak_bytes() - before) / y.nbytes
        case.check(y)
        del y
        start = time.perf_counter()
        call()
        return [first, time.perf_counter() - start, memory]


def medians(repeats: int, *arguments: Any) -> np.ndarray:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return np.median([pool.submit(measure, *arguments).result() for _ in range(repeats)], axis=0)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--draws", type=int, default=4000, help=f"a multiple of {CHAINS}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--without-numpyro", action="store_true")
    options = parser.parse_args(argv)
    print(
        "| Outcome | Package | First call, s | Second call, s | Peak memory / result |\n|---|---|---|---|---|"
    )
    for family in FAMILIES:
        case = Case(family, options.rows, options.draws)
        ours = medians(options.repeats, with_pyxmc, case)
        rows = {"pyxmc": ours}
        if not options.without_numpyro:
            peers = [medians(options.repeats, with_numpyro, case, parallel) for parallel in (False, True)]
            rows |= {"NumPyro": peers[0], "NumPyro, parallel=True": peers[1]}
            rows["pyxmc / the better NumPyro"] = ours / np.min(peers, axis=0)
        for name, figures in rows.items():
            print(f"| {family} | {name} | " + " | ".join(f"{figure:.2f}" for figure in figures) + " |")


if __name__ == "__main__":
    main()
