import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyxmc as px
from tests.derivative_checks import check_derivatives

VALUES = np.arange(12.0).reshape(3, 4)
X = px.math.as_tensor(VALUES)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (np.array([0, -1]), "-1 at position 1 .*never counts from the end"),
        (pd.Series(["a", None], dtype="category").cat.codes, "-1 at position 1"),
        (np.int64(-1), "never counts from the end"),
        (px.math.as_tensor([0, -1]), "-1 at position 1"),
        (np.array([1, 2, 3]), "3 at position 2 .*0-based.*px.index"),
        (np.array([[0, np.nan]]), r"position \(0, 1\) is missing"),
        (np.ma.array([0, 1], mask=[True, False]), "position 0 is missing"),
        (np.array([0.5]), "0.5 at position 0 is not a whole number"),
        ([0, 1, 1, -1], "-1 at position 3 .*never counts from the end"),
        (list(np.array([0, -1])), "never counts from the end"),
        ([0, -4], "-4 at position 1"),
        (np.array(["a"]), "px.index"),
        (np.array([True, False]), "mask of shape"),
    ],
)
def test_a_bad_index_from_data_is_a_data_error(index, message):
    with pytest.raises(px.DataError, match=message):
        X[index]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: x[3], "outside an axis of length 3"),
        (lambda x: x[0, 0, 0], "too many"),
        (lambda x: x[x > 0], "px.math.where"),
        (lambda x: x[0][(x[0] > 0)[x[0]]], "px.math.where"),
        (lambda x: x.at[0][1].set(9), r"x.at\[i, j\]"),
        (lambda x: x[x[0, 0] :], "np.arange"),
    ],
)
def test_a_key_that_cannot_work_is_a_model_error(misuse, message):
    with pytest.raises(px.ModelError, match=message):
        px.grad(misuse)(VALUES)


def test_random_keys_select_what_numpy_selects():
    rng = np.random.default_rng(0)
    array = rng.normal(size=(3, 3, 3, 3))
    items = [
        1,
        -1,
        None,
        ...,
        slice(None),
        slice(2, None, -2),
        [0, -1],
        np.array([[2], [1]]),
        array[0, 0, 0] > 0,
    ]
    compared = 0
    for _ in range(600):
        key = tuple(items[k] for k in rng.integers(len(items), size=rng.integers(6)))
        try:
            expected = array[key]
        except IndexError:
            with pytest.raises(px.PyxmcError):
                px.math.as_tensor(array)[key]
            continue
        assert_array_equal(px.jvp(lambda x, key=key: x[key], [array], [array])[1], expected, strict=True)
        compared += 1
    assert compared > 300


def test_a_symbolic_index_out_of_range_reads_nan(backend):
    rows, columns = np.array([2, 0, -1, 3, 1, 0.5]), np.array([1, 4, 0, 0, -1, 0])
    one, two = px.jit(lambda i, j: (X[i, 0], X[i, j]), backend)(rows, columns)
    assert_array_equal(one, [8, 0, np.nan, np.nan, 4, np.nan])
    assert_array_equal(two, [9] + [np.nan] * 5)


def test_booleans_at_a_bad_symbolic_index_are_nan_and_so_is_a_choice_by_them(backend):
    flags = px.math.as_tensor([True, False])

    def uses(i):
        chosen = px.value_and_grad(lambda a: np.where(flags[i], a, 2 * a))(1.0)
        return flags[i], *chosen, flags.at[i].set(True)[1], px.math.take([5.0, 6.0], flags[i])

    compiled = px.jit(uses, backend)
    assert_array_equal([compiled(0), compiled(1)], [[1, 1, 1, 0, 6], [0, 2, 2, 1, 5]])
    assert np.isnan(compiled(2)).all()


@pytest.mark.parametrize(
    "key", [([0, 0, -1, -1], [0, -1, 0, -1]), [[0, -1], [-1, 1]], [-2, -1, 0, 1, 0], [np.int64(0), -1]]
)
def test_a_list_that_cannot_be_codes_counts_from_the_end(key):
    assert_array_equal(px.jit(lambda x: x[key], "numpy")(VALUES), VALUES[key])


def test_a_scan_may_set_a_boolean_carry_at_its_index():
    def step(carry, i):
        seen, is_new = carry
        return (seen.at[i].set(True), ~seen[i]), is_new

    (seen, _), was_new = px.scan(step, (np.zeros(3, bool), False), np.array([2, 2, 0, 0]))
    assert_array_equal(seen, [1, 0, 1])
    assert_array_equal(was_new, np.array([False, True, False, True]), strict=True)


def test_a_missing_condition_chooses_neither_branch():
    assert_array_equal(px.math.where(pd.Series([True, None, False], dtype="boolean"), 1, 2), [1, np.nan, 2])


def test_a_column_of_boolean_objects_is_a_mask():
    mask = pd.Series([True, False, True], dtype=object)
    assert_array_equal(px.jit(lambda x: x[mask], "numpy")(VALUES), VALUES[::2])


def test_scatter_add_accumulates_repeats():
    index, updates = ([0, 0, 2], [1, 1, 3]), np.array([1.0, 2.0, 3.0])
    expected = VALUES.copy()
    np.add.at(expected, index, updates)
    assert_array_equal(px.math.scatter_add(VALUES, index, updates), expected)
    assert_array_equal(px.math.scatter_add(np.zeros(3), [0, -1], 1.0), [1, 0, 1])
    check_derivatives(lambda x, row: px.math.scatter_add(x, [2, 2], row) ** 2, VALUES, VALUES[0])


def test_scatter_add_drops_no_update_in_silence(backend):
    add = px.jit(lambda index: px.math.scatter_add(np.zeros(2), index, 1.0), backend)
    assert_array_equal(add(np.array([1, 1])), [0, 2])
    assert np.isnan(add(np.array([1, 2]))).all()
