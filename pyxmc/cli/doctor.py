"""`pyxmc doctor`: what works on this machine, and how to install what does not."""

import importlib.metadata
import platform
from collections.abc import Iterator

import typer

from pyxmc.backends import cache
from pyxmc.backends.vulkan import runtime
from pyxmc.errors import BackendError
from pyxmc.version import __version__

type Row = tuple[str, str]

_PACKAGES = ("numpy", "scipy", "xarray", "arviz", "llvmlite", "vulkan")

# LLVM's name of a processor feature and the bits in its vectors, widest first.
_VECTOR_FEATURES = (("avx512f", 512), ("avx2", 256), ("avx", 256), ("sse2", 128), ("neon", 128), ("vsx", 128))


def doctor() -> None:
    """List the backends and devices, and what to install for those that are missing."""
    sections = {"Versions": _versions(), "Backends": _backends(), "Compile cache": _cache()}
    for title, rows in sections.items():
        typer.secho(title, bold=True)
        # Plain lines, since a table would wrap the commands that are there to be copied.
        for label, text in rows:
            typer.echo(f"  {label:<10} {text}")


def _versions() -> Iterator[Row]:
    yield "pyxmc", __version__
    yield "python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    for package in _PACKAGES:
        try:
            yield package, importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            yield package, f"missing. To install it: pip install {package}"


def _backends() -> Iterator[Row]:
    yield "numpy", "ready"
    yield "native", _native()
    yield from _vulkan()


def _native() -> str:
    try:
        from llvmlite import binding
    except (ImportError, OSError) as error:
        return f"unavailable: llvmlite does not load ({error}). To install it: pip install llvmlite"
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot read them on every system.
        features = {}
    widths = (f"{bits}-bit vectors ({name})" for name, bits in _VECTOR_FEATURES if features.get(name))
    llvm = ".".join(map(str, binding.llvm_version_info))
    return f"ready: LLVM {llvm}, CPU {binding.get_host_cpu_name()}, {next(widths, 'unknown vector width')}"


def _vulkan() -> Iterator[Row]:
    try:
        glslang, has_glslang = runtime.find_glslang(), True
    except BackendError as error:
        glslang, has_glslang = str(error), False
    try:
        device = runtime.open_device()
        if has_glslang:
            device.self_test()
            yield "vulkan", f"ready: device {device.info.index}, {device.info.name}"
        else:
            yield "vulkan", "unavailable: glslang is missing"
    except BackendError as error:
        yield "vulkan", f"unavailable: {error}"
    yield "glslang", glslang
    try:
        devices = runtime.list_devices()
    except BackendError:
        return  # The row above has the reason.
    for info in devices:
        yield f"device {info.index}", f"{info.name}, {info.kind}, driver {info.driver}"
        yield "", f"{info.memory_bytes >> 20:,} MiB, at most {info.max_binding_bytes >> 20:,} MiB a buffer"
        yield "", _arithmetic(info, has_glslang)
        if info.software:
            yield "", "It runs on the CPU: good for tests, but backend='native' is the one for speed."


def _arithmetic(info: runtime.DeviceInfo, has_glslang: bool) -> str:
    if not info.has_float64:
        return "no f64, so pyxmc cannot use it"
    if not has_glslang:
        return "f64, not tested without glslang"
    try:
        runtime.open_device(info.index).self_test()
    except BackendError as error:
        return str(error)
    return "f64, passed the self-test"


def _cache() -> Iterator[Row]:
    yield "folder", str(cache.cache_directory())
    if problem := cache.directory_problem():
        yield "problem", problem
