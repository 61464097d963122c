"""The examples in the pages on porting models and on Gaussian processes run, and give usable models."""

import numpy as np
import pytest

import pyxmc as px
from tests.manual import DOCS, run_page


@pytest.mark.parametrize(
    ("page", "count"), [("how-to/from-stan-or-pymc.md", 3), ("gaussian-processes.md", 2)]
)
def test_each_model_on_the_page_has_a_finite_density_and_gradient(page, count):
    names = run_page(DOCS / page)
    models = [value for value in names.values() if isinstance(value, px.Model)]
    assert len(models) == count
    for model in models:
        density = px.compile(model, backend="numpy")
        logp, gradient = density.logp_and_grad(np.linspace(-0.5, 0.5, density.dim))
        assert np.isfinite(logp) and np.isfinite(gradient).all()
