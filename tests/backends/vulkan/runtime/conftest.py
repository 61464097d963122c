import os
import subprocess
import sys
import textwrap

import pytest

from pyxmc.backends.vulkan import runtime

AXPY = """#version 450
layout(local_size_x = 4) in;
layout(std430, binding = 0) readonly buffer X { double x[]; };
layout(std430, binding = 1) buffer Y { double y[]; };
layout(push_constant) uniform Push { double scale; };
void main() { y[gl_GlobalInvocationID.x] += scale * x[gl_GlobalInvocationID.x]; }
"""


@pytest.fixture(scope="session")
def device():
    return runtime.open_device()


@pytest.fixture(scope="session")
def axpy_spirv():
    return runtime.compile_glsl(AXPY)


@pytest.fixture(scope="session")
def axpy(device, axpy_spirv):
    return device.pipeline(axpy_spirv, 2, 8)


@pytest.fixture
def run_script(tmp_path):
    """Run Python, with `runtime` and `np` imported, in a new process that must end well."""

    def run(body, **environment):
        script = tmp_path / "script.py"
        script.write_text(
            "import numpy as np\nfrom pyxmc.backends.vulkan import runtime\n" + textwrap.dedent(body)
        )
        result = subprocess.run(
            [sys.executable, script],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0, result.stderr
        return result

    return run
