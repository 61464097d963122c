"""What a device is and what it can do, read before it is opened."""

from dataclasses import dataclass
from typing import Any

from pyxmc.backends.vulkan.runtime.bindings import VULKAN_1_1, VULKAN_1_2, Handle, text, vk

# In the order of VkPhysicalDeviceType.
_KINDS = ("other", "integrated", "discrete", "virtual", "software")

_FLOAT_CONTROLS = "VK_KHR_shader_float_controls"
_MEMORY_MODEL = "VK_KHR_vulkan_memory_model"
# A device that lists the portability subset may be opened only with it.
_WANTED_EXTENSIONS = (_FLOAT_CONTROLS, _MEMORY_MODEL, "VK_KHR_portability_subset")


@dataclass(frozen=True)
class DeviceInfo:
    """A Vulkan device and its limits.

    Attributes
    ----------
    kind
        "discrete", "integrated", "virtual", "software" or "other".
    subgroup_arithmetic
        Whether compute shaders have `subgroupAdd` and its kin.
    preserves_inf_nan, preserves_denormals
        Whether a shader may declare `SignedZeroInfNanPreserve`, or `DenormPreserve`, for 64 bits.
    max_workgroup_size, max_workgroups
        Along x, the only axis that we dispatch.
    max_binding_bytes
        The largest buffer that can be both allocated and bound.
    memory_bytes
        The size of the heap that buffers come from.
    memory_model
        Whether a shader may say that only its own workgroup needs to see what it writes.
    """

    index: int
    name: str
    kind: str
    software: bool
    has_float64: bool
    driver: str
    subgroup_size: int
    subgroup_arithmetic: bool
    preserves_inf_nan: bool
    preserves_denormals: bool
    max_workgroup_size: int
    max_workgroups: int
    max_shared_bytes: int
    max_binding_bytes: int
    max_storage_buffers: int
    max_push_bytes: int
    memory_bytes: int
    memory_model: bool = False

    def dispatches(self, workgroups: int) -> list[tuple[int, int]]:
        """The first workgroup and the count of each dispatch that it takes to run so many."""
        most = self.max_workgroups
        return [(first, min(most, workgroups - first)) for first in range(0, workgroups, most)]


@dataclass(frozen=True)
class PhysicalDevice:
    """All that is needed to open a device. `memory_types` holds the property flags of each type."""

    handle: Handle
    info: DeviceInfo
    queue_family: int
    extensions: tuple[str, ...]
    has_int64: bool
    most_allocations: int
    memory_types: tuple[int, ...]


def describe(handle: Handle, index: int, instance_version: int) -> PhysicalDevice | None:
    """Query a device; None if it is older than Vulkan 1.1 or cannot compute."""
    properties = vk.vkGetPhysicalDeviceProperties(handle)
    version = min(properties.apiVersion, instance_version)
    families = vk.vkGetPhysicalDeviceQueueFamilyProperties(handle)
    computing = [
        number for number, family in enumerate(families) if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT
    ]
    if version < VULKAN_1_1 or not computing:
        return None

    extensions = {found.extensionName for found in vk.vkEnumerateDeviceExtensionProperties(handle, None)}
    subgroups = _query(handle, vk.VkPhysicalDeviceSubgroupProperties())
    allocations = _query(handle, vk.VkPhysicalDeviceMaintenance3Properties())
    largest = [properties.limits.maxStorageBufferRange, allocations.maxMemoryAllocationSize]
    if "VK_KHR_maintenance4" in extensions:
        largest.append(_query(handle, vk.VkPhysicalDeviceMaintenance4Properties()).maxBufferSize)
    floats = vk.VkPhysicalDeviceFloatControlsProperties()
    if version >= VULKAN_1_2 or _FLOAT_CONTROLS in extensions:
        _query(handle, floats)
    driver = vk.VkPhysicalDeviceDriverProperties()
    if version >= VULKAN_1_2 or "VK_KHR_driver_properties" in extensions:
        _query(handle, driver)
    features = vk.vkGetPhysicalDeviceFeatures(handle)
    memory = vk.vkGetPhysicalDeviceMemoryProperties(handle)
    memory_types = [memory.memoryTypes[number] for number in range(memory.memoryTypeCount)]
    local = next(kind for kind in memory_types if kind.propertyFlags & vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)

    limits = properties.limits
    kind = _KINDS[properties.deviceType]
    info = DeviceInfo(
        index=index,
        name=properties.deviceName,
        kind=kind,
        software=kind == "software",
        has_float64=bool(features.shaderFloat64),
        driver=f"{text(driver.driverName)} {text(driver.driverInfo)}".strip()
        or f"version {properties.driverVersion:#x}",
        subgroup_size=subgroups.subgroupSize,
        subgroup_arithmetic=bool(
            subgroups.supportedStages & vk.VK_SHADER_STAGE_COMPUTE_BIT
            and subgroups.supportedOperations & vk.VK_SUBGROUP_FEATURE_ARITHMETIC_BIT
        ),
        preserves_inf_nan=bool(floats.shaderSignedZeroInfNanPreserveFloat64),
        # Where the widths are not independent, the mode could not be declared for 64 bits alone.
        preserves_denormals=bool(floats.shaderDenormPreserveFloat64)
        and floats.denormBehaviorIndependence != vk.VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE,
        max_workgroup_size=min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
        max_workgroups=limits.maxComputeWorkGroupCount[0],
        max_shared_bytes=limits.maxComputeSharedMemorySize,
        max_binding_bytes=min(largest) // 8 * 8,
        max_storage_buffers=min(
            limits.maxPerStageDescriptorStorageBuffers,
            limits.maxDescriptorSetStorageBuffers,
            limits.maxPerStageResources,
        ),
        max_push_bytes=limits.maxPushConstantsSize,
        memory_bytes=memory.memoryHeaps[local.heapIndex].size,
        memory_model=_MEMORY_MODEL in extensions and _has_memory_model(handle),
    )
    return PhysicalDevice(
        handle=handle,
        info=info,
        queue_family=computing[0],
        extensions=tuple(name for name in _WANTED_EXTENSIONS if name in extensions),
        has_int64=bool(features.shaderInt64),
        most_allocations=limits.maxMemoryAllocationCount,
        memory_types=tuple(kind.propertyFlags for kind in memory_types),
    )


def _has_memory_model(handle: Handle) -> bool:
    features = vk.VkPhysicalDeviceVulkanMemoryModelFeatures()
    request = vk.VkPhysicalDeviceFeatures2(pNext=features)
    vk.lib.vkGetPhysicalDeviceFeatures2(handle, vk.ffi.addressof(request))
    return bool(features.vulkanMemoryModel and features.vulkanMemoryModelDeviceScope)


def _query(handle: Handle, properties: Any) -> Any:
    request = vk.VkPhysicalDeviceProperties2(pNext=properties)
    vk.lib.vkGetPhysicalDeviceProperties2(handle, vk.ffi.addressof(request))
    return properties
