"""The kernel against the recursive oracle, and the backends against each other."""

import functools

import numpy as np
import pytest

from tests.inference.cases import CASES, SEED, STARTS
from tests.inference.oracle import Stream, Transition

EXACT = ("tree_depth", "n_steps", "diverging", "reached_max_treedepth")
COMPILED = [
    ("native", None),
    pytest.param("vulkan", "thread", marks=pytest.mark.vulkan),
    pytest.param("vulkan", "workgroup", marks=pytest.mark.vulkan),
    pytest.param("vulkan", "staged", marks=pytest.mark.vulkan),
]


def compare_with_oracle(case, points, statistics):
    """Returns how the trajectories ended. Each starts at the kernel's draw, so rounding does not build up."""
    endings, root = set(), case.root
    for chain, draw in np.ndindex(points.shape[:2]):
        transition = Transition(case.density, root, case.step_size, case.max_depth, Stream(SEED, chain, draw))
        with np.errstate(all="ignore"):
            point, expected = transition.run(points[chain, draw - 1] if draw else STARTS[chain])
        found = {name: values[chain, draw] for name, values in statistics.items()}
        assert [found[name] for name in EXACT] == [expected[name] for name in EXACT], (chain, draw)
        assert found == pytest.approx({name: float(x) for name, x in expected.items()}, abs=1e-8), (
            chain,
            draw,
        )
        assert np.abs(points[chain, draw] - point).max() < 1e-8, (chain, draw)
        endings |= transition.endings
    return endings


@pytest.mark.parametrize("name", CASES)
def test_the_kernel_builds_the_trees_of_a_recursive_sampler(name):
    case, endings = CASES[name]
    assert endings <= compare_with_oracle(case, *case.run("native", 10 if name == "deepest" else 70))


@pytest.mark.parametrize(("backend", "layout"), [("numpy", None), *COMPILED[1:]])
@pytest.mark.parametrize("name", CASES)
def test_every_backend_builds_those_trees(name, backend, layout):
    case, _ = CASES[name]
    assert compare_with_oracle(case, *case.run(backend, 2 if name == "deepest" else 8, layout))


@functools.cache
def reference(name):
    return CASES[name][0].run("numpy", 5)


@pytest.mark.parametrize(("backend", "layout"), COMPILED)
@pytest.mark.parametrize("name", ["diagonal metric", "low rank", "density of NaN"])
def test_backends_give_the_same_first_transitions_to_rounding(name, backend, layout):
    points, statistics = CASES[name][0].run(backend, 5, layout)
    expected_points, expected = reference(name)
    np.testing.assert_allclose(points, expected_points, rtol=0, atol=1e-11)
    for statistic, values in expected.items():
        np.testing.assert_allclose(statistics[statistic], values, rtol=0, atol=1e-10, err_msg=statistic)
