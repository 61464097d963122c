import numpy as np
import pytest

from pyxmc import graph
from pyxmc.graph.sealed import LARGE, seal


@pytest.mark.parametrize(
    ("shape", "axis"), [((70_001,), 0), ((9001, 7), 0), ((7, 9001), 1), ((3, 5001, 4), 1)]
)
def test_a_sealed_copy_is_equal_and_runs_along_its_longest_axis(shape, axis):
    array = np.random.default_rng(0).normal(size=shape)
    sealed = seal(array)
    assert np.array_equal(sealed, array) and not np.shares_memory(sealed, array)
    assert sealed.strides[axis] == sealed.itemsize and sealed.ctypes.data % 64 == 0
    assert all(stride % 64 == 0 for k, stride in enumerate(sealed.strides) if k != axis)


def test_neither_a_sealed_array_nor_its_views_can_be_made_writable():
    sealed = seal(np.ones((9, 2)))
    for array in (sealed, sealed[1:], sealed.T, sealed.base):
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True


def test_only_what_is_sealed_and_contiguous_is_shared():
    sealed, plain = seal(np.ones((9, 3))), np.ones(9)
    plain.flags.writeable = False  # its owner can undo that
    for view in (sealed, sealed.T, sealed[:, 1], sealed[:, 1:]):
        assert seal(view) is view
    for other in (sealed[::2], sealed[:5], plain):
        assert not np.shares_memory(seal(other), other)


def test_large_data_are_one_node_whatever_their_layout():
    array = np.random.default_rng(0).normal(size=(LARGE, 2))
    node = graph.data(array)
    assert graph.data(np.asfortranarray(array)) is node and graph.data(array.T) is not node
    array[-1, -1] = 0
    assert graph.data(array) is not node
