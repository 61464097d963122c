from collections import namedtuple

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import pyxmc as px
from tests.manual import DOCS, run_page

V = np.array([0.5, 1.0, 2.0])


def test_jit_traces_once_for_each_shape_and_keeps_containers(backend):
    point, traced = namedtuple("point", "x y"), []

    @px.jit(backend=backend)
    def function(nest, *, scale):
        traced.append(nest["p"].x.shape)
        return [point(nest["p"].x * scale, nest["p"].y > 0), None, 1.0]

    for x, scale in [(V, 2), (V.astype(np.float32), 3.0), (np.arange(2), 4)]:
        result, nothing, one = function({"p": point(x, 1)}, scale=scale)
        assert_array_equal(result.x, np.float64(scale) * x, strict=True)
        assert (result.y, result.y.dtype, nothing, one) == (True, bool, None, 1)
    assert traced == [(3,), (2,)]


def test_jit_results_are_the_callers_own(backend):
    identity = px.jit(lambda x: x, backend)
    first = identity(V)
    identity(2 * V)[0] = 7
    assert_array_equal(first, V)
    assert not np.shares_memory(first, V)


def test_jit_source_holds_no_argument_values(backend):
    function = px.jit(lambda x: x * 2, backend)
    assert function.source(V) == px.jit(lambda x: x * 2, backend).source(V + 1) != function.source(V[:2])


def test_jit_inlines_under_a_transformation_and_caches_no_closure():
    assert_allclose(px.grad(px.jit(lambda x: (x**2).sum()))(V), 2 * V)
    outer = []
    scaled = px.jit(lambda x: x * outer[-1])
    for _ in range(2):
        assert px.grad(lambda a: (outer.append(a), scaled(3.0))[1])(1.0) == 3


def test_grad_follows_argnums_containers_and_aux():
    def function(parameters, label, x):
        return parameters["w"] @ x + parameters["b"], {"size": len(label), "x": x}

    (value, aux), (by_parameters, by_x) = px.value_and_grad(function, (0, -1), True)(
        {"w": V, "b": 1}, "ab", 2 * V
    )
    assert (value, aux["size"], by_parameters["b"]) == (11.5, 2, 1)
    assert_array_equal([by_parameters["w"], by_x, aux["x"]], [2 * V, V, 2 * V])


def test_nested_derivatives_do_not_confuse_their_perturbations():
    assert px.grad(lambda x: x * px.grad(lambda y: x + y)(x))(3.0) == 1
    assert px.grad(lambda x: x * px.grad(lambda y: x * y)(1.0))(3.0) == 6
    assert px.jvp(lambda x: x * px.jvp(lambda y: x + y, [x], [1.0])[1], [3.0], [1.0])[1] == 1
    assert px.grad(lambda x, y: x * y)(*[px.math.as_tensor(2.0)] * 2).node.attrs["value"] == 2


def test_higher_derivatives(backend):
    def function(x):
        return px.math.logsumexp(x)

    hessian = px.jit(lambda x: px.vmap(px.vjp(px.grad(function), x)[1])(np.eye(3))[0], backend)(V)
    p = scipy.special.softmax(V)
    assert_allclose(hessian, np.diag(p) - np.outer(p, p))
    assert_allclose(px.grad(px.grad(px.grad(np.sin)))(1.0), -np.cos(1))


def test_linear_maps_reuse_the_primal_work():
    calls = []
    exp = px.custom_call(lambda x: (calls.append(x), np.exp(x))[1], (3,))
    exp.defjvp(lambda x, dx: (y := exp(*x), y * dx[0]))
    value, push = px.linearize(exp, V)
    assert_allclose([push(V), push(2 * V)], [value * V, 2 * value * V])
    assert len(calls) == 1
    _, pull, aux = px.vjp(lambda x, y: ((x * y, x), y + 1), 2.0, 3.0, has_aux=True)
    assert (pull((1.0, 10.0)), aux) == ((13, 2), 4)


