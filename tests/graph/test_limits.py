import warnings

import numpy as np
import pytest

import pyxmc as px
from pyxmc.graph import limits


def looping(steps):
    with px.Model() as model:
        state = rate = px.Flat("rate")
        for _ in range(steps):
            state = state + rate
        px.Normal("y", state, observed=0.0)
    return model


def test_a_loop_of_10000_steps_gets_a_hint_at_the_users_line_and_the_right_gradient():
    with pytest.warns(px.PyxmcWarning, match=r"10,0\d\d operations.*px\.scan") as caught:
        density = px.compile(looping(10_000), "native")
    assert [warning.filename for warning in caught] == [__file__]
    assert density.logp_and_grad([1.0])[1] == -(10_001**2)


def test_a_long_loop_in_the_body_of_a_jitted_scan_gets_the_hint():
    def step(state, x):
        for _ in range(3000):
            state = state * x + 1
        return state, None

    with pytest.warns(px.PyxmcWarning, match=r"px\.scan"):
        assert px.jit(lambda xs: px.scan(step, 0.0, xs)[0], "numpy")(np.ones(2)) == 6000


def test_a_short_loop_gets_no_hint():
    with warnings.catch_warnings(action="error"):
        px.compile(looping(1000), "numpy")


def test_a_runaway_loop_is_stopped_while_it_runs(monkeypatch):
    monkeypatch.setattr(limits, "MOST_OPERATIONS", 100)
    with pytest.raises(px.ModelError, match=r"(?s)more than 100 operations.*px\.scan.*state = state \+ rate"):
        looping(10**12)


def test_a_wide_graph_is_refused_before_it_is_compiled(monkeypatch):
    monkeypatch.setattr(limits, "MOST_OPERATIONS", 100)
    with pytest.raises(px.ModelError, match="more than 100 operations"):
        px.jit(lambda x: [x + k for k in range(200)])(1.0)


def nested_scans(x, depth):
    return px.scan(lambda c, _: (nested_scans(c, depth - 1), None), x, length=1)[0] if depth else np.sin(x)


def test_scans_nest_16_deep_and_no_deeper():
    with pytest.raises(px.ModelError, match="nested more than 16"):
        px.jit(lambda x: nested_scans(x, 17))(0.3)
    assert px.jit(px.grad(lambda x: nested_scans(x, 16)), "native")(0.3) == pytest.approx(np.cos(0.3))


def test_a_list_that_holds_itself_is_refused():
    nest = [1.0]
    nest.append(nest)
    with pytest.raises(px.ModelError, match="holds itself"):
        px.jit(lambda x: x)(nest)


def test_an_array_has_at_most_24_axes():
    shape = (2, *[1] * 21, 2, 2)
    assert (px.jit(px.grad(lambda x: (x @ x).sum()), "native")(np.ones(shape)) == 4).all()
    with pytest.raises(px.ModelError, match="25 axes"):
        px.jit(lambda x: x[None])(np.ones(shape))


def test_a_huge_broadcast_is_refused_before_anything_is_allocated():
    x = np.zeros(100_000)
    with pytest.raises(px.ModelError, match=r"\(100000, 100000\).*\(n, 1\)"), px.Model():
        px.Normal("slope") * x[:, None] + x
