"""The tree that every method of inference returns."""

import numpy as np

import pyxmc as px
from pyxmc.api.assembling import assemble_fit
from pyxmc.modelling import joint_density


def test_a_fit_holds_the_text_of_its_model():
    with px.Model() as model:
        px.Normal("y", px.Normal("mu", 0, 3), 1, observed=[0.5, 1.5])
    fit = assemble_fit(joint_density(model), {"mu": np.zeros((1, 4))}, {}, {})
    assert fit.attrs["model"] == str(model)
    assert "mu ~ Normal(mu=0, sigma=3)" in fit.attrs["model"]
