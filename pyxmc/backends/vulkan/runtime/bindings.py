"""The `vulkan` package, loaded on first use, with its failures turned into BackendError.

That package frees what a struct points to as soon as the struct's Python object is gone, even if the struct
was copied into another. So every struct that holds a pointer is given a name that outlives the call.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyxmc.backends.vulkan.runtime.install import install_line
from pyxmc.errors import BackendError

type Handle = Any

VULKAN_1_1 = 1 << 22 | 1 << 12
VULKAN_1_2 = 1 << 22 | 2 << 12


class _Bindings:
    """Stands for the module, which takes long to import and fails to where there is no loader."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Tools that inspect a module's globals must not load Vulkan.
            raise AttributeError(name)
        try:
            import vulkan
        except ImportError as error:
            raise BackendError(
                f"The Python package vulkan cannot be imported ({error}). To install it: pip install vulkan"
            ) from error
        except OSError as error:
            raise BackendError(
                f"The Vulkan loader library was not found. To install it: {install_line('loader')}"
            ) from error
        value = getattr(vulkan, name)
        setattr(self, name, value)
        return value


vk = _Bindings()


def check(result: int) -> None:
    """Raise what the package's wrappers would, for the result of a direct call through `vk.lib`."""
    if result:
        raise vk.exception_codes.get(result, vk.VkErrorUnknown)


@contextmanager
def attempt(action: str) -> Iterator[None]:
    """Report a failed Vulkan call as "Vulkan could not {action}"."""
    failures = (vk.VkError, vk.VkException)
    try:
        yield
    except failures as error:
        raise BackendError(f"Vulkan could not {action} ({type(error).__name__}).") from error


def text(characters: Any) -> str:
    """A C string as Python's."""
    return vk.ffi.string(characters).decode(errors="replace")
