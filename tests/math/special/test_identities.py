"""The rewrites to stable and to cheaper forms."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.special

from pyxmc import graph
from pyxmc import math as pm
from pyxmc.math.tensor import Tensor

_LOG_TAIL, _HAZARD = -804.6084420137538, 40.02496884720726  # of the standard normal at 40

# What a user writes, a point at which that rounds to 0, 1 or infinity, and the true value and slope.
STABLE = {
    "log expit": (lambda x: pm.log(pm.expit(x)), -800, -800, 1),
    "log1p of minus expit": (lambda x: pm.log1p(-pm.expit(x)), 800, -800, -1),
    "log of 1 minus expit": (lambda x: pm.log(1 - pm.expit(x)), 800, -800, -1),
    "logit expit": (lambda x: pm.logit(pm.expit(x)), 800, 800, 1),
    "log1p exp": (lambda x: pm.log1p(pm.exp(x)), 800, 800, 1),
    "log of 1 plus exp": (lambda x: pm.log(1 + pm.exp(x)), 800, 800, 1),
    "log ndtr": (lambda x: pm.log(pm.ndtr(x)), -40, _LOG_TAIL, _HAZARD),
    "log of 1 minus ndtr": (lambda x: pm.log(1 - pm.ndtr(x)), 40, _LOG_TAIL, -_HAZARD),
    "log of 1 minus exp": (lambda x: pm.log(1 - pm.exp(-pm.exp(x))), -50, -50, 1),
    "log1p of minus 1 minus exp": (lambda x: pm.log1p(-(1 - pm.exp(-x))), 800, -800, -1),
    "log1p expm1": (lambda x: pm.log1p(pm.expm1(x)), -800, -800, 1),
    "xlogy of expit": (lambda x: pm.xlogy(np.array([2.0]), pm.expit(x)), -800, -1600, 2),
    "xlog1py of expit": (lambda x: pm.xlog1py(np.array([2.0]), -pm.expit(x)), 800, -1600, -2),
    "xlog1py of ndtr": (lambda x: pm.xlog1py(1, -pm.ndtr(x)), 40, _LOG_TAIL, -_HAZARD),
    "xlogy of zero": (lambda x: pm.xlogy(np.array([0.0]), pm.expit(x)), -np.inf, 0, 0),
}


def operations(node):
    return [step.op.name for step in graph.topological_order([node]) if not step.constant]


def test_logarithms_of_probabilities_are_right_where_the_probability_has_rounded(tabulate):
    for name, rows in tabulate({name: (row[0], [row[1]]) for name, row in STABLE.items()}).items():
        np.testing.assert_allclose(rows[:, 0], STABLE[name][2:], rtol=1e-13, err_msg=name)


def test_a_rewrite_applies_when_the_probability_is_substituted_later():
    p, eta = graph.placeholder((3,)), graph.placeholder()
    term = pm.xlog1py(np.array([0.0, 1.0, 2.0]), -Tensor(p)).node
    (term,) = graph.substitute([term], {p: graph.broadcast(pm.expit(Tensor(eta)).node, (3,))})
    np.testing.assert_array_equal(graph.evaluate([term], {eta: 800.0})[0], [0, -800, -1600])


@pytest.mark.parametrize(
    ("argument", "positive"),
    [
        (lambda x: pm.exp(x) + np.array([0.0, 2.0]), True),
        (lambda x: (1 - pm.expit(x)) * pm.softplus(x), True),
        (lambda x: pm.exp(x) + np.array([-3.5, 2.0]), False),
        (lambda x: pm.exp(x) - 2.5, False),
        (lambda x: pm.where(x > 1, pm.exp(x), x), False),
    ],
)
def test_gammaln_drops_its_reflection_only_if_no_argument_can_be_negative(argument, positive):
    x = graph.placeholder()
    result = pm.gammaln(argument(Tensor(x))).node
    assert ("gammaln_positive" in operations(result)) == positive
    got, inner = graph.evaluate([result, argument(Tensor(x)).node], {x: -0.25})
    np.testing.assert_allclose(got, scipy.special.gammaln(inner), rtol=1e-13)


def test_a_scalar_weight_on_the_logarithm_of_data_leaves_the_sum_over_rows():
    weight = graph.placeholder()
    total = graph.total(pm.xlogy(Tensor(weight), np.array([0.5, 2.0, 3.0])).node)
    assert operations(total) == ["placeholder", "multiply"]


def test_the_coefficients_are_those_that_the_script_derives():
    script = runpy.run_path(str(Path(__file__).parents[3] / "tools" / "fit_special_functions.py"))
    assert script["TARGET"].read_text(encoding="utf-8") == script["source"]()
