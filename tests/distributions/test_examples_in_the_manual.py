"""The examples in the pages on porting models and on Gaussian processes run, and give usable models."""

import re
from pathlib import Path

import numpy as np
import pytest

import pyxmc as px

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("page", "count"), [("how-to/from-stan-or-pymc.md", 3), ("gaussian-processes.md", 2)]
)
def test_each_model_on_the_page_has_a_finite_density_and_gradient(page, count):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S):
        exec(block, names)
    models = [value for value in names.values() if isinstance(value, px.Model)]
    assert len(models) == count
    for model in models:
        density = px.compile(model, backend="numpy")
        logp, gradient = density.logp_and_grad(np.linspace(-0.5, 0.5, density.dim))
        assert np.isfinite(logp) and np.isfinite(gradient).all()
