import warnings

import pytest

import pyxmc as px


@pytest.fixture(autouse=True)
def _short_runs_on_the_default_backend(monkeypatch):
    monkeypatch.delenv("PYXMC_BACKEND", raising=False)
    warnings.simplefilter("error", px.PyxmcWarning)
    warnings.simplefilter("ignore", px.ConvergenceWarning)
