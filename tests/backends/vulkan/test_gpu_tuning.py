"""The code that a real GPU is given, which lavapipe otherwise never runs, gives NumPy's numbers."""

import os
import re

import numpy as np
import pytest

import pyxmc as px
from tests.backends import models
from tests.backends.vulkan.devices import assert_chains_agree_with_numpy, backend, start
from tests.backends.vulkan.staged.test_stages import MODELS
from tests.graph.random_formulas import assert_backend_matches_the_interpreter
from tests.inference.cases import CASES
from tests.inference.test_trees import compare_with_oracle

pytestmark = pytest.mark.vulkan

TURNS, OWNED, SPILLED, FLUSH = r"_at \+= ", r"double a\d+ = 0", r"coherent_scratch_\[", r"_product > 1e299"


@pytest.fixture(autouse=True)
def _little_unrolling(monkeypatch):
    """lavapipe takes minutes to compile as much as a GPU is given."""
    monkeypatch.setattr("pyxmc.backends.vulkan.target._UNROLL_LIMIT", 40)


def crowded_gpu(layout=None, threads=32):
    """A chain has few `threads`, and so little shared memory that temporaries go elsewhere."""
    return backend(layout, {"software": False, "max_workgroup_size": threads}, shared_bytes=4096)


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("logistic", [TURNS]),
        ("hierarchical", [TURNS, SPILLED]),
        ("scan", [OWNED, SPILLED]),
        ("dependent passes", [TURNS, SPILLED]),
    ],
)
def test_densities_agree_with_numpy(name, paths):
    with start(MODELS[name], crowded_gpu(), 3, "workgroup") as chains:
        assert [path for path in paths if not re.search(path, chains.source())] == []
        assert_chains_agree_with_numpy(MODELS[name], chains, 3)


@pytest.mark.parametrize("length", [100, 101, 103])
def test_a_scan_that_reads_ahead_takes_every_step(length):
    def smooth(memory, series):
        return px.math.sum(px.scan(lambda last, x: (memory * last + x, last), 0.0, series)[1] ** 2)

    slopes, arguments = px.grad(smooth, (0, 1)), (np.array(0.7), models.series(length))
    compiled = px.jit(slopes, crowded_gpu("workgroup"))
    assert re.search(r"_at \+= 4\)", compiled.source(*arguments))
    for found, expected in zip(compiled(*arguments), slopes(*arguments), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-11)


def test_a_sampler_with_its_vectors_in_registers_builds_the_right_trees():
    case = CASES["low rank"][0]
    assert compare_with_oracle(case, *case.run(crowded_gpu(threads=64), 4, "workgroup"))


@pytest.mark.parametrize(("layout", "rows"), [("thread", 2500), ("workgroup", 70_000), ("staged", 70_000)])
def test_a_product_too_long_for_a_double_keeps_its_logarithm(layout, rows):
    """At 0 each factor is 2, and far below it each is 1 to the last digit."""
    on = backend(layout, {"max_workgroup_size": 32}, workgroups=1)
    total, x = px.jit(lambda x: px.math.sum(px.math.softplus(x)), on), np.zeros(rows)
    assert re.search(FLUSH, total.source(x))
    for level in (0.0, -50.0):
        for odd in (level, np.inf, -np.inf, np.nan):
            x[:], x[1234] = level, odd
            with np.errstate(invalid="ignore"):
                np.testing.assert_allclose(total(x), np.logaddexp(0, x).sum(), rtol=1e-12)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PYXMC_RANDOM_PROGRAMS", 2))))
def test_random_programs_agree_with_numpy(seed):
    assert_backend_matches_the_interpreter(seed, crowded_gpu("workgroup", 32 << seed % 3))
