"""How a cold compile grows with the rows of the data and with the length of a scan."""

import argparse
import cProfile
import gc
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

import pyxmc as px
from benchmarks.logistic import logistic, simulate
from pyxmc.autodiff.recent import forget_gradients
from pyxmc.loops.storage import pack_data

SIZES = (100, 100_000)


@px.model
def smoothing(series: np.ndarray) -> None:
    weight = px.Beta("weight", 2, 2)
    sigma = px.HalfNormal("sigma", 1)
    _, levels = px.scan(lambda level, value: (level + weight * (value - level), level), 0.0, series)
    px.Normal("y", levels, sigma, observed=series)


@px.model
def warm_up() -> None:
    px.Poisson("count", px.Gamma("rate", 2, 1), observed=[1, 4])


MODELS: dict[str, Callable[[int], px.Model]] = {
    "regression": lambda rows: logistic(*simulate(rows)),
    "scan": lambda length: smoothing(np.random.default_rng(length).normal(size=length).cumsum()),
}


@contextmanager
def cold_cache() -> Iterator[None]:
    """An empty cache on disk, and in memory no gradient, code, pipeline or node of an earlier repeat."""
    from pyxmc.backends.native.function import load
    from pyxmc.backends.vulkan.shader import build_pipeline

    forget_gradients()
    load.cache_clear()
    build_pipeline.cache_clear()
    gc.collect()
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, PYXMC_CACHE_DIR=folder):
        yield
        if not any(Path(folder).iterdir()):
            raise RuntimeError("Nothing was compiled, so this was no cold compile.")


def compile_seconds(model: px.Model, backend: str) -> float:
    """Tracing, checking the data, differentiating, generating code and loading it."""
    with cold_cache():
        start = time.perf_counter()
        px.compile(model, backend=backend, rewrites=False)
        return time.perf_counter() - start


def data_seconds(model: px.Model, backend: str) -> tuple[float, float]:
    """The time in hashing data and in packing it. Both are a few long calls, which a profiler hardly slows."""
    with cold_cache(), cProfile.Profile() as profile:
        px.compile(model, backend=backend, rewrites=False)
    entries = profile.getstats()
    hashing = [entry for entry in entries if isinstance(entry.code, str) and "_hashlib" in entry.code]
    packing = [entry for entry in entries if entry.code is pack_data.__code__]
    if not (hashing and packing):
        raise RuntimeError("The profile has no call of sha256 or none of pack_data.")
    return sum(entry.totaltime for entry in hashing), sum(entry.totaltime for entry in packing)


def report(backend: str, name: str, sizes: Sequence[int], repeats: int) -> None:
    build = MODELS[name]
    # The sizes take turns, so that a change in the machine's load meets them all.
    rounds = [
        [(compile_seconds(build(size), backend), *data_seconds(build(size), backend)) for size in sizes]
        for _ in range(repeats)
    ]
    medians = [
        [1e3 * statistics.median(column) for column in zip(*figures, strict=True)]
        for figures in zip(*rounds, strict=True)
    ]
    for size, (total, hashing, packing) in zip(sizes, medians, strict=True):
        ratio = total / medians[0][0]
        print(f"{backend:<8}{name:<12}{size:>8}{total:>10.1f}{hashing:>12.1f}{packing:>12.1f}{ratio:>8.2f}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", action="append", choices=["native", "vulkan"], help="by default, both")
    parser.add_argument("--quick", action="store_true", help="one repeat, and smaller data")
    options = parser.parse_args(arguments)
    sizes, repeats = ((100, 1000), 1) if options.quick else (SIZES, 7)

    # Mesa and NVIDIA's driver keep compiled shaders on disk too.
    with (
        mock.patch.dict(os.environ, {"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0"}),
        # Lavapipe could not finish the long scan, and so would be refused it. Nothing is run here.
        mock.patch("pyxmc.backends.vulkan.fitting._LAVAPIPE_ITERATIONS", 2**22),
    ):
        print(f"Cold px.compile: medians of {repeats}. The total includes hashing and packing the data.")
        print(f"{'backend':<8}{'model':<12}{'size':>8}{'total ms':>10}  hashing ms  packing ms   ratio")
        for backend in options.backend or ["native", "vulkan"]:
            compile_seconds(warm_up(), backend)
            for name in MODELS:
                report(backend, name, sizes, repeats)


if __name__ == "__main__":
    main()
