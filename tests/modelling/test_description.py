import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

import pyxmc as px
from pyxmc.modelling.description import describe, describe_in_html

X = np.arange(10.0).reshape(5, 2)


@pytest.mark.parametrize(
    "formula",
    [
        "a - (b - v[0])",
        "(a + b) * x",
        "a / (b * x)",
        "-(a + b) ** 2",
        "(a ** b) ** v",
        "(-2) ** a",
        "exp(a + X @ v)",
        "a * (X @ v)",
        "where(a < b, abs(a), 1.5)",
        "sum(m, axis=1) + cumsum(v)",
        "v[:, None] * m[:, 1:3]",
        "v * [0.5, 3]",
    ],
)
def test_a_formula_reads_as_it_was_written(formula):
    with px.Model() as model:
        names = {"X": px.data("X", X), "x": px.data("x", X[:, 0])}
        names |= {k: px.Flat(k, shape=s) for k, s in {"a": (), "b": (), "v": 2, "m": (2, 3)}.items()}
        px.Deterministic("d", eval(formula, dict(vars(px.math)), names))
    assert repr(model).split(" = ")[-1] == formula


def test_data_take_the_name_of_the_argument_or_dim_that_they_came_from():
    floor, other = pd.Series([0, 1, 1, 0, 1]), np.arange(5.0)
    with px.Model() as model:
        county = px.index("county", list("abcab"))
        alpha = px.Normal("alpha", 0, 1, dims="county")
        px.Normal("y", alpha[county] * floor, 1 + other, observed=np.zeros(5))
    *_, line = describe(model.trace, {"words": list("abcab"), "other": other, "floor": floor, "n": 5})
    assert line == "y[5] ~ Normal(mu=alpha[<county>] * floor, sigma=<data [5]>), observed"


def test_a_long_or_unfamiliar_formula_lists_what_it_uses():
    with px.Model() as model:
        a, _, b = (px.Normal(name, 0, 1) for name in "acb")
        total = a
        for _ in range(2000):
            total = px.math.sin(total) * b + total
        px.Deterministic("long", total)
        px.Deterministic("loop", px.scan(lambda x, _: (x * b, x), b, length=100)[1])
    assert list(describe(model.trace))[-2:] == ["long = f(a, b)", "loop[100] = f(b)"]


def test_names_stay_text_in_a_notebook():
    with px.Model() as model:
        scale = px.HalfNormal("<img src=x>", 1)
        px.Normal("a & b", 0, scale, observed=1.0)
    html = describe_in_html("Model <u>", model.trace)
    assert set(re.findall(r"<(\w+)", html)) == {"table", "caption", "tr", "td", "b", "i"}
    assert "a & b~Normal(mu=0, sigma=<img src=x>)observed" in unescape(re.sub("<.*?>", "", html))
