"""The benchmarks run and compare like with like. No time is asserted."""

import re

import numpy as np
import pytest

from benchmarks import compile_time, gradient
from benchmarks.logistic import COLUMNS, simulate
from pyxmc.backends.native.machine_code import host_processor


def test_the_gradient_benchmark_times_each_contender_and_finds_vector_code(capsys):
    gradient.main(["--quick"])
    output = capsys.readouterr().out
    assert len(re.findall(r"[\d.]+ us +[\d.]+ x", output)) == 3
    if host_processor().triple.startswith("x86"):
        packed, scalar = map(int, re.search(r"(\d+) packed, (\d+) scalar", output).groups())
        assert packed > scalar


def test_the_gradient_benchmark_refuses_a_contender_that_computes_something_else():
    design, outcome = simulate(50)
    contenders = {
        "right": gradient.plain_numpy(design, outcome),
        "wrong": gradient.tuned_numpy(design[1:], outcome[1:]),
    }
    with pytest.raises(AssertionError, match="wrong differs from right"):
        gradient.require_agreement(contenders, [np.ones(COLUMNS)])


@pytest.mark.parametrize("backend", ["native", pytest.param("vulkan", marks=pytest.mark.vulkan)])
def test_the_compile_time_benchmark_reports_each_model_at_each_size(backend, capsys):
    compile_time.main(["--quick", "--backend", backend])
    rows = [line.split()[:3] for line in capsys.readouterr().out.splitlines()[2:]]
    assert rows == [[backend, name, size] for name in ("regression", "scan") for size in ("100", "1000")]
