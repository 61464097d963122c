"""The elementary functions against mpmath: interpreted in NumPy, where nothing is fused, and compiled."""

import functools
import itertools
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mpmath import mp

from pyxmc import backends, graph
from pyxmc.graph import ops
from pyxmc.loops.elementary import EXPANSIONS

NAMES = [op.name for op in EXPANSIONS]
SAMPLES = 250  # from each region
LARGEST, SMALLEST_NORMAL = sys.float_info.max, sys.float_info.min
SPECIAL = [0.0, 5e-324, SMALLEST_NORMAL, 0.5, 1 - 2**-53, 1.0, 1 + 2**-52, 2.0, 2.5, 3.0]
SPECIAL += [2.0**52 + 1, 2.0**53, LARGEST, math.inf]
SPECIAL = [*SPECIAL, *(-x for x in SPECIAL), math.nan]


def spread(rng, count, low=-1074, high=1024):
    """Numbers of either sign, with binary exponents uniform between these."""
    return rng.choice([-1, 1], count) * np.ldexp(rng.uniform(1, 2, count), rng.integers(low, high, count))


def around(rng, count, *centres):
    """Numbers from 10% to one ulp away from these."""
    return rng.choice(centres, count) * (1 + spread(rng, count, -54, -4))


@functools.cache
def nearest_to_quarter_turns():
    """The doubles of each binade that come closest to a multiple of pi/2, by continued fractions."""
    found = []
    with mp.workprec(1400):
        for exponent in range(-52, 972):
            denominator = 1 << 200
            numerator = int(mp.ldexp(2 / mp.pi, exponent + 200)) % denominator
            previous, best = 0, 1
            while (following := denominator // numerator * best + previous) < 2**53:
                previous, best, denominator, numerator = best, following, numerator, denominator % numerator
            found.append(math.ldexp(best, exponent))
    return np.array(found)


def exponents(rng, count):
    half_steps = np.arange(-5, 6, 2) * math.log(2) / 2
    return [
        rng.normal(0, 1, count),
        rng.normal(0, 15, count),
        rng.uniform(-750, 715, count),
        rng.uniform(-746, -707, count),
        around(rng, count, *half_steps, *half_steps / 2, 2.0**-27, 2.0**-54),
        around(rng, count, math.log(LARGEST), math.log(LARGEST) + math.log(2), -1075 * math.log(2)),
    ]


def logarithms(rng, count):
    steps = np.sqrt(2) * 2.0 ** np.arange(-2, 3)
    return [
        np.exp(rng.normal(0, 1, count)),
        rng.uniform(-1, 2, count),
        around(rng, count, 1.0, -1.0, *steps, *steps - 1),
        abs(spread(rng, count, -1074, -1020)),
        abs(spread(rng, count, 1020, 1024)),
        around(rng, count, 2.0**-54, 2.0**-27, 2.0**28, 2.0**53),
    ]


def angles(rng, count):
    return [
        rng.normal(0, 3, count),
        spread(rng, count, 15, 60),
        around(rng, count, 2.0**23, *np.arange(1, 9) * math.pi / 4),
        rng.integers(-(2**23), 2**23, count) * (math.pi / 2),
        nearest_to_quarter_turns(),
    ]


def slopes(rng, count):
    eighths = np.array([-3, -1, 1, 3]) * math.pi / 8
    return [
        np.sin(rng.normal(0, 1, count)),
        rng.standard_cauchy(count),
        around(rng, count, 1.0, -1.0, 2.0**-27),
        around(rng, count, *np.tan(eighths), *np.sin(eighths)),
    ]


def powers(rng, count):
    bases = [abs(spread(rng, count)), around(rng, count, 1.0, 2**0.5, 2**-0.5), rng.uniform(0.5, 2, count)]
    with np.errstate(divide="ignore"):
        regions = [(x, rng.uniform(-750, 712, count) / np.log(x)) for x in bases]
    return [
        *regions,
        (np.exp(rng.normal(0, 2, count)), rng.normal(0, 3, count)),
        (rng.normal(0, 3, count), rng.integers(-300, 300, count)),
        (spread(rng, count), spread(rng, count)),
    ]


def points(rng, count):
    runs = [spread(rng, count), spread(rng, count, -1074, -1015), spread(rng, count, 1020, 1024)]
    with np.errstate(over="ignore"):
        regions = [(x * slope, x) for x in runs for slope in slopes(rng, count)[1::2]]
    return [*regions, (spread(rng, count), spread(rng, count)), rng.normal(0, 1, (2, count))]


REGIONS = {
    **dict.fromkeys(["exp", "expm1", "sinh", "cosh", "tanh"], exponents),
    **dict.fromkeys(["log", "log1p", "arcsinh", "arccosh", "arctanh"], logarithms),
    **dict.fromkeys(["sin", "cos", "tan"], angles),
    **dict.fromkeys(["arcsin", "arccos", "arctan"], slopes),
    "power": powers,
    "arctan2": points,
}


def exact_powers():
    """Rows of bases, exponents and results, all of which are doubles."""
    cases = [(x, y, x**y) for x in range(-12, 13) for y in range(15)]
    cases += [(x * x, 1.5, x**3) for x in range(50)] + [(2, y, 2.0**y) for y in range(-1074, 1024, 9)]
    return np.array(cases, float).T


def sample(name, count, seed=0):
    """One row for each argument."""
    rng, arity = np.random.default_rng(seed), len(getattr(ops, name).takes)
    regions = [*REGIONS[name](rng, count), np.transpose(list(itertools.product(SPECIAL, repeat=arity)))]
    if arity == 1:
        regions += [spread(rng, count), spread(rng, count, -60, 5)]
    if name == "power":
        regions.append(exact_powers()[:2])
    return np.concatenate([np.atleast_2d(region) for region in regions], axis=1)


@functools.cache
def arguments(name):
    return sample(name, SAMPLES)


def expanded(op, inputs):
    """The expansion of an op, mapped over vectors."""
    scalars = [graph.placeholder() for _ in inputs]
    return graph.batch([EXPANSIONS[op](*scalars)], dict(zip(scalars, inputs, strict=True)), inputs[0].size)[0]


@functools.cache
def results(backend):
    """Every function at its arguments, from one compiled function."""
    inputs = {op: [graph.placeholder(row.shape) for row in arguments(op.name)] for op in EXPANSIONS}
    # The NumPy backend would call NumPy's own functions.
    outputs = [expanded(op, nodes) if backend == "numpy" else op(*nodes) for op, nodes in inputs.items()]
    function = graph.Function(tuple(itertools.chain(*inputs.values())), tuple(outputs))
    run = (
        graph.Interpreter(function) if backend == "numpy" else backends.get_backend(backend).compile(function)
    )
    return dict(zip(NAMES, run(*(row for name in NAMES for row in arguments(name))), strict=True))


def from_numpy(name):
    with np.errstate(all="ignore"):
        return getattr(np, name)(*arguments(name))


def is_special(name):
    """Where the result is a matter of convention or of range, and not of rounding."""
    expected, given = from_numpy(name), arguments(name)
    return ~np.isfinite(expected) | (expected == 0) | (~np.isfinite(given) | (given == 0)).any(axis=0)


@functools.cache
def truth(name):
    """The nearest doubles to the results that are not special, and what is left over in ulps."""
    function = getattr(mp, name.replace("arc", "a"))
    with mp.workprec(160):
        exact = [function(*map(mp.mpf, row)) for row in arguments(name).T[~is_special(name)].tolist()]
        return np.array([(float(y), float((y - float(y)) / math.ulp(float(y)))) for y in exact]).T


@pytest.mark.parametrize("name", NAMES)
def test_results_are_within_two_ulps(backend, name):
    ordinary, (nearest, left_over) = ~is_special(name), truth(name)
    errors = abs((results(backend)[name][ordinary] - nearest) / list(map(math.ulp, nearest)) - left_over)
    assert errors.max() < 2, f"at {arguments(name).T[ordinary][errors.argmax()].tolist()}"


@pytest.mark.parametrize("name", NAMES)
def test_special_values_are_numpys(backend, name):
    special = is_special(name)
    actual, expected = results(backend)[name][special], from_numpy(name)[special]
    same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    wrong = ~same & ~(np.isnan(actual) & np.isnan(expected))
    assert not wrong.any(), f"{actual[wrong][:5]} at {arguments(name).T[special][wrong][:5].tolist()}"


def test_a_power_that_is_a_double_is_exact(backend):
    expected = exact_powers()[2]
    np.testing.assert_array_equal(results(backend)["power"][-expected.size :], expected)


@pytest.mark.parametrize(("name", "bound"), [("sin", 1), ("cos", 1), ("tanh", 1), ("arcsin", math.pi / 2)])
def test_rounding_never_leaves_the_range(backend, name, bound):
    assert np.nanmax(abs(results(backend)[name])) == bound


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p"])
def test_the_hot_functions_have_no_loop_and_at_most_one_division(name):
    used = [
        node.op for node in graph.topological_order([EXPANSIONS[getattr(ops, name)](graph.placeholder())])
    ]
    assert graph.control.WHILE not in used
    assert used.count(ops.divide) <= 1


def test_the_coefficients_are_what_their_script_derives():
    script = Path(__file__).parents[2] / "tools" / "elementary_coefficients.py"
    finished = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
