"""One table holds each array function to NumPy or SciPy: values, derivatives, batching and compiled code."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import pyxmc as px
from tests.derivative_checks import check_derivatives

REFERENCE = SimpleNamespace(
    **{name: getattr(np, name) for name in px.math.__all__ if name in vars(np)},
    **{name: getattr(scipy.special, name) for name in ("logsumexp", "softmax", "log_softmax")},
    **{name: getattr(np.linalg, name) for name in ("cholesky", "solve", "inv", "norm")},
    solve_triangular=scipy.linalg.solve_triangular,
    cho_solve=scipy.linalg.cho_solve,
    logdet=lambda a: np.linalg.slogdet(a)[1],
)
RNG = np.random.default_rng(1)
X, Y = RNG.uniform(0.1, 0.9, (2, 3, 4)), RNG.normal(size=(4, 4))
MASK = np.array([True, False, True])
UNARY = """
negative positive absolute sign reciprocal square sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan
arcsin arccos arctan sinh cosh tanh arcsinh arctanh deg2rad rad2deg isnan isinf isfinite
"""
BINARY = """
add subtract multiply divide floor_divide mod power maximum minimum copysign hypot arctan2 equal not_equal
less less_equal greater greater_equal
"""
REDUCTIONS = "sum mean prod max min var std logsumexp"


def spd(x):
    """3 by 3, since a small factorisation is unrolled and its code grows as the cube."""
    return x[..., :3, :] @ x[..., :3, :].mT + np.eye(3)


# Each is a function of a namespace `m` and of X and Y.
CASES = [
    *(f"m.{name}(x)" for name in UNARY.split()),
    *(f"m.{name}(x, y[0])" for name in BINARY.split()),
    *(f"m.{name}(3 * y)" for name in ("floor", "ceil", "rint", "trunc", "round", "sign", "cbrt", "abs")),
    *(f"m.{name}(x > 0.5, y[1] < 0)" for name in ("logical_and", "logical_or", "logical_xor")),
    *(
        f"m.{name}(x{rest})"
        for name in REDUCTIONS.split()
        for rest in ("", ", 1", ", (0, -1), keepdims=True")
    ),
    *(
        f"m.{name}(x{rest})"
        for name in ("argmax", "argmin", "cumsum", "cumprod", "sort")
        for rest in ("", ", 1")
    ),
    *(
        f"m.{name}(x{rest})"
        for name in ("softmax", "log_softmax", "flip", "norm")
        for rest in ("", ", axis=-1")
    ),
    *(
        f"m.{name}(x[0], {k})"
        for name in ("tril", "triu", "diag", "diagonal", "trace")
        for k in (0, 1, -2, 5)
    ),
    *(
        f"m.solve_triangular(y + 4 * np.eye(4), x[0].T, {trans}, {lower}, {unit})"
        for trans, lower, unit in [(0, False, False), (1, False, False), (0, True, True), (1, True, False)]
    ),
    *"""
    m.arccosh(1 + x); m.round(y, 1); m.round(100 * y, -1); m.clip(y, -0.5, x[0, 0]); m.clip(y, None, 0.2)
    m.where(x > 0.5, x, y[0]); m.any(x > 0.8, 1); m.all(x > 0.2, -1); m.var(x, 2, ddof=1)
    m.prod(x[:, :0], 1); m.diff(x); m.diff(x, 2, 1); m.diff(x, 5); m.broadcast_to(y[0], (2, 3, 4))
    m.reshape(x, (4, -1)); m.ravel(x); m.transpose(x); m.transpose(x, (1, -1, 0))
    m.moveaxis(x, (0, 1), (-1, 0)); m.swapaxes(x, 0, 2); m.expand_dims(x, (0, -1)); m.squeeze(x[:1, :, :1])
    m.squeeze(x[:1, :, :1], -1); m.atleast_2d(y[0]); m.concatenate([x[0], y, np.ones((1, 4))])
    m.concatenate([x, y], None); m.concatenate([x > 0.5, x], -1); m.stack([x[0, 0], y[1]], -1)
    m.stack(x, 1); m.hstack([1.0, y[0]]); m.vstack([y, x[0, 0]]); m.column_stack([y[0], y])
    m.tile(y[0], (2, 3)); m.tile(x, 2); m.repeat(y, 2, 0); m.repeat(y, 3); m.repeat(x, [2, 0, 1], 1)
    m.roll(x, 5); m.roll(x, (1, -1), (1, 2)); m.pad(y, 1); m.pad(y, ((0, 2), (1, 0)))
    m.pad(y[0], (1, 2), constant_values=7.0); m.take(x, [3, -1]); m.take(x, [[0, 2], [2, 2]], 1)
    m.take_along_axis(x, m.argmax(x, 1, keepdims=True), 1); m.take_along_axis(y, np.array([[0, 3, 3]]), 1)
    m.sort(m.rint(y), 0); m.zeros_like(x); m.ones_like(x); m.full_like(x, 2.5); m.full((2, 2), y[0, 0])
    m.diag(y[0]); m.diag(y[0], 2); m.diag(y[0], -1); m.diagonal(x, 1, -2, -1); m.trace(x); m.tril(x)
    m.outer(x[0], y[0]); m.dot(y[0], y[1]); m.dot(x, y); m.dot(y, x.mT); m.dot(2.0, y); m.dot(x, y[0])
    x @ y; y @ x.mT; y[0] @ x.mT; x @ y[0]; x[:, None] @ x.mT; x[:1] @ x.mT; x[..., :1] @ y[:1]
    x[..., :0] @ y[:0]; m.tensordot(x, y, 1); m.tensordot(x, x, ([0, 2], [0, 2])); m.tensordot(y, y, 0)
    m.einsum('ii', y); m.einsum('ii->i', y); m.einsum('ji', y); m.einsum('abi,ij,acj->cb', x, y, x)
    m.einsum('...i,...i', x, y[0]); m.einsum('a...,a...->...', x, x[:, :1]); m.einsum('abi,jj->a', x, y)
    m.einsum('i,i,i,->', y[0], y[1], y[2], y[0, 0]); m.einsum('iji->ij', x[:, :, :2]); m.cholesky(spd(x))
    m.solve(spd(x), y[1:]); m.solve(spd(x), y[0, 1:]); m.inv(spd(x)); m.logdet(spd(x)); m.solve(spd(y), x)
    m.solve(spd(y), y[0, 1:]); m.cho_solve((m.cholesky(spd(y)), True), y[0, 1:])
    m.cho_solve((m.cholesky(spd(y)).T, False), y[1:]); m.norm(y, 1, 0); m.norm(y[0], np.inf); m.norm(y[0], 3)
    x[1]; x[-1, ::-1]; x[..., 1::2]; x[:, None, 5:]; x[:, [2, 0, 2]]; x[[0, -1], :, [1, 2]]; x[0, :, [1, 2]]
    x[:, [[0], [2]], [1, 2]]; x[:, 1, [1, 2]]; x[:, [0], ..., [1]]; x[:, [0, 1], None, [1, 2]]; x[:, MASK]
    x[X > 0.5]; x[X[..., 0] > 0.5, 1:]; x[:, []]; x[np.int64(1), range(2)]; x[None, ..., [0, 0]]
    (x > 0.5)[:, [1]]; 2 - x; 2 / x; 2**x; x**2; 3 % x; 3 // x; x % -0.3; -x; +x; abs(y); 0.5 < x
    Y[::-1] >= y; Y @ y; x != x[0]; ~(x > 0.5); (x > 0.2) & (x < 0.6); True | (x > 0.5)
    (x > 0.5) ^ MASK[:, None]; (3 * y).astype(int); x.sum(1); x.mean(); x.std(axis=0); x.reshape(6, 4)
    x.flatten(); x.transpose(1, 0, 2); x.T; x.clip(0.3, 0.6); np.exp(x); np.sum(x, axis=1)
    np.where(x > 0.5, x, 0); np.stack([y, Y]); np.linalg.norm(y); np.maximum(Y, 2 * y)
    np.append(y[0], 1.0); m.append(y, x[0], 0); np.insert(y[0], 0, 0); m.insert(y, 1, x[0, 0], 1)
    m.insert(y[0], [1, 3], x[0, 0, :2]); np.delete(y, 1, 0); m.delete(x, [0, -1]); np.split(x, 2, -1)[1]
    m.split(y, [1, 3])[1]; m.split(y, [9])[1]; np.inner(x, y); m.inner(2.0, y); np.kron(y, x[0])
    m.kron(y[0], x); np.diff(y, prepend=0); m.diff(y, 2, 0, x[0], y[0, 0]); np.polyval(y[0], x)
    m.polyval(y[0, :1], x); np.interp(y, np.linspace(-1, 1, 4), x[0, 0]); m.interp(0.3, [0, 1], y[0, :2])
    m.interp(y, m.cumsum(x[0, 0]) - 1, x[1, 0]); np.convolve(x.ravel(), y[0]); m.convolve(y[0, :1], y[1])
    m.convolve(y[0], x.ravel(), 'same'); m.convolve(y[0], y[1], 'same'); m.convolve(y[0], y[1, :3], 'valid')
    scipy.special.gammaln(x); scipy.special.digamma(x); scipy.special.expit(x)
    """.strip()
    .replace("\n", ";")
    .split(";"),
]
CASES = [case.strip() for case in CASES]


def function_of(case, namespace=px.math):
    return lambda x, y: eval(case, globals(), {"m": namespace, "x": x, "y": y})


def assert_same(actual, expected, case=""):
    assert np.shape(actual) == np.shape(expected), case
    assert (actual.dtype == bool) == (expected.dtype == bool), case
    assert_allclose(np.asarray(actual, float), expected, rtol=1e-11, atol=1e-13, err_msg=case)


@pytest.mark.parametrize("case", CASES)
def test_matches_numpy_in_value_derivative_and_batch(case):
    ours, reference = function_of(case), function_of(case, REFERENCE)
    assert_same(ours(X, Y), reference(X, Y))
    check_derivatives(ours, X, Y, reference=reference)
    xs, ys = np.stack([X, X[::-1] * 0.9]), np.stack([Y, Y.T])
    for axes in [(0, 0), (0, None), (None, 0)]:
        rows = [reference(X if axes[0] is None else xs[k], Y if axes[1] is None else ys[k]) for k in range(2)]
        batched = px.vmap(ours, axes)(X if axes[0] is None else xs, Y if axes[1] is None else ys)
        assert_same(batched, np.stack(rows))


@pytest.mark.parametrize("part", range(16))
def test_compiled_values_and_gradients_match(backend, part):
    cases = np.array_split(CASES, 16)[part].tolist()  # neighbours share much of their code

    def gradients(x, y):
        return px.grad(
            lambda *args: sum(np.square(0.5 + function_of(case)(*args)).sum() for case in cases), (0, 1)
        )(x, y)

    values, compiled = px.jit(
        lambda *args: ([function_of(c)(*args) for c in cases], gradients(*args)), backend
    )(X, Y)
    for case, value in zip(cases, values, strict=True):
        assert_same(value, function_of(case, REFERENCE)(X, Y), case)
    for actual, expected in zip(compiled, gradients(X, Y), strict=True):
        assert_allclose(actual, expected, rtol=1e-11, atol=1e-11)


def test_composed_functions_keep_numpys_edge_cases(backend):
    edges = np.array([0, 1, -1, 0.1, -0.3, 8, 1000, 12345.678, np.inf, -np.inf, np.nan])
    wide = np.append(edges, [1e200, -1e-200])
    singles = ["cbrt", "log2", "log10", "exp2", "sign", "ceil", "trunc", "isinf", "sort"]

    def everything(m, edges, wide):
        grids = {"mod": edges, "floor_divide": edges, "hypot": wide}
        results = {name: getattr(m, name)(x[:, None], x) for name, x in grids.items()}
        return results | {name: getattr(m, name)(wide) for name in singles}

    actual = px.jit(lambda *args: everything(px.math, *args), backend)(edges, wide)
    with np.errstate(all="ignore"):
        expected = everything(np, edges, wide)
    for name in expected:
        assert_allclose(actual[name], expected[name], rtol=1e-14, err_msg=name)


def test_a_remainder_of_a_vast_quotient_is_right_or_nan(backend):
    a, b = np.array([[1e15], [1e17], [-7e18], [1e20], [1e300]]), np.array([1.0, 3.0, 3.3, -0.7])
    quotient, rest = px.jit(lambda a, b: (a // b, a % b), backend)(a, b)
    assert_allclose(quotient, a // b, rtol=1e-15)
    known = ~np.isnan(rest)
    assert known[0].all() and known[:, 0].all()
    assert_allclose(rest[known], (a % b)[known], rtol=1e-12)


def test_logsumexp_at_the_infinities(backend):
    rows = np.array([[-np.inf, -np.inf], [np.inf, 1], [np.inf, -np.inf], [1000, -np.inf], [np.nan, 0]])
    actual = px.jit(lambda x: px.math.logsumexp(x, 1), backend)(rows)
    assert_array_equal(actual, [-np.inf, np.inf, np.inf, 1000, np.nan])
    assert px.math.logsumexp([]) == -np.inf


def test_products_have_the_right_gradient_at_zeros():
    assert_array_equal(px.grad(px.math.prod)(np.array([2.0, 0.0, 3.0])), [0, 6, 0])
    assert_array_equal(px.grad(px.math.prod)(np.array([0.0, 0.0, 3.0])), [0, 0, 0])
    assert_array_equal(px.grad(lambda x: x.cumprod().sum())(np.array([2.0, 0.0, 3.0])), [1, 8, 0])


def test_sparse_cross_entropy_is_minus_the_picked_log_softmax():
    labels = np.array([[0, 3, 1], [2, 2, 0]])
    expected = -np.take_along_axis(scipy.special.log_softmax(1000 * X, -1), labels[..., None], -1)[..., 0]
    assert_allclose(px.math.sparse_cross_entropy(1000 * X, labels), expected, atol=1e-12)
    assert_allclose(px.math.sparse_cross_entropy(Y[0], labels), -scipy.special.log_softmax(Y[0])[labels])
    check_derivatives(lambda x: px.math.sparse_cross_entropy(x, labels), X)
    with pytest.raises(px.DataError, match=r"index 4 at position \(0, 1\) .*0-based"):
        px.math.sparse_cross_entropy(X, labels + 1)
    with pytest.raises(px.ModelError, match="do not match the rows"):
        px.math.sparse_cross_entropy(Y, np.zeros((4, 1)))


def test_dot_general_orders_axes_as_jax_does():
    other = RNG.normal(size=(4, 5, 3))
    actual = px.math.dot_general(X, other, (((2,), (0,)), ((1,), (2,))))
    assert_allclose(actual, np.einsum("abk,kcb->bac", X, other))


def test_plain_results_are_numpy_values_and_integers_stay_integers():
    assert type(px.math.exp(1)) is np.float64
    assert px.math.exp(np.float32(1)) == math.e
    assert px.math.argmax(Y, 0).dtype.kind == px.math.concatenate([[0], [1]]).dtype.kind == "i"
    given = np.ones(3)
    px.math.reshape(given, (3, 1))[0] = 5
    assert given.flags.writeable
    assert_array_equal(given, 1)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("m.sum(x, 3)", "no axis 3"),
        ("m.sum(x, (0, -3))", "twice"),
        ("m.reshape(x, (5, -1))", "cannot be reshaped"),
        ("x @ x", r"\(2, 3, 4\) and \(2, 3, 4\)"),
        ("y[:, :1] @ y", "do not match"),
        ("m.einsum('ij,jk', x, y)", "do not suit"),
        ("m.einsum('ij->k', y)", "no array has"),
        ("m.stack([x, y])", "one shape"),
        ("m.squeeze(x, 0)", "cannot be squeezed"),
        ("m.pad(y, 1, 'edge')", "concatenate"),
        ("m.interp(y, [1, 0], [0, 1])", "must rise"),
        ("m.convolve(x, y)", "must be a vector"),
        ("m.insert(x, y[0, 0], 1)", "plain positions"),
        ("m.delete(x, 2, 0)", "delete.*index 2 is out of bounds"),
        ("m.split(x, 2, 1)", "split.*equal division"),
        ("m.full(-1, y[0, 0])", "cannot be negative"),
        ("m.broadcast_to(y[0, 0], (2, -1))", "cannot be negative"),
        ("x.at[[0, 0]].set(1)", "set twice"),
        ("x.astype(np.float32)", "float32"),
    ],
)
def test_bad_arguments_are_explained(case, message):
    with pytest.raises(px.ModelError, match=message):
        function_of(case)(px.math.as_tensor(X), px.math.as_tensor(Y))


def test_at_changes_a_copy_as_numpy_changes_the_array(backend):
    keys = [0, (1, 2), (..., slice(None, None, -2)), ([0, 1], 1, [3, 0]), X > 0.5]

    def changed(x, value, row):
        moved = x.at[row, 0].set(value), x.at[[1, 1]].add(value), (x > 0.5).at[0].set(True)
        return [x.at[key].set(value * x[key]) for key in keys], moved

    results, (by_variable, repeated, mask) = px.jit(changed, backend=backend)(X, 3.0, 1.0)
    for key, result in zip(keys, results, strict=True):
        expected = X.copy()
        expected[key] *= 3
        assert_same(result, expected)
    assert_array_equal(by_variable != X, np.indices(X.shape)[0] - np.indices(X.shape)[1] == 1)
    assert_same(repeated, X + np.reshape([0, 6], (2, 1, 1)))
    assert_same(mask, np.stack([np.ones((3, 4), bool), X[1] > 0.5]))
    check_derivatives(
        lambda x, y: px.math.as_tensor(x).at[1, :, ::2].set(y[:3, :2] ** 2), X, Y, reference=_set
    )


def _set(x, y):
    result = x.copy()
    result[1, :, ::2] = y[:3, :2] ** 2
    return result


def test_a_sparse_matrix_multiplies_as_its_dense_form_does(backend):
    dense = np.where(X[0] > 0.5, X[0], 0)
    sparse = scipy.sparse.csr_array(dense)

    def products(y):
        return (
            np.dot(sparse, y),
            px.math.matmul(sparse, y[0]),
            px.grad(lambda v: np.dot(sparse, v).sum())(y[0]),
        )

    for actual, expected in zip(
        px.jit(products, backend=backend)(Y), (dense @ Y, dense @ Y[0], dense.sum(0)), strict=True
    ):
        assert_same(actual, expected)
