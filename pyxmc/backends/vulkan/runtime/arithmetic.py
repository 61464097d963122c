"""Asking a device for IEEE arithmetic, and the test of whether it gives it."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.vulkan.runtime.glslang import compile_glsl, read_shader
from pyxmc.backends.vulkan.runtime.physical import DeviceInfo
from pyxmc.errors import BackendError

# The SPIR-V numbers of the capability and of the execution mode.
_SIGNED_ZERO_INF_NAN_PRESERVE = (4466, 4461)
_DENORM_PRESERVE = (4464, 4459)


@dataclass(frozen=True)
class Operation:
    name: str
    reference: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ulps: int = 0


# In the order of shaders/self_test.comp. Drivers may divide and take roots by Newton steps, which round
# a few times; a result of f32 quality is off by some 1e8 ulps.
OPERATIONS = (
    Operation("a + b", lambda a, b: a + b),
    Operation("a * b", lambda a, b: a * b),
    Operation("a / b", lambda a, b: a / b, ulps=3),
    Operation("sqrt(a)", lambda a, b: np.sqrt(a), ulps=3),
    Operation("a * 0.1", lambda a, b: a * 0.1),
    Operation("(a + b) - a", lambda a, b: (a + b) - a),
    Operation("a < b", lambda a, b: a < b),
    Operation("a >= b", lambda a, b: a >= b),
    Operation("a == b", lambda a, b: a == b),
)


def float_controls(info: DeviceInfo) -> str:
    """GLSL, to follow `#version`, that makes the device keep f64 infinities, NaN and denormals if it can."""
    modes = [_SIGNED_ZERO_INF_NAN_PRESERVE] * info.preserves_inf_nan
    modes += [_DENORM_PRESERVE] * info.preserves_denormals
    lines = [
        'spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], '
        f"capabilities = [{capability}], {mode}, 64);\n"
        for capability, mode in modes
    ]
    return "#extension GL_EXT_spirv_intrinsics : require\n" + "".join(lines) if lines else ""


def shader(info: DeviceInfo) -> bytes:
    """The SPIR-V of the self-test."""
    version, _, body = read_shader("self_test.comp").partition("\n")
    source = f"{version}\n{float_controls(info)}{body}"
    return cached(cache_key("self-test", source), lambda: Entry(compile_glsl(source))).code


def operands() -> np.ndarray:
    """Rows (a, b): special values against each other, then full mantissas near 1 and far beyond f32's range.

    No result is a denormal, since Vulkan allows those to be flushed.
    """
    special = list(itertools.product([0.0, 1.0, -3.0, np.inf, -np.inf, np.nan], repeat=2))
    overflowing = [(1e200, 1e200), (-1e200, 1e200)]
    generator = np.random.default_rng(0)
    near = generator.uniform(0.5, 4.0, (48, 2))
    far = np.ldexp(generator.uniform(1.0, 2.0, (48, 2)), generator.integers(-480, 480, (48, 2)))
    return np.concatenate([special, overflowing, near, far])


def judge(device_name: str, results: np.ndarray) -> None:
    """Raise BackendError unless `results` (operand pairs by operations) are right."""
    a, b = operands().T
    faults = []
    for operation, actual in zip(OPERATIONS, results.T, strict=True):
        with np.errstate(all="ignore"):
            expected = operation.reference(a, b).astype(np.float64)
            close = np.abs(actual - expected) <= operation.ulps * np.spacing(np.abs(expected))
        right = close | (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        if not right.all():
            row = np.argmin(right)
            faults.append(
                f"{operation.name} gave {actual[row]}, not {expected[row]}, for a={a[row]}, b={b[row]}"
            )
    if faults:
        raise BackendError(
            f"{device_name} failed the test of f64 arithmetic, so its posteriors could not be trusted: "
            f"{'; '.join(faults)}. Update its driver, choose another device, or use backend='native'."
        )