def test_vmap_follows_its_axes():
    matrix = np.arange(6.0).reshape(3, 2)
    function = px.vmap(lambda d, w: (d["x"] * d["c"] + w, w), ({"x": 1, "c": None}, None), (-1, None))
    mapped, shared = function({"x": matrix, "c": 2.0}, V)
    assert_array_equal(mapped, 2 * matrix + V[:, None])
    assert_array_equal(shared, V)
    assert_array_equal(px.vmap(lambda x: px.vmap(lambda y: x * y)(V))(V), np.outer(V, V))
    assert px.vmap(lambda x: px.scan(lambda c, v: (c * v, None), x, V)[0])(V[:0]).shape == (0,)


@px.custom_jvp
def doubled_slope(x, y=1.0):
    return x * x * y


@doubled_slope.defjvp
def _(primals, tangents):
    (x, y), (dx, dy) = primals, tangents
    return doubled_slope(x, y), 4 * x * y * dx + x * x * dy


def test_a_custom_rule_holds_under_every_transformation(backend):
    def everything(x):
        mapped = px.grad(lambda x: px.vmap(doubled_slope)(x).sum())(x)
        scanned = px.grad(lambda x: px.scan(lambda c, v: (c + doubled_slope(v + 0 * c), None), 0.0, x)[0])(x)
        return mapped, scanned, px.jvp(px.jit(doubled_slope), [x], [np.ones(3)])[1]

    assert_allclose(px.jit(everything, backend)(V), [4 * V] * 3)
    assert (doubled_slope(3.0), px.grad(px.grad(doubled_slope))(3.0)) == (9, 4)
    assert px.grad(lambda y: doubled_slope(3.0, y=y))(1.0) == 9


@pytest.mark.parametrize(
    "tangent", [lambda x, dx: np.where(x > 0, 2 * dx, 0 * x), lambda x, dx: 2 * (x + dx) - 2 * x]
)
def test_a_custom_rule_may_have_terms_that_vanish_or_cancel(tangent):
    doubled = px.custom_jvp(lambda x: 2 * x)
    doubled.defjvp(lambda x, dx: (2 * x[0], tangent(x[0], dx[0])))
    assert px.grad(doubled)(1.5) == 2


def test_a_custom_rule_gets_its_fixed_arguments_first():
    apply = px.custom_jvp(lambda x, function: function(x), nondiff_argnums=(1,))
    apply.defjvp(lambda function, x, dx: (function(*x), 5 * dx[0]))
    assert px.value_and_grad(apply)(0.0, np.exp) == (1, 5)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (None, "'cube' has no derivative.*defjvp"),
        (lambda x, dx: dx[0], "output_tangent"),
        (lambda x, dx: (x[0], 3 * x[0] ** 2), "does not depend on the tangents"),
        (lambda x, dx: (x[0], dx[0] ** 2), "linear"),
        (lambda x, dx: (x[0], dx[0] + 3 * x[0] ** 2), "not linear.*can give 0.411"),
        (lambda x, dx: (x[0], np.where(x[0] < 5, dx[0], 1.0)), "not linear.*can give 1"),
        (lambda x, dx: (x[0], dx[0] * V), "shapes"),
    ],
)
def test_a_faulty_rule_is_explained(rule, message):
    @px.custom_jvp
    def cube(x):
        return x**3

    cube.defjvp(rule)
    with pytest.raises(px.ModelError, match=message):
        px.grad(cube)(2.0)


@pytest.mark.parametrize("cpu", ["numpy", "native"])
def test_a_python_call_runs_and_differentiates_on_the_cpu(cpu):
    airy = px.custom_call(lambda x: scipy.special.airy(x)[:2], lambda shape: [shape, shape])
    airy.defjvp(lambda x, dx: (airy(*x), (airy(*x)[1] * dx[0], x[0] * airy(*x)[0] * dx[0])))
    value, slope = scipy.special.airy(V)[:2]
    assert_allclose(airy(V), [value, slope])
    assert_allclose(px.jit(px.grad(lambda x: airy(x)[0].sum()), cpu)(V), slope)
    assert_allclose(px.jit(px.vmap(px.grad(px.grad(lambda x: airy(x)[0]))), cpu)(V), V * value)


