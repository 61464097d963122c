"""A fit from a GPU is held to NumPy's log density."""

import warnings

import numpy as np
import pytest

import pyxmc as px
from pyxmc.backends.vulkan import shader

pytestmark = pytest.mark.vulkan


@px.model
def groups(y):
    effect = px.Normal("effect", 0, px.HalfNormal("scale", 1), shape=3)
    px.Normal("y", effect, 7, observed=y)
    px.Potential("pull", -0.375 * (effect[0] - 5) ** 2)


def distrust():
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = px.sample(
            groups(np.arange(3.0)), 30, thin=4, chains=2, seed=1, backend="vulkan", progress=False
        )
    assert "centring" in fit.attrs["rewrites"]
    return [warning for warning in caught if "Do not trust" in str(warning.message)]


def test_a_sound_driver_gets_no_warning():
    assert distrust() == []


def test_a_driver_that_miscompiles_the_density_is_caught(monkeypatch, tmp_path):
    compile_glsl = shader.compile_glsl
    monkeypatch.setenv("PYXMC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(shader, "compile_glsl", lambda text: compile_glsl(text.replace("0.375lf", "0.5lf")))
    (warning,) = distrust()
    assert warning.category is px.ConvergenceWarning and "backend='native'" in str(warning.message)
