"""What to install, on this operating system, for each part of Vulkan."""

import platform
import sys
from typing import Literal

type Part = Literal["loader", "driver", "glslang", "validation"]

_FROM_NVIDIA = " (AMD and Intel; for NVIDIA, install NVIDIA's driver)"
_WINDOWS_DRIVER = "install the current graphics driver from the maker of your GPU"
_WINDOWS_SDK = "winget install KhronosGroup.VulkanSDK"

_LINES: dict[str, dict[Part, str]] = {
    "debian": {
        "loader": "sudo apt-get install libvulkan1",
        "driver": "sudo apt-get install mesa-vulkan-drivers" + _FROM_NVIDIA,
        "glslang": "sudo apt-get install glslang-tools",
        "validation": "sudo apt-get install vulkan-validationlayers",
    },
    "fedora": {
        "loader": "sudo dnf install vulkan-loader",
        "driver": "sudo dnf install mesa-vulkan-drivers" + _FROM_NVIDIA,
        "glslang": "sudo dnf install glslang",
        "validation": "sudo dnf install vulkan-validation-layers",
    },
    "arch": {
        "loader": "sudo pacman -S vulkan-icd-loader",
        "driver": "sudo pacman -S vulkan-radeon (AMD; or vulkan-intel, or nvidia-utils)",
        "glslang": "sudo pacman -S glslang",
        "validation": "sudo pacman -S vulkan-validation-layers",
    },
    "darwin": {
        "loader": "brew install vulkan-loader",
        "driver": "brew install molten-vk (but Apple GPUs have no 64-bit floats: use backend='native')",
        "glslang": "brew install glslang",
        "validation": "brew install vulkan-validationlayers",
    },
    "win32": {
        "loader": _WINDOWS_DRIVER,
        "driver": _WINDOWS_DRIVER,
        "glslang": _WINDOWS_SDK,
        "validation": _WINDOWS_SDK,
    },
    "freebsd": {
        "loader": "pkg install vulkan-loader",
        "driver": "pkg install mesa-dri" + _FROM_NVIDIA,
        "glslang": "pkg install glslang",
        "validation": "pkg install vulkan-validation-layers",
    },
}


def install_line(part: Part) -> str:
    """The command that installs `part` here; on a system that we do not know, those of the main Linuxes."""
    for name in _system_names():
        if name in _LINES:
            return _LINES[name][part]
    return "; ".join(f"on {name.title()}, {_LINES[name][part]}" for name in ("debian", "fedora", "arch"))


def _system_names() -> list[str]:
    if sys.platform != "linux":
        return ["freebsd" if sys.platform.startswith("freebsd") else sys.platform]
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return []
    return [release["ID"], *release.get("ID_LIKE", "").split()]
