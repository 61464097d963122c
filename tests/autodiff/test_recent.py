import numpy as np
import pytest

import pyxmc as px
from pyxmc.modelling import joint_density


def build(outcome=1.0, scale=2.0, slope=None, rows=3):
    @px.custom_jvp
    def same(x):
        return x * 1.5

    same.defjvp(lambda primals, tangents: (same(*primals), slope * tangents[0]))
    with px.Model() as model:
        mu = px.Normal("mu", 0, 1)
        _, means = px.scan(lambda carry, _: (carry * scale, carry), same(mu) if slope else mu, length=rows)
        px.Cauchy("y", means, 1, observed=np.full(rows, outcome))
    return model


def gradient_of(**options):
    return joint_density(build(**options), True).function


def test_a_model_that_is_built_again_is_not_differentiated_again():
    assert gradient_of() is gradient_of()


@pytest.mark.parametrize(
    ("first", "second"),
    [({}, {"outcome": 1.5}), ({}, {"scale": 0.5}), ({}, {"rows": 4}), ({"slope": 2.0}, {"slope": 3.0})],
    ids=["data", "a literal in a loop", "length", "a custom rule"],
)
def test_any_difference_gets_a_gradient_of_its_own(first, second):
    slopes = [px.compile(build(**options)).logp_and_grad([0.3])[1] for options in (first, second)]
    assert slopes[0] != slopes[1]


def test_large_data_are_not_kept():
    assert gradient_of(rows=300_000) is not gradient_of(rows=300_000)