@pytest.mark.vulkan
def test_a_python_call_is_refused_on_vulkan():
    with pytest.raises(px.BackendError, match="bessel"):
        px.jit(px.custom_call(scipy.special.j0, (), name="bessel"), "vulkan")(1.0)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: px.grad(px.custom_call(scipy.special.j0, ()))(1.0), r"'j0' has no derivative.*jvp\(primals"),
        (lambda: px.custom_call(scipy.special.j0, ())(V), "declared"),
        (lambda: px.grad(np.exp)(V), r"scalar.*\(3,\)"),
        (lambda: px.grad(np.exp, 1)(1.0), "argnums=1"),
        (lambda: px.grad(np.exp)(True), "boolean"),
        (lambda: px.grad(np.exp, has_aux=True)(1.0), "pair"),
        (lambda: px.jvp(np.exp, V, V), "tuples"),
        (lambda: px.jvp(np.exp, [V], [1.0]), "shapes"),
        (lambda: px.vmap(np.add)(V, V[:2]), r"\[2, 3\]"),
        (lambda: px.vmap(np.exp, out_axes=None)(V), "varies"),
        (lambda: px.jit(np.exp, hooks=print), "list of functions"),
        (lambda: px.linearize(np.exp, V, hooks=[lambda operation: np.ones(2)]), "'exp' of shape"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(px.ModelError, match=message):
        misuse()


def recorder(seen):
    return lambda operation: seen.add((operation.name, operation.is_tangent))


def test_a_hook_tells_primal_from_tangent():
    forward, reverse = set(), set()
    px.linearize(np.sin, V, hooks=[recorder(forward)])
    px.jit(px.vmap(px.value_and_grad(np.sin)), "numpy", [recorder(reverse)])(V)
    assert forward == reverse == {("sin", False), ("cos", False), ("scale", True)}


def test_a_hook_sees_into_loops_and_reads_attributes():
    def function(x):
        return px.scan(lambda c, _: (np.tanh(c), None), x, length=30)[0].sum(0)

    seen, axes = set(), []
    px.linearize(
        function, V, hooks=[recorder(seen), lambda operation: axes.append(operation.attributes.get("axes"))]
    )
    assert {("tanh", False), ("scale", True), ("sum", False), ("sum", True)} <= seen
    assert ("scale", False) not in seen
    assert (0,) in axes


def test_a_hook_rewrites_tangents_alone(backend):
    def clip(operation):
        return np.clip(operation.result, -2, 2) if operation.is_tangent else None

    value, push = px.linearize(np.exp, V, hooks=[clip])
    compiled = px.jit(px.vmap(px.value_and_grad(np.exp)), backend, [clip])(V)
    for pair in [(value, push(np.ones(3))), compiled]:
        assert_allclose(pair, [np.exp(V), np.minimum(np.exp(V), 2)])


def test_a_hook_may_use_arrays_inside_a_loop_and_replace_a_python_call(backend):
    opaque = px.custom_call(np.exp, (3,), name="opaque")

    def hook(operation):
        return operation.operands[0] * V if operation.name == "opaque" else None

    function = px.jit(lambda x: px.scan(lambda c, _: (opaque(c), None), x, length=20)[0], backend, [hook])
    assert_allclose(function(V), V**21)


def test_the_code_of_the_manual_runs():
    assert_allclose(run_page(DOCS / "functions.md")["levels"], [1, 1.9, 1.93])
    assert run_page(DOCS / "limits.md")["with_scan"](0.5, V) == 1.3125


@pytest.mark.parametrize("position", [-1, 2])
def test_a_fixed_argument_that_is_not_there_is_named(position):
    power = px.custom_jvp(lambda x, n: x**n, nondiff_argnums=(position,))
    with pytest.raises(px.ModelError, match="nondiff_argnums"):
        px.grad(power)(2.0, 3)
