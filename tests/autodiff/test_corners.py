"""Gradients at data of zero, at ties and through repeated indices, for each op that could meet them."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import pyxmc as px
from pyxmc.distributions.formulas.logarithms import times

m = px.math
DOSE = np.array([0.0, 2.0])


def gradients(functions, x, backend):
    return px.jit(lambda x: [px.grad(lambda x, f=f: m.sum(f(x)))(x) for f in functions], backend)(np.array(x))


def test_a_row_whose_data_are_zero_has_no_gradient(backend):
    curves = [
        lambda a, s: (a * DOSE) ** s,
        lambda a, s: (DOSE / a) ** s,
        lambda a, s: abs(a * DOSE) ** s,
        lambda a, s: m.sqrt(a * DOSE) + m.cbrt(s * DOSE),
        lambda a, s: m.exp(s * m.log(a * DOSE)),
        lambda a, s: DOSE**s / (a**s + DOSE**s),
        lambda a, s: 1 / (1 + (a / DOSE) ** s),
        lambda a, s: m.expit(s * (m.log(DOSE) - m.log(a))),
        lambda a, s: m.hypot(a * DOSE, s * DOSE) + m.arctan2(a * DOSE, s * DOSE),
        lambda a, s: m.norm(m.outer(DOSE, m.stack([a, s])), axis=1),
        lambda a, s: m.xlogy(a * DOSE, s * DOSE),
        lambda a, s: (np.outer(DOSE, DOSE) @ m.stack([a, s])) ** s,
        lambda a, s: m.cumsum(a * DOSE) ** s,
        lambda a, s: m.gammainc(s, a * DOSE),
        lambda a, s: px.Weibull.dist(s, a).logccdf(DOSE),
        lambda a, s: px.Poisson.dist(m.exp(a) * DOSE).logp([0, 1]),
        lambda a, s: px.NegativeBinomial.dist(a * DOSE, s).logp([0, 1]),
        lambda a, s: px.Binomial.dist(3, s * DOSE / 2).logp([0, 1]),
    ]
    assert_array_equal(gradients([lambda x, f=f: f(x[0], x[1])[0] for f in curves], [1, 0.5], backend), 0)


def test_tied_elements_share_a_gradient_of_one(backend):
    extremes = [
        m.max,
        m.min,
        lambda x: m.maximum(x[0], x[1]),
        lambda x: m.minimum(x[0], x[1]),
        lambda x: m.clip(x[0], x[1], x[2]),
        lambda x: m.max(m.stack([x, x]), axis=1)[0],
        lambda x: m.norm(x, np.inf),
        lambda x: m.sort(x)[1],
        lambda x: x[m.argmax(x)],
        lambda x: m.logaddexp(x[0], x[1]),
        m.logsumexp,
    ]
    found = np.array(gradients(extremes, [1.0, 1.0, 1.0], backend))
    assert (found >= 0).all()
    assert_allclose(found.sum(axis=1), 1, rtol=1e-14)


def test_a_repeated_index_adds_its_gradients(backend):
    index = np.array([0, 0, 2])
    readers = [
        lambda x: m.take(x, index),
        lambda x: m.take_along_axis(x, index, 0),
        lambda x: x[m.floor(m.stop_gradient(x)) * index],
        lambda x: m.diag(x)[index, index],
        lambda x: m.repeat(x, [2, 0, 1]),
        lambda x: m.scatter_add(np.zeros(3), index, np.ones(3)) * x,
        lambda x: m.zeros_like(x).at[index].add(x[index]),
    ]
    assert_array_equal(gradients(readers, [1.0, 1.0, 1.0], backend), [[2, 0, 1]] * len(readers))


def test_a_sum_of_zeros_does_not_hide_a_nan_that_multiplies_it(backend):
    def sums(negative, x):
        factor = m.log(negative)
        return m.sum(factor * times(x, x + 1)), m.sum(times(x, factor * (x + 1)))

    assert_array_equal(px.jit(sums, backend)(-1.0, np.zeros(3)), [np.nan, 0])
