import platform
from dataclasses import replace

import pytest

from pyxmc.backends.native.backend import NativeBackend
from pyxmc.backends.native.machine_code import host_processor


@pytest.fixture(params=[2, 4, 8], ids="{} lanes".format)
def backend(request):
    """The host as an older processor, or as a wider one, whose vectors LLVM then splits over registers."""
    host, width = host_processor(), request.param
    if width >= host.width:
        return NativeBackend(replace(host, width=width))
    if platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("This processor has no such vectors.")
    name = {2: "x86-64", 4: "sandybridge"}[width]
    return NativeBackend(replace(host, name=name, features="", width=width, cheap_masks=width > 2))
