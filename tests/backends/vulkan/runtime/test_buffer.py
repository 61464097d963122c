import dataclasses
import gc

import numpy as np
import pytest

from pyxmc.backends.vulkan.runtime.transfers import STAGING_BYTES
from pyxmc.errors import BackendError

pytestmark = pytest.mark.vulkan


def test_a_new_buffer_is_zero_even_in_memory_that_was_used(device):
    for _ in range(3):
        buffer = device.allocate(1001)
        assert buffer.nbytes == 1001
        assert not buffer.read(0, 1001, np.uint8).any()
        buffer.write(np.full(1001, 255, np.uint8))
        buffer.free()


def test_writes_keep_their_dtype_offset_and_logical_order(device):
    buffer = device.allocate(64)
    buffer.write(np.arange(6.0).reshape(2, 3).T, 8)
    buffer.write(np.array(-7, np.int32), 60)
    assert buffer.read(0, 7).tolist() == [0, 0, 3, 1, 4, 2, 5]
    assert buffer.read(56, 2, np.int32).tolist() == [0, -7]


def test_a_transfer_larger_than_the_staging_buffer_arrives_whole(device):
    values = np.arange(2 * STAGING_BYTES // 8 + 5, dtype=np.float64)
    buffer = device.allocate(values.nbytes + 8)
    buffer.write(values, 8)
    assert np.array_equal(buffer.read(16, values.size - 1), values[1:])


def test_a_copy_fills_the_start_of_its_target(device):
    source, target = device.allocate(16), device.allocate(24)
    source.write(np.array([1.0, 2.0]))
    target.write(np.full(3, 9.0))
    target.copy_from(source)
    target.copy_from(target)
    assert target.read(0, 3).tolist() == [1, 2, 9]


def test_an_empty_buffer_works(device):
    buffer = device.allocate(0)
    buffer.write(np.empty((0, 3)))
    buffer.copy_from(device.allocate(0))
    assert buffer.read(0, 0).shape == (0,)


def test_access_outside_a_buffer_is_refused(device):
    buffer = device.allocate(16)
    for access in (
        lambda: buffer.read(8, 2),
        lambda: buffer.read(-8, 1),
        lambda: buffer.read(8, -1),
        lambda: buffer.write(np.zeros(1), 9),
        lambda: buffer.copy_from(device.allocate(24)),
    ):
        with pytest.raises(BackendError, match="outside a buffer of 16"):
            access()


def test_a_freed_buffer_is_refused(device):
    buffer = device.allocate(8)
    buffer.free()
    buffer.free()
    with pytest.raises(BackendError, match="freed"):
        buffer.read(0, 1)


def test_memory_comes_back_by_free_and_by_garbage_collection(device):
    gc.collect()
    before = device.allocated_bytes
    freed, dropped, dropped_while_busy = (device.allocate(size) for size in (8, 80, 800))
    assert device.allocated_bytes == before + 888
    freed.free()
    del dropped
    assert device.allocated_bytes == before + 800
    with device.connection.exclusive("test"):
        del dropped_while_busy
    assert device.allocated_bytes == before


def test_a_buffer_too_large_to_bind_is_refused_with_both_sizes(device):
    limit = device.info.max_binding_bytes
    with pytest.raises(BackendError, match=f"{limit + 1:,} bytes is needed.*{limit:,}"):
        device.allocate(limit + 1)


def test_a_buffer_too_large_for_the_memory_left_is_refused_with_both_sizes(device, monkeypatch):
    gc.collect()
    physical = device.connection.physical
    small = dataclasses.replace(physical.info, memory_bytes=device.allocated_bytes + 1000)
    monkeypatch.setattr(device.connection, "physical", dataclasses.replace(physical, info=small))
    held = device.allocate(600)
    with pytest.raises(BackendError, match=r"500 bytes is needed.*only 400"):
        device.allocate(500)
    held.free()
    assert device.allocate(500).nbytes == 500


def test_a_borrowed_array_is_not_overwritten_while_any_view_of_it_lives(device):
    count = STAGING_BYTES // 8 + 1
    buffer, views = device.allocate(8 * count), []
    for turn in range(5):
        buffer.write(np.full(count, float(turn)))
        views.append(buffer.borrow(count)[-3:])
    assert [view.tolist() for view in views] == [[turn] * 3 for turn in range(5)]
    address = views.pop(0).ctypes.data
    assert buffer.borrow(count)[-3:].ctypes.data == address


def test_freed_memory_is_kept_only_up_to_a_limit(device, monkeypatch):
    monkeypatch.setattr("pyxmc.backends.vulkan.runtime.memory.MOST_KEPT_BYTES", 10_000)
    for nbytes in range(3000, 4000, 200):
        device.allocate(nbytes).free()
    assert device._memory.kept_bytes == 3600 + 3800
