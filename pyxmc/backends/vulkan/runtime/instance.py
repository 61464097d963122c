"""The connection to the Vulkan loader."""

from pyxmc.backends.vulkan.runtime import validation
from pyxmc.backends.vulkan.runtime.bindings import VULKAN_1_1, VULKAN_1_2, Handle, attempt, vk
from pyxmc.backends.vulkan.runtime.install import install_line
from pyxmc.backends.vulkan.runtime.physical import PhysicalDevice, describe
from pyxmc.errors import BackendError

_PORTABILITY = "VK_KHR_portability_enumeration"


class Instance:
    """A Vulkan instance and its devices, of which there is at least one."""

    def __init__(self) -> None:
        self._messenger: Handle = None
        with attempt("start"):
            try:
                version = _api_version()
                self._create(version)
            except (vk.VkErrorIncompatibleDriver, vk.VkErrorInitializationFailed) as error:
                raise _no_driver() from error
            try:
                self.devices = self._find_devices(version)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        if self._messenger is not None:
            destroy = vk.vkGetInstanceProcAddr(self._handle, "vkDestroyDebugUtilsMessengerEXT")
            destroy(self._handle, self._messenger, None)
        vk.vkDestroyInstance(self._handle, None)

    def _create(self, version: int) -> None:
        layers, extensions, flags = [], [], 0
        messenger = checks = None
        if validation.is_requested():
            validation.require_layer()
            layers.append(validation.LAYER)
            extensions += validation.EXTENSIONS
            messenger = validation.messenger_settings()
            checks = validation.instance_settings(messenger)
        # MoltenVK is hidden without this, and we would blame a missing driver for a GPU that lacks f64.
        if _PORTABILITY in [found.extensionName for found in vk.vkEnumerateInstanceExtensionProperties(None)]:
            extensions.append(_PORTABILITY)
            flags = vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR
        application = vk.VkApplicationInfo(pApplicationName="pyxmc", apiVersion=version)
        settings = vk.VkInstanceCreateInfo(
            pNext=checks,
            flags=flags,
            pApplicationInfo=application,
            ppEnabledLayerNames=layers,
            ppEnabledExtensionNames=extensions,
        )
        self._handle = vk.vkCreateInstance(settings, None)
        if messenger is not None:
            create = vk.vkGetInstanceProcAddr(self._handle, "vkCreateDebugUtilsMessengerEXT")
            self._messenger = create(self._handle, messenger, None)

    def _find_devices(self, version: int) -> list[PhysicalDevice]:
        try:
            handles = vk.vkEnumeratePhysicalDevices(self._handle)
        except vk.VkErrorInitializationFailed as error:  # Drivers are installed, but for other hardware.
            raise _no_driver() from error
        devices: list[PhysicalDevice] = []
        for handle in handles:
            if device := describe(handle, len(devices), version):
                devices.append(device)
        if not devices:
            raise _no_driver()
        return devices


def _api_version() -> int:
    if not hasattr(vk.lib, "vkEnumerateInstanceVersion") or vk.vkEnumerateInstanceVersion() < VULKAN_1_1:
        raise BackendError(f"The Vulkan loader is older than 1.1. To update it: {install_line('loader')}")
    return min(vk.vkEnumerateInstanceVersion(), VULKAN_1_2)


def _no_driver() -> BackendError:
    return BackendError(
        f"No driver offers a Vulkan 1.1 device that can compute. To install one: {install_line('driver')}"
    )
