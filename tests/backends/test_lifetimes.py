import gc
import threading
import weakref
from collections import Counter

import numpy as np
import pytest
from llvmlite.binding.ffi import ObjectRef

import pyxmc as px
from pyxmc.autodiff.recent import forget_gradients
from pyxmc.backends.native import machine_code
from pyxmc.backends.native.function import load
from pyxmc.backends.vulkan.runtime import open_device
from pyxmc.backends.vulkan.shader import build_pipeline
from pyxmc.graph.leaves import LITERAL

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")

TRIVIAL = "define i32 @pyxmc_main(ptr %table, i64 %ticks) {\nret i32 7\n}"


def fit(number, backend):
    """Each number gives other data and other code."""
    rng = np.random.default_rng(number)
    with px.Model() as model:
        effect = px.Normal("effect", 0, px.HalfNormal("scale", 1 + number / 100), shape=3)
        _, level = px.scan(lambda c, x: (c / 2 + x, c), 0.0, effect)
        px.Normal("y", level[rng.integers(3, size=9)], 1, observed=rng.normal(size=9))
    px.sample(model, 4, tune=10, chains=2, cores=2, max_treedepth=3, seed=1, backend=backend, progress=False)


def census(backend):
    """What lives outside the caches of fixed size."""
    forget_gradients()
    load.cache_clear()
    build_pipeline.cache_clear()
    gc.collect()
    machine_code.LoadedCode(*trivial_code())  # loading frees the code that was dropped
    gc.collect()
    counts = Counter(
        type(x).__qualname__
        for x in gc.get_objects()
        if (str(type(x).__module__).startswith("pyxmc.") and type(x).__name__ != "_Entry")
        or issubclass(type(x), ObjectRef)
        if not (type(x).__name__ == "Node" and x.op is LITERAL)
    )
    counts["threads"] = threading.active_count()
    counts["device bytes"] = open_device().allocated_bytes if backend == "vulkan" else 0
    return counts


def trivial_code():
    processor = machine_code.host_processor()
    return machine_code.compile_object(TRIVIAL, processor), processor


def test_fits_of_new_models_leave_no_object_behind(backend):
    fit(0, backend)
    before = census(backend)
    for number in (1, 2):
        fit(number, backend)
    assert census(backend) - before == Counter()


class Solver:
    """Its graph calls its own method, and so refers back to it."""

    def __init__(self, backend):
        call = px.custom_call(self.double, ())
        self.run = px.jit(lambda x: px.scan(lambda c, _: (call(c), None), x, length=3)[0], backend)

    def double(self, x):
        return 2 * x


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_an_object_is_freed_though_its_compiled_code_calls_it(backend):
    solver = Solver(backend)
    assert solver.run(1.0) == 8
    gone = weakref.ref(solver)
    del solver
    gc.collect()
    assert gone() is None


def test_loaded_code_may_be_collected_in_a_cycle():
    code, processor = trivial_code()
    for _ in range(3):
        loaded = machine_code.LoadedCode(code, processor)
        loaded.itself = loaded
        assert loaded.call(0, 0) == 7
        gone = weakref.ref(loaded)
        del loaded
        gc.collect()
        assert gone() is None


def test_a_system_without_executable_memory_gets_an_error_and_not_an_abort(monkeypatch):
    def refuse():
        raise PermissionError

    monkeypatch.setattr(machine_code.llvm, "check_jit_execution", refuse)
    with pytest.raises(px.BackendError, match="backend='numpy'"):
        machine_code.host_processor.__wrapped__()
