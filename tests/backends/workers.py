"""A program that fits the same models in threads or in worker processes, and then alone, and compares the draws.

It is run afresh, so that imports and first compilations race too.
"""

import multiprocessing
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import pyxmc as px

SEEDS = [0, 0, 1, 2]


def fit(seed, backend):
    warnings.simplefilter("ignore", px.ConvergenceWarning)
    rng = np.random.default_rng(seed)
    with px.Model() as model:
        scale = px.Gamma("scale", 2, 2)
        effect = px.Normal("effect", 0, scale, shape=3)
        px.Poisson("count", log_mu=effect[rng.integers(3, size=20)], observed=rng.poisson(2, 20))
    return px.sample(model, 10, tune=20, chains=2, cores=2, seed=seed, backend=backend, progress=False)


def in_threads(backend):
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(len(SEEDS)) as pool:
        return list(pool.map(fit, SEEDS, [backend] * len(SEEDS)))


def in_a_pool(method, backend):
    """Its workers are daemons, which may not have children."""
    with multiprocessing.get_context(method).Pool(2 if method == "spawn" else 1) as pool:
        return pool.starmap_async(fit, [(seed, backend) for seed in SEEDS]).get(240)


def in_a_fork(backend):
    """After a fit, and while another thread holds the locks of the compiler."""
    from pyxmc.autodiff import recent
    from pyxmc.backends.native import machine_code
    from pyxmc.graph import node

    fit(3, backend)
    held, forked = threading.Event(), threading.Event()

    def hold():
        with node._lock, recent._lock:
            with machine_code._lock:
                held.set()
                time.sleep(0.2)
            forked.wait(20)

    thread = threading.Thread(target=hold)
    thread.start()
    held.wait()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        forked.set()
        thread.join()
        return pool.starmap_async(fit, [(seed, backend) for seed in SEEDS]).get(240)


if __name__ == "__main__":
    how, backend = sys.argv[1:]
    ways = {"threads": in_threads, "fork": in_a_fork}
    fits = ways[how](backend) if how in ways else in_a_pool(how, backend)
    for seed, found in zip(SEEDS, fits, strict=True):
        assert found.posterior.equals(fit(seed, backend).posterior)
    assert not fits[0].posterior.equals(fits[-1].posterior)
    print("the same draws")
