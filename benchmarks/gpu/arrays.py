"""Array code on a GPU: `px.jit` on arrays that stay on the device, beside `jax.jit` in f64."""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import pyxmc as px

_REPEATS = 9

# Each takes the library's array functions, its `grad`, two square matrices and an index of rows.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "2 a + b": lambda xp, grad, a, b, rows: 2 * a + b,
    "Column sums": lambda xp, grad, a, b, rows: xp.sum(a, 0),
    "Transpose": lambda xp, grad, a, b, rows: a.T,
    "Matrix product": lambda xp, grad, a, b, rows: a @ b,
    "Scatter-add of rows": lambda xp, grad, a, b, rows: grad(lambda x: xp.sum(x[rows] * b))(a),
}


def _milliseconds(call: Callable[[], Any]) -> float:
    call()
    times = []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return 1e3 * statistics.median(times)


def compare(name: str, arrays: Sequence[np.ndarray]) -> str:
    import jax

    jax.config.update("jax_enable_x64", True)
    ours = partial(px.jit(partial(OPERATIONS[name], px.math, px.grad)), *map(px.to_device, arrays))
    theirs = partial(jax.jit(partial(OPERATIONS[name], jax.numpy, jax.grad)), *jax.device_put(arrays))
    np.testing.assert_allclose(np.asarray(ours()), np.asarray(theirs()), rtol=0, atol=1e-9)
    own, other = _milliseconds(ours), _milliseconds(lambda: theirs().block_until_ready())
    return f"| {name} | {own:.2f} | {other:.2f} | {own / other:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu.arrays", description=__doc__)
    parser.add_argument("--side", type=int, default=4096)
    side, generator = parser.parse_args().side, np.random.default_rng(1)
    arrays = [*generator.normal(size=(2, side, side)), generator.integers(side, size=side)]
    print("| Operation | pyxmc, ms | JAX, ms | Ratio |\n|---|---:|---:|---:|")
    for name in OPERATIONS:
        print(compare(name, arrays), flush=True)


if __name__ == "__main__":
    main()
