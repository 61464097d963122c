"""WAIC."""

import pickle

import numpy as np
import pytest

import pyxmc as px
from pyxmc.results import Labelled, build_tree


def tree(**arrays):
    group = {name: Labelled(x, ("row",)) for name, x in arrays.items()}
    return build_tree({"log_likelihood": group}, {}, {})


def test_waic_follows_its_formula_far_below_underflow():
    x = np.random.default_rng(1).normal(-1, 0.3, (2, 600, 1000))
    pointwise = np.log(np.exp(x).mean(axis=(0, 1))) - x.var(axis=(0, 1), ddof=1) - 1000
    result = px.waic(tree(y=x - 1000, other=x), var_name="y")
    np.testing.assert_allclose(result.elpd_i, pointwise, rtol=1e-12)
    assert result.elpd == pytest.approx(pointwise.sum()) and result.elpd_i.dims == ("row",)
    assert pickle.loads(pickle.dumps(result)).elpd == result.elpd
    assert result.se == pytest.approx(pointwise.std() * 1000**0.5)
    assert result.p == pytest.approx(90, rel=0.01) and not result.warning and "elpd_waic" in str(result)


def test_waic_warns_when_entries_vary_too_much():
    x = np.random.default_rng(1).normal(0, [0.1, 1.0], (2, 100, 2))
    with pytest.warns(px.PyxmcWarning, match=r"1 of the 2 entries.*az\.loo"):
        assert px.waic(tree(y=x)).warning


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda x: tree(), r"px\.log_likelihood"),
        (lambda x: tree(y=x, z=x), r"one of \['y', 'z'\]"),
        (lambda x: tree(y=x - [0, np.inf]), "not finite .* entry 1"),
        (lambda x: tree(y=x[:1, :1]), "at least 2 draws"),
    ],
)
def test_waic_says_what_it_lacks(fit, message):
    with pytest.raises(px.DataError, match=message):
        px.waic(fit(np.zeros((2, 5, 2))))
