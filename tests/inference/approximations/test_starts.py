"""The starting points that Pathfinder gives to chains."""

import numpy as np
import pytest

import pyxmc as px
from pyxmc.backends import get_backend
from pyxmc.inference.approximations.pathfinder import pathfinder_starts
from pyxmc.modelling import joint_density


def starts(model, seed, chains):
    return pathfinder_starts(joint_density(model), get_backend("native"), seed, chains)


def test_starts_are_distinct_and_spread_like_the_posterior():
    mean, sd = np.array([1e4, -3.0, 0.0]), np.array([100.0, 1e-3, 1.0])
    with px.Model() as model:
        px.Normal("y", px.Flat("x", shape=3), sd, observed=mean)
    points = starts(model, 1, 400)
    assert len(np.unique(points[:, 0])) == 400
    np.testing.assert_allclose(((points - mean) / sd).mean(axis=0), 0, atol=0.2)
    np.testing.assert_allclose(points.std(axis=0), sd, rtol=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_two_chains_start_in_two_modes_even_if_one_is_light(seed):
    with px.Model() as model:
        x = px.Normal("x", 0, 10)
        px.Mixture("y", [0.99, 0.01], [px.Normal.dist(x, 0.3), px.Normal.dist(-x, 0.3)], observed=5.0)
    points = starts(model, seed, 2)
    np.testing.assert_allclose(np.sort(points[:, 0]), [-5, 5], atol=1.5)
