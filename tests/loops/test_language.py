"""A kernel means the same lowered as it does in Python, or else it is refused."""

import runpy
from contextlib import closing
from types import FunctionType
from typing import Annotated

import numpy as np
import pytest

import pyxmc as px
from pyxmc import graph
from pyxmc.backends import ChainPlan, get_backend
from pyxmc.loops.kernel_source import definition_of
from pyxmc.loops.language import Kernel, Vector, Word, multiply_high, to_float, word

DIM = 21


class Settings:
    rounds: int
    offset: Vector


class Chain:
    count: int
    bits: Word
    total: float
    flag: bool
    point: Vector
    gradient: Vector
    history: Annotated[np.ndarray, "slots", "dim"]


def start(run, backend="native", layout=None):
    x = graph.placeholder((DIM,))
    density = graph.Function((x,), (graph.reduce_sum(x * x), 2.0 * x))
    kernel = Kernel(run, Chain, Settings, 1, "point", "gradient")
    plan = ChainPlan(kernel, density, 2, {"dim": DIM, "slots": 3}, 5, layout=layout)
    return closing(get_backend(backend).start(plan))


def halves(value):
    return value // 2, value % 2


def everything(chain, settings, trace, density, ticks):
    while ticks > 0 and chain.count < settings.rounds:
        value = density(chain.point, chain.gradient)
        half, odd = halves(chain.count)
        chain.bits = word(chain.bits * 0x9E3779B9) ^ multiply_high(chain.bits, 0xD2511F53)
        weight = 1 / 8
        if odd == 1 and not chain.flag:
            weight = -weight
        elif half != 0 or value > 1e9:
            weight += half / 4
        chain.flag = np.dot(chain.point, settings.offset) >= 0.0
        chain.history[chain.count % 3] = chain.point
        for slot in range(half + 1):
            chain.total += np.dot(chain.history[slot], chain.gradient) * (0.5 if chain.flag else -0.25)
        for power in range(2):
            chain.total += np.log1p(to_float(chain.bits >> (8 << power)))
        chain.point += np.where(chain.point < 0.0, weight * chain.gradient, settings.offset)
        row = trace[chain.count]
        row[0] = value
        row[1:] = chain.point
        chain.count += 1
        ticks -= 1
    return chain.count >= settings.rounds


def final_state(backend, layout=None):
    with start(everything, backend, layout) as chains:
        chains.configure(rounds=5, offset=np.cos(np.arange(DIM)))
        chains.write(point=np.sin(np.arange(2 * DIM)).reshape(2, DIM), bits=[7, 2**32 - 5])
        while not chains.run():
            pass
        return {
            "trace": chains.trace(5).copy(),
            **{name: chains.read(name) for name in Chain.__annotations__},
        }


@pytest.mark.parametrize(
    ("backend", "layout"),
    [
        ("native", None),
        *(
            pytest.param("vulkan", name, marks=pytest.mark.vulkan)
            for name in ("thread", "workgroup", "staged")
        ),
    ],
)
def test_a_lowered_kernel_does_what_python_does(backend, layout):
    expected = final_state("numpy")
    assert list(expected["count"]) == [5, 5]
    for name, values in final_state(backend, layout).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-13, atol=1e-14, err_msg=name)


def early_return(chain, settings, trace, density, ticks):
    if chain.flag:
        return True
    return chain.count > 0


def power(chain, settings, trace, density, ticks):
    return chain.total**2 > 1.0


def chained(chain, settings, trace, density, ticks):
    return 0 < chain.count < 3


def keyword(chain, settings, trace, density, ticks):
    return np.dot(chain.point, b=chain.point) > 0.0


def foreign_call(chain, settings, trace, density, ticks):
    return abs(chain.total) > 0.0


def one_path(chain, settings, trace, density, ticks):
    if chain.flag:
        answer = True
    return answer


def float_into_integer(chain, settings, trace, density, ticks):
    chain.count = chain.total


def changes_a_setting(chain, settings, trace, density, ticks):
    settings.rounds = 1


def changes_a_settings_vector(chain, settings, trace, density, ticks):
    settings.offset[:] = chain.point
    return True


def element(chain, settings, trace, density, ticks):
    return chain.point[0] > 0.0


def stale_vector(chain, settings, trace, density, ticks):
    doubled = 2.0 * chain.point
    chain.point[:] = 0.0
    chain.gradient[:] = doubled
    return True


def stale_vector_in_a_loop(chain, settings, trace, density, ticks):
    doubled = 2.0 * chain.point
    for _ in range(settings.rounds):
        chain.point += doubled
    return True


def rebound_vector(chain, settings, trace, density, ticks):
    vector = chain.point
    if chain.flag:
        vector = chain.gradient
    vector[:] = 0.0


def not_a_range(chain, settings, trace, density, ticks):
    for number in (1, 2):
        chain.count += number


def range_with_a_start(chain, settings, trace, density, ticks):
    for number in range(1, 3):
        chain.count += number


def loop_with_else(chain, settings, trace, density, ticks):
    while chain.count < 3:
        chain.count += 1
    else:
        chain.flag = True
    return True


def unknown_field(chain, settings, trace, density, ticks):
    return chain.totl > 0.0


def make_nested():
    def everything(chain, settings, trace, density, ticks):  # not the function of this name above
        return True

    return everything


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (early_return, "early_return, `return True` is not in the kernel language"),
        (power, "uses an operator"),
        (chained, "chains comparisons"),
        (keyword, "keyword arguments"),
        (foreign_call, r"`abs\(chain.total\)` calls what"),
        (one_path, "`answer` is not defined on every path"),
        (float_into_integer, "`chain.count` is not a float"),
        (changes_a_setting, "`settings.rounds` is not a scalar that the kernel may change"),
        (changes_a_settings_vector, "writes to the settings"),
        (element, "is not a row of a matrix"),
        (stale_vector, "after writing to one of its operands"),
        (stale_vector_in_a_loop, "after writing to one of its operands"),
        (rebound_vector, "`vector` is a vector that a branch or loop rebinds"),
        (not_a_range, "is not a range"),
        (range_with_a_start, r"`range\(1, 3\)` is not a range with only a stop"),
        (loop_with_else, "has an `else`"),
        (unknown_field, "`chain.totl` is not a field"),
        (make_nested(), "top level of a module"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_what_is_not_in_the_language_is_refused(run, message):
    with pytest.raises(px.BackendError, match=message):
        start(run)


SOURCE = "def run(chain, settings, trace, density, ticks):\n    return True\n"


@pytest.mark.parametrize(
    "later", [SOURCE.replace("True", "False"), SOURCE[:10], None], ids=["edited", "cut off", "gone"]
)
def test_a_kernel_whose_file_changed_after_its_import_is_refused(tmp_path, later):
    path = tmp_path / "upgraded.py"
    path.write_text(SOURCE)
    run = runpy.run_path(str(path))["run"]
    if later:
        path.write_text(later)
    else:
        path.unlink()
    with pytest.raises(px.BackendError, match="restart Python"):
        start(run)


def test_a_kernel_is_accepted_if_its_file_is_older_than_the_import_or_still_holds_it(tmp_path):
    path = tmp_path / "written_later.py"
    path.write_text(SOURCE)
    other_bytecode = FunctionType(halves.__code__.replace(co_firstlineno=1), {})
    for function in (runpy.run_path(str(path))["run"], other_bytecode):
        assert definition_of(function).name == function.__name__
