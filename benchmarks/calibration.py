"""Simulation-based calibration of three models, and of two fits with a planted bias."""

import argparse
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import pyxmc as px

GROUPS = np.repeat(np.arange(8), [1, 1, 2, 2, 3, 5, 8, 18])
X = np.linspace(-2, 2, 30)


@px.model
def hierarchical(jacobian: bool = True) -> None:
    """Written centred, so that warm-up must non-centre it for the data sets with a small `tau`."""
    mu, tau = px.Normal("mu", 0, 2), px.HalfNormal("tau", 1)
    effect = px.Normal("effect", mu, tau, shape=8)
    sigma = px.LogNormal("sigma", 0, 0.5)
    px.Normal("y", effect[GROUPS], sigma, observed=None)
    if not jacobian:
        px.Potential("dropped", -px.math.log(sigma))


@px.model
def truncated() -> None:
    intercept, slope = px.Normal("intercept", 0, 1), px.Normal("slope", 0, 1)
    sigma = px.LogNormal("sigma", 0, 0.5)
    px.Truncated("y", px.Normal.dist(intercept + slope * X, sigma), lower=-1, upper=2, observed=None)


@px.model
def mixture() -> None:
    w = px.Dirichlet("w", [3, 3])
    mu = px.Normal("mu", 0, 2, shape=2, constraint=px.constraints.ordered)
    px.NormalMixture("y", w, mu, px.LogNormal("sigma", 0, 0.3), shape=30, observed=None)


def too_wide(model: px.Model, **options: Any) -> Any:
    """A fit whose draws are 10% further from their mean, on the log scale if they are positive."""
    fit = px.sample(model, progress=False, **options)
    for name, draws in fit.posterior.data_vars.items():
        positive = name in ("tau", "sigma")
        free = np.log(draws.values) if positive else draws.values
        free = free + 0.1 * (free - free.mean(axis=(0, 1)))
        draws.values[...] = np.exp(free) if positive else free
    return fit


CASES: dict[str, Callable[..., Any]] = {
    "hierarchical": lambda **options: px.calibrate(hierarchical(), **options),
    "truncated": lambda **options: px.calibrate(truncated(), **options),
    "mixture": lambda **options: px.calibrate(mixture(), **options),
    "no-jacobian": lambda **options: px.calibrate(hierarchical(False), simulator=hierarchical(), **options),
    "too-wide": lambda **options: px.calibrate(hierarchical(), method=too_wide, **options),
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--backend", default="native")
    parser.add_argument("--fits", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(arguments)
    for case in options.case or CASES:
        started = time.process_time()
        result = CASES[case](fits=options.fits, seed=options.seed, backend=options.backend, cores=1)
        print(f"{case}, {time.process_time() - started:.0f} s of CPU\n{result}")
        print(result.tests.to_dataframe().to_string(float_format="{:.3g}".format), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
