import os
from types import SimpleNamespace

import pytest

from pyxmc.backends.vulkan import runtime
from pyxmc.backends.vulkan.runtime.selection import choose_device
from pyxmc.errors import BackendError

DEVICES = [
    SimpleNamespace(index=0, name="llvmpipe (LLVM 15)", kind="software", has_float64=True),
    SimpleNamespace(index=1, name="Intel Arc A770", kind="discrete", has_float64=False),
    SimpleNamespace(index=2, name="AMD Radeon 780M", kind="integrated", has_float64=True),
    SimpleNamespace(index=3, name="NVIDIA RTX 4090", kind="discrete", has_float64=True),
]


def test_the_default_is_the_best_kind_that_has_f64(monkeypatch):
    monkeypatch.delenv("PYXMC_DEVICE", raising=False)
    assert [choose_device(DEVICES[:count], None).index for count in (1, 2, 3, 4)] == [0, 0, 2, 3]


@pytest.mark.parametrize(("choice", "index"), [(0, 0), ("0", 0), ("radeon", 2), ("4090", 3), (None, 2)])
def test_a_choice_is_an_index_or_part_of_a_name_and_overrides_the_environment(monkeypatch, choice, index):
    monkeypatch.setenv("PYXMC_DEVICE", "2")
    assert choose_device(DEVICES, choice).index == index


@pytest.mark.parametrize("choice", [4, "9", -1, "voodoo"])
def test_an_unknown_device_is_refused_with_the_list(choice):
    with pytest.raises(BackendError, match=r"matches no Vulkan device.*3: NVIDIA"):
        choose_device(DEVICES, choice)


def test_a_device_without_f64_is_refused_and_not_replaced():
    with pytest.raises(BackendError, match="A770 has no 64-bit floats"):
        choose_device(DEVICES, "arc")


@pytest.mark.vulkan
def test_a_device_is_opened_once(device):
    assert runtime.list_devices()[device.info.index] == device.info
    assert runtime.open_device(device.info.index) is device


@pytest.mark.vulkan
def test_a_lost_device_is_an_error_until_it_is_opened_again(run_script):
    result = run_script("""
        from pyxmc.backends.vulkan.runtime.bindings import check, vk
        from pyxmc.errors import BackendError

        device = runtime.open_device()
        buffer = device.allocate(8)

        def lose():
            with device.connection.exclusive("test"):
                device.connection.submit(lambda commands: check(vk.VK_ERROR_DEVICE_LOST))

        for action in (lose, lambda: buffer.read(0, 1)):
            try:
                action()
            except BackendError as error:
                print(error)
        print(runtime.open_device().allocate(8).read(0, 1), runtime.validation_messages())
    """)
    assert result.stdout.count("was lost") == 2
    assert result.stdout.endswith("[0.] []\n")


@pytest.mark.vulkan
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_opens_its_own_device_and_leaves_the_parents_alone(run_script):
    result = run_script("""
        import multiprocessing
        from pyxmc.errors import BackendError

        buffer = runtime.open_device().allocate(8)
        buffer.write(np.array([7.0]))

        def work():
            for action in (lambda: buffer.read(0, 1), lambda: runtime.open_device().self_test()):
                try:
                    action()
                    print("The child passed.")
                except BackendError as error:
                    print(error)
            buffer.free()

        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        child.join()
        print(child.exitcode, buffer.read(0, 1))
    """)
    inherited, own, parent = result.stdout.splitlines()
    assert "before the process forked" in inherited
    # Some hardware drivers cannot start after a fork; there the message must point to the way out.
    assert own == "The child passed." or ("'spawn'" in own and not runtime.open_device().info.software)
    assert parent == "0 [7.]"
