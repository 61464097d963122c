import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from pyxmc.backends.vulkan import runtime
from pyxmc.backends.vulkan.runtime.install import install_line
from pyxmc.cli import app


def doctor_here():
    result = CliRunner().invoke(app, ["doctor"], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def doctor_in_a_new_process(**environment):
    command = [sys.executable, "-m", "pyxmc", "doctor"]
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
    return result.stdout


@pytest.mark.vulkan
def test_a_complete_machine_has_three_backends_ready():
    output = doctor_here()
    assert [line.split()[0] for line in output.splitlines() if " ready" in line] == [
        "numpy",
        "native",
        "vulkan",
    ]
    for fact in (runtime.open_device().info.name, runtime.find_glslang(), os.environ["PYXMC_CACHE_DIR"]):
        assert fact in output
    assert "passed the self-test" in output


@pytest.mark.vulkan
def test_without_glslang_the_devices_are_still_listed(monkeypatch, tmp_path):
    monkeypatch.delenv("PYXMC_GLSLANG", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    output = doctor_here()
    for fact in ("unavailable: glslang", install_line("glslang"), "device 0"):
        assert fact in output


@pytest.mark.vulkan
def test_without_a_driver_it_says_what_to_install(tmp_path):
    absent = str(tmp_path / "absent.json")
    output = doctor_in_a_new_process(VK_DRIVER_FILES=absent, VK_ICD_FILENAMES=absent)
    assert "unavailable: No driver" in output
    assert install_line("driver") in output


def test_with_no_loader_glslang_llvm_or_cache_it_names_every_remedy(tmp_path):
    # Both packages raise OSError on import when their shared library is absent.
    for package in ("vulkan", "llvmlite"):
        (tmp_path / f"{package}.py").write_text("raise OSError('no such library')")
    output = doctor_in_a_new_process(
        PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]),
        PATH=str(tmp_path),
        PYXMC_GLSLANG="",
        PYXMC_CACHE_DIR=str(tmp_path / "vulkan.py" / "cache"),
    )
    for remedy in (
        install_line("loader"),
        install_line("glslang"),
        "pip install llvmlite",
        "PYXMC_CACHE_DIR",
    ):
        assert remedy in output
