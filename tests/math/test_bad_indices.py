"""Indices that are known only when the code runs. Whatever they are, the result is NaN and no memory is touched."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyxmc as px

LENGTH = 5
VALUES = np.arange(1.0, LENGTH + 1)
# Some would wrap round to a valid index in 32 or 64 bits, or round to one.
BAD = [
    np.nan,
    np.inf,
    -np.inf,
    -1,
    -LENGTH,
    -0.5,
    1e-300,
    1.5,
    LENGTH,
    2**31,
    -(2**31),
    2**32 + 1,
    2.0**64,
    1e300,
]


@pytest.fixture(
    params=[
        "numpy",
        "native",
        *(pytest.param(layout, marks=pytest.mark.vulkan) for layout in ("thread", "workgroup", "staged")),
    ]
)
def target(request):
    if request.param in ("numpy", "native"):
        return request.param
    from pyxmc.backends.vulkan.backend import VulkanBackend

    return VulkanBackend(layout=request.param)


def in_a_scan(x, i):
    return px.scan(lambda total, row: (total + x[row], None), 0.0, px.math.stack([0.0, i, 1.0]))[0]


def from_a_carry(x, i):
    return px.scan(lambda carry, _: ((carry[0] + x[carry[1]], i), None), (0.0, 0.0), length=3)[0][0]


USES = {
    "gather": lambda x, i: x[i],
    "second axis": lambda x, i: np.outer(x, x)[1, i],
    "two axes": lambda x, i: np.outer(x, x)[i, i],
    "along an axis": lambda x, i: np.take_along_axis(x[None], i.reshape(1, 1), 1).sum(),
    "dynamic slice": lambda x, i: x[i + np.arange(2)].sum(),
    "scatter": lambda x, i: px.math.scatter_add(x, i, 1.0) @ VALUES,
    "scattered values": lambda x, i: px.math.scatter_add(VALUES, i, x[0]) @ VALUES,
    "set": lambda x, i: x.at[i].set(1.0) @ VALUES,
    "values that are set": lambda x, i: px.math.as_tensor(VALUES).at[i].set(x[0]) @ VALUES,
    "scan": in_a_scan,
    "carry": from_a_carry,
    "vmap": lambda x, i: px.vmap(lambda row, k: row[k])(np.outer(x, x)[:2], px.math.stack([0.0, i])).sum(),
}


def test_a_bad_index_spoils_the_value_and_the_gradient_of_every_use(target):
    every = px.jit(lambda x, i: {name: px.value_and_grad(use)(x, i) for name, use in USES.items()}, target)
    for index in BAD:
        for name, (value, gradient) in every(VALUES, index).items():
            assert np.isnan(value) and np.isnan(gradient).any(), (name, index)
    for name, (value, gradient) in every(VALUES, 2).items():
        at = px.jit(USES[name], "numpy")
        assert_allclose(value, at(VALUES, 2))
        slopes = [(at(VALUES + step, 2) - at(VALUES - step, 2)) / 2 for step in np.eye(LENGTH)]
        assert_allclose(gradient, slopes, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("rows", [37, 9001])
def test_bad_rows_in_a_long_loop_spoil_only_themselves_and_a_guard_passes_over_them(target, rows):
    if rows > 37 and getattr(target, "_layout", None) == "thread":
        rows = 1001  # a software driver abandons longer work

    def guarded(x, index):
        valid = (index >= 0) & (index < LENGTH) & (index == np.floor(index))
        return np.where(valid, x[index], 0.0).sum()

    index = np.resize([*BAD, 0, 4, 2], rows)
    good = np.isin(index, range(LENGTH))
    taken, slope = px.jit(lambda x, index: (x[index], px.grad(guarded)(x, index)), target)(VALUES, index)
    assert_array_equal(taken, np.where(good, index + 1, np.nan))
    assert_array_equal(slope, np.bincount(index[good].astype(int), minlength=LENGTH))


def test_a_parameter_that_indexes_past_the_end_gives_no_density(backend):
    with px.Model() as model:
        position = px.Normal("position", 0, 10)
        px.Normal("y", px.math.take(VALUES, np.floor(position)), 1, observed=2.0)
    density = px.compile(model, backend)
    assert np.isfinite(density.logp_and_grad([4.5])[0])
    for position in (-0.5, 5.0, 2.0**32, 1e100, np.nan):
        assert not np.isfinite(density.logp_and_grad([position])[0])


def test_bad_codes_that_a_scan_reads_from_data_stop_the_fit(backend):
    with px.Model() as model:
        effect = px.Normal("effect", shape=2)
        total, _ = px.scan(lambda total, code: (total / 2 + effect[code], None), 0.0, np.array([0, 1, 2]))
        px.Normal("y", total, 1, observed=0.0)
    with pytest.raises(px.PyxmcError, match="'y'"):
        px.sample(model, backend=backend, progress=False)
