"""What `import pyxmc` gives, and what it leaves for later."""

import builtins
import subprocess
import sys
from types import ModuleType

import pyxmc as px

HEAVY = {"arviz", "llvmlite", "narwhals", "pandas", "rich", "scipy", "vulkan", "xarray"}


def test_importing_loads_no_heavy_library():
    program = "import sys, pyxmc; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True)
    packages = {name.partition(".")[0] for name in loaded.stdout.split()}
    assert {"pyxmc", "numpy"} <= packages
    assert packages & HEAVY == set()


def test_a_star_import_hides_no_name_of_pythons():
    names = {}
    exec("from pyxmc import *", names)
    assert {"Normal", "sample", "constraints", "fast", "gp"} <= names.keys()
    assert names.keys() & {*vars(builtins), *sys.stdlib_module_names} == set()


def test_every_distribution_and_entry_point_is_exported():
    assert {*px.distributions.__all__, *px.api.__all__} - set(px.__all__) == {"compile"}
    assert px.compile is px.api.compile


def test_the_namespaces_are_modules():
    assert all(isinstance(namespace, ModuleType) for namespace in (px.constraints, px.fast, px.gp, px.math))
