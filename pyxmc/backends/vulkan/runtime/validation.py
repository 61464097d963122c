"""The Khronos validation layer, switched on by PYXMC_VULKAN_VALIDATION=1, and what it reports."""

import functools
import os
import sys
from typing import Any

from pyxmc.backends.vulkan.runtime.bindings import text, vk
from pyxmc.backends.vulkan.runtime.install import install_line
from pyxmc.errors import BackendError

LAYER = "VK_LAYER_KHRONOS_validation"
EXTENSIONS = ["VK_EXT_debug_utils", "VK_EXT_validation_features"]

_messages: list[str] = []


def validation_messages() -> list[str]:
    """The warnings and errors that the validation layer has reported in this process, oldest first."""
    return list(_messages)


def is_requested() -> bool:
    return os.environ.get("PYXMC_VULKAN_VALIDATION") == "1"


def require_layer() -> None:
    if LAYER not in [layer.layerName for layer in vk.vkEnumerateInstanceLayerProperties()]:
        raise BackendError(
            f"PYXMC_VULKAN_VALIDATION=1, but {LAYER} was not found. "
            f"To install it: {install_line('validation')}"
        )


def messenger_settings() -> Any:
    settings = vk.VkDebugUtilsMessengerCreateInfoEXT(
        messageSeverity=vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
        | vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        # General messages are the loader's remarks on other drivers that are installed.
        messageType=vk.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT
        | vk.VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
    )
    settings.pfnUserCallback = _callback()
    return settings


def instance_settings(messenger: Any) -> Any:
    """The pNext of an instance that also checks synchronisation, and its own creation and destruction."""
    return vk.VkValidationFeaturesEXT(
        pNext=messenger,
        pEnabledValidationFeatures=[vk.VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT],
    )


@functools.cache  # The layer calls this pointer for as long as the process lives.
def _callback() -> Any:
    return vk.ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT", _record)


def _record(severity: int, kind: int, data: Any, user_data: Any) -> int:
    message = text(data.pMessage)
    _messages.append(message)
    # Printed too, since the misuse may crash the driver, or happen at exit, before anyone reads the list.
    print(message, file=sys.stderr, flush=True)
    return 0
