"""How a fit's time on a GPU grows with its draws and rows, and whether many fits grow the device's memory."""

import argparse
import subprocess
import time
import warnings
from typing import Any

import pyxmc as px
from benchmarks.cpu.cases import logistic
from pyxmc.backends.vulkan.target import LAYOUTS

_COLUMNS = 8
# Rows, chains and draws, each before and after.
_STEPS = (
    ((3000, 4, 1000), (3000, 4, 10_000)),
    ((3000, 1024, 300), (3000, 1024, 3000)),
    ((3000, 1024, 300), (30_000, 1024, 300)),
    ((100_000, 4, 1000), (100_000, 4, 10_000)),
    ((100_000, 4, 1000), (1_000_000, 4, 1000)),
)


def _fit(rows: int, chains: int, draws: int, **settings: Any) -> float:
    model, started = logistic(rows, _COLUMNS).model(), time.perf_counter()
    px.sample(model, draws, chains=chains, backend="vulkan", progress=False, **{"seed": 1, **settings})
    return time.perf_counter() - started


def _seconds(rows: int, chains: int, draws: int) -> float:
    _fit(rows, chains, 1, tune=0)  # compiles
    return _fit(rows, chains, draws)


def _mebibytes_in_use() -> int:
    """By the driver's own account, which also covers pipelines and command buffers."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.run(query, check=True, capture_output=True, text=True).stdout.split()))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu.growth", description=__doc__)
    parser.add_argument("--fits", type=int, default=200)
    fits = parser.parse_args().fits
    warnings.simplefilter("ignore", px.ConvergenceWarning)
    print("| Rows, chains, draws | Then | Seconds | Ratio |\n|---|---|---|---:|")
    for before, after in _STEPS:
        short, long = _seconds(*before), _seconds(*after)
        print(f"| {before} | {after} | {short:.2f}, {long:.2f} | {long / short:.1f} |", flush=True)
    for number in range(1, fits + 1):
        _fit(200, 64, 20, tune=20, seed=number, layout=LAYOUTS[number % len(LAYOUTS)])
        if number in (fits // 10, fits // 2, fits):
            print(f"After {number} fits the device has {_mebibytes_in_use()} MiB in use.", flush=True)


if __name__ == "__main__":
    main()
