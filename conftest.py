"""Set-up that the tests and the doctests share."""

import os
import tempfile

import pytest


def pytest_configure(config: pytest.Config) -> None:
    os.environ["MPLBACKEND"] = "Agg"
    # lavapipe spends far longer compiling the tests than running them.
    os.environ.setdefault("GALLIVM_PERF", "nopt")
    # The workers of xdist inherit the controller's environment, so they share its cache.
    if not hasattr(config, "workerinput"):
        directory = tempfile.TemporaryDirectory(prefix="pyxmc-cache-", ignore_cleanup_errors=True)
        os.environ["PYXMC_CACHE_DIR"] = directory.name
        config.add_cleanup(directory.cleanup)


@pytest.fixture(scope="session", autouse=True)
def _doctest_names(doctest_namespace: dict[str, object]) -> None:
    import numpy

    import pyxmc

    doctest_namespace.update(np=numpy, px=pyxmc)
