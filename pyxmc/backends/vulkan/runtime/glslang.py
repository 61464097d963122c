"""GLSL: finding our hand-written files, and compiling to SPIR-V with the system's glslang."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from pyxmc.backends.source_files import shader_directory
from pyxmc.backends.vulkan.runtime.install import install_line
from pyxmc.errors import BackendError

_SOURCE_NAME, _OUTPUT_NAME = "shader.comp", "shader.spv"


def find_glslang() -> str:
    """The path of PYXMC_GLSLANG, or else of `glslang` or `glslangValidator`; BackendError if none."""
    setting = os.environ.get("PYXMC_GLSLANG")
    for name in [setting] if setting else ["glslang", "glslangValidator"]:
        if path := shutil.which(name):
            return os.path.abspath(path)
    problem = f"PYXMC_GLSLANG={setting!r} is not a program" if setting else "It is not on the PATH"
    raise BackendError(
        f"The Vulkan backend needs the shader compiler glslang. {problem}. "
        f"To install it: {install_line('glslang')}"
    )


def compile_glsl(source: str) -> bytes:
    """The SPIR-V, for Vulkan 1.1, of a compute shader."""
    program = find_glslang()
    try:
        with tempfile.TemporaryDirectory(prefix="pyxmc-") as folder:
            Path(folder, _SOURCE_NAME).write_text(source, encoding="utf-8")
            result = subprocess.run(
                [program, "-V", "--target-env", "vulkan1.1", "-o", _OUTPUT_NAME, _SOURCE_NAME],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
            if result.returncode == 0:
                return Path(folder, _OUTPUT_NAME).read_bytes()
    except OSError as error:
        raise BackendError(f"Could not compile a shader with {program}: {error}") from error
    message = (result.stdout + result.stderr).strip()
    raise BackendError(
        f"{program} failed with status {result.returncode}:\n{message}{_quote_first_error(message, source)}"
    )


def read_shader(relative_name: str) -> str:
    """The text of a hand-written file in `shaders/`."""
    path = shader_directory() / relative_name
    try:
        return path.read_text(encoding="utf-8")
    except OSError as error:
        raise BackendError(f"Cannot read the shader {path} ({error.strerror}). Reinstall pyxmc.") from error


def _quote_first_error(message: str, source: str) -> str:
    """The line that glslang names, since generated source is in no file that the reader could open."""
    match = re.search(rf"ERROR: {re.escape(_SOURCE_NAME)}:(\d+):", message)
    lines = source.split("\n")
    if match is None or not 1 <= int(match[1]) <= len(lines):
        return ""
    return f"\nLine {match[1]}: {lines[int(match[1]) - 1].strip()}"
