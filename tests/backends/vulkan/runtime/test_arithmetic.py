import dataclasses
import struct

import pytest

from pyxmc.backends.vulkan import runtime
from pyxmc.backends.vulkan.runtime import arithmetic
from pyxmc.errors import BackendError

pytestmark = pytest.mark.vulkan


def test_the_device_passes_and_a_second_process_would_need_no_glslang(device, monkeypatch):
    device.self_test()
    first = arithmetic.shader(device.info)
    monkeypatch.setenv("PYXMC_GLSLANG", "absent")
    assert arithmetic.shader(device.info) == first


@pytest.mark.parametrize(
    ("sound", "broken", "blamed"),
    [
        ("= a + b;", "= double(float(a) + float(b));", "a + b gave"),
        ("= a / b;", "= (a / b) * (1.0lf + 2e-15lf);", "a / b gave"),
        ("sqrt(a)", "double(sqrt(float(a)))", "sqrt(a) gave"),
        ("0.1lf", "0.10000000149011612lf", "a * 0.1 gave"),
        ("= a * b;", "= isinf(a * b) ? 1e308lf : a * b;", "a * b gave 1e+308"),
        (
            "a >= b ? 1.0lf : 0.0lf",
            "a >= b || isnan(a) ? 1.0lf : 0.0lf",
            "a >= b gave 1.0, not 0.0, for a=nan",
        ),
    ],
)
def test_planted_faults_fail_the_self_test(device, monkeypatch, sound, broken, blamed):
    source = runtime.read_shader("self_test.comp").replace(sound, broken)
    monkeypatch.setattr(arithmetic, "read_shader", lambda name: source)
    monkeypatch.setattr(device, "_passed_self_test", False)
    with pytest.raises(BackendError) as failure:
        device.self_test()
    assert blamed in str(failure.value)


def test_only_the_float_modes_that_a_device_has_are_declared(device):
    def declared(inf_nan, denormals):
        info = dataclasses.replace(device.info, preserves_inf_nan=inf_nan, preserves_denormals=denormals)
        spirv = arithmetic.shader(info)
        return [struct.pack("II", mode, 64) in spirv for mode in (4461, 4459)]

    assert declared(True, True) == [True, True]
    assert declared(True, False) == [True, False]
    assert declared(False, False) == [False, False]
