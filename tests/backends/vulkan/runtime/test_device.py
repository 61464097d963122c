import gc

import pytest

from pyxmc.errors import BackendError

pytestmark = pytest.mark.vulkan


def test_the_limit_on_allocations_is_an_error_unless_garbage_makes_room(device, monkeypatch):
    gc.collect()
    monkeypatch.setattr(device, "_most_buffers", len(device._buffers) + 2)
    held = [device.allocate(8), device.allocate(8)]
    with pytest.raises(BackendError, match="all are in use"):
        device.allocate(8)
    held.append(held)
    del held
    assert device.allocate(8).nbytes == 8
