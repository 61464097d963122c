import platform
import sys

import pytest

from pyxmc.backends import source_files
from pyxmc.backends.vulkan import runtime
from pyxmc.backends.vulkan.runtime.install import install_line
from pyxmc.errors import BackendError


@pytest.mark.vulkan
def test_a_compile_error_has_glslangs_message_and_the_line():
    with pytest.raises(BackendError, match=r"(?s)undeclared identifier.*Line 3: misspelt = 1;"):
        runtime.compile_glsl("#version 450\nvoid main() {\n  misspelt = 1;\n}")


@pytest.mark.parametrize("variable", ["PATH", "PYXMC_GLSLANG"])
def test_missing_glslang_says_what_to_install(monkeypatch, tmp_path, variable):
    monkeypatch.delenv("PYXMC_GLSLANG", raising=False)
    monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(BackendError, match=variable) as failure:
        runtime.compile_glsl("")
    assert install_line("glslang") in str(failure.value)


def test_shaders_inside_the_package_come_before_those_of_a_checkout(monkeypatch, tmp_path):
    monkeypatch.setattr(source_files, "PACKAGE_DIRECTORY", tmp_path / "pyxmc")
    for place in ("shaders", "pyxmc/shaders"):
        (tmp_path / place).mkdir(parents=True)
        (tmp_path / place / "frame.glsl").write_text(place)
        assert runtime.read_shader("frame.glsl") == place
    with pytest.raises(BackendError, match=r"absent\.glsl"):
        runtime.read_shader("absent.glsl")


@pytest.mark.parametrize(
    ("system", "release", "expected"),
    [
        ("linux", {"ID": "pop", "ID_LIKE": "ubuntu debian"}, "sudo apt-get install glslang-tools"),
        ("linux", {"ID": "rocky", "ID_LIKE": "rhel centos fedora"}, "sudo dnf"),
        ("linux", {"ID": "arch"}, "sudo pacman"),
        ("linux", {"ID": "nixos"}, "on Debian, "),
        ("darwin", None, "brew"),
        ("win32", None, "winget"),
        ("freebsd14", None, "pkg"),
    ],
)
def test_the_install_line_suits_the_system(monkeypatch, system, release, expected):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        patch.setattr(platform, "freedesktop_os_release", lambda: release)
        line = install_line("glslang")
    assert line.startswith(expected)
