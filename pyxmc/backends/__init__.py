"""The NumPy, native and Vulkan backends, and the compile cache."""

from pyxmc.backends import source_files  # noqa: F401  (its fingerprint must not wait for the first compile)
from pyxmc.backends.numpy import PythonChains
from pyxmc.backends.protocol import Backend, ChainPlan, Chains, Executable
from pyxmc.backends.selection import get_backend

__all__ = ["Backend", "ChainPlan", "Chains", "Executable", "PythonChains", "get_backend"]
