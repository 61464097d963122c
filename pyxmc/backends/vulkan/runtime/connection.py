"""An opened device's queue, and the lifetime of everything that is made on it."""

import itertools
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pyxmc.backends.vulkan.runtime.bindings import Handle, attempt, check, vk
from pyxmc.backends.vulkan.runtime.physical import PhysicalDevice
from pyxmc.errors import BackendError, DeviceLostError

_FOREVER = 2**64 - 1
_A_WHILE = 20_000_000  # nanoseconds


class Connection:
    """A logical device with one queue, one command buffer and one fence, used by one thread at a time.

    Every submission is waited for, so whoever holds the lock may destroy or rewrite anything.
    """

    def __init__(self, physical: PhysicalDevice) -> None:
        self.physical = physical
        self.failure: str | None = None
        self.meanwhile: Callable[[], object] | None = None  # to do if the next submission takes a while
        self._failure_type = BackendError
        self._closed = False
        self._interrupted = False
        self._lock = threading.Lock()
        self._serials = itertools.count()
        self._resources: dict[int, ExitStack] = {}
        self._released: deque[int] = deque()
        with attempt(f"open {physical.info.name}"), ExitStack() as cleanup:
            self.handle = _create_device(physical)
            cleanup.callback(vk.vkDestroyDevice, self.handle, None)
            self._prepare_submissions(cleanup)
            self._resources[next(self._serials)] = cleanup.pop_all()

    @contextmanager
    def exclusive(self, action: str) -> Iterator[None]:
        """Hold the device for `action`, which completes "Vulkan could not ..." if a call fails."""
        try:
            with self._lock:
                if self.failure:
                    raise self._failure_type(self.failure)
                self._tidy()
                yield
        except vk.VkErrorDeviceLost as error:
            self.failure = (
                f"The Vulkan device {self.physical.info.name} was lost: the driver stopped a shader that ran "
                "too long or faulted, or the GPU was reset. Run again, or use backend='native'."
            )
            self._failure_type = DeviceLostError
            raise DeviceLostError(self.failure) from error
        except (vk.VkError, vk.VkException) as error:
            raise BackendError(
                f"Vulkan could not {action} on {self.physical.info.name} ({type(error).__name__})."
            ) from error
        finally:
            self._collect()

    def submit(self, record: Callable[[Handle], None]) -> None:
        """Run the commands that `record` writes, after all earlier ones, and wait. Needs `exclusive`."""
        # The package's wrappers take several microseconds each, so this path calls the library directly.
        lib, commands = vk.lib, self._commands
        self._interrupted = True
        check(lib.vkBeginCommandBuffer(commands, self._begin))
        self.after_earlier_work(commands)
        record(commands)
        check(lib.vkEndCommandBuffer(commands))
        self.execute(self._submission)

    def execute(self, submission: Any) -> None:
        """Run the recorded commands of a VkSubmitInfo, and wait. Needs `exclusive`."""
        lib = vk.lib
        self._interrupted = True
        try:
            check(lib.vkQueueSubmit(self._queue, 1, submission, self._fence[0]))
            work, self.meanwhile = self.meanwhile, None
            if work and lib.vkWaitForFences(self.handle, 1, self._fence, True, _A_WHILE) == vk.VK_TIMEOUT:
                work()
            check(lib.vkWaitForFences(self.handle, 1, self._fence, True, _FOREVER))
            check(lib.vkResetFences(self.handle, 1, self._fence))
        except BaseException:
            lib.vkQueueWaitIdle(self._queue)  # The caller may be about to destroy what the commands use.
            raise
        self._interrupted = False

    def create(self, kind: str, settings: Any, cleanup: ExitStack) -> Handle:
        """Call vkCreate`kind`, and leave vkDestroy`kind` to `cleanup`."""
        handle = getattr(vk, f"vkCreate{kind}")(self.handle, settings, None)
        cleanup.callback(getattr(vk, f"vkDestroy{kind}"), self.handle, handle, None)
        return handle

    def new_commands(self, cleanup: ExitStack) -> Handle:
        """A command buffer, which `cleanup` frees."""
        pool_settings = vk.VkCommandPoolCreateInfo(
            flags=vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
            queueFamilyIndex=self.physical.queue_family,
        )
        request = vk.VkCommandBufferAllocateInfo(
            commandPool=self.create("CommandPool", pool_settings, cleanup),
            level=vk.VK_COMMAND_BUFFER_LEVEL_PRIMARY,
            commandBufferCount=1,
        )
        return vk.vkAllocateCommandBuffers(self.handle, request)[0]

    def adopt(self, owner: object, cleanup: ExitStack) -> weakref.finalize:
        """Take over `cleanup`, to run it when the result is called, `owner` is collected, or we close."""
        serial = next(self._serials)
        self._resources[serial] = cleanup.pop_all()
        finalizer = weakref.finalize(owner, self._release, serial)
        finalizer.atexit = False
        return finalizer

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
            self.failure = self.failure or f"The Vulkan device {self.physical.info.name} has been closed."
            vk.lib.vkDeviceWaitIdle(self.handle)
            while self._resources:
                self._resources.popitem()[1].close()  # Newest first, and so the device itself last.

    def abandon(self) -> None:
        """In a forked child: never touch the parent's driver again."""
        self._lock = threading.Lock()
        self._closed = True
        self.failure = (
            "This Vulkan object was made before the process forked, and works only in the parent. "
            "Compile again in the child, or start workers with multiprocessing's 'spawn' method."
        )

    def _release(self, serial: int) -> None:
        self._released.append(serial)
        self._collect()

    def _collect(self) -> None:
        # The garbage collector may call from inside `exclusive`, so never wait: the holder collects later.
        if self._released and self._lock.acquire(blocking=False):
            try:
                if not self.failure and not self._interrupted:
                    self._tidy()
            finally:
                self._lock.release()

    def _tidy(self) -> None:
        if self._interrupted:  # Ctrl-C or an error left the commands half recorded, or still running.
            check(vk.lib.vkQueueWaitIdle(self._queue))
            check(vk.lib.vkResetFences(self.handle, 1, self._fence))
            check(vk.lib.vkResetCommandBuffer(self._commands, 0))
            self._interrupted = False
        while self._released:
            self._resources.pop(self._released.popleft()).close()

    def _prepare_submissions(self, cleanup: ExitStack) -> None:
        self._queue = vk.vkGetDeviceQueue(self.handle, self.physical.queue_family, 0)
        self._commands = self.new_commands(cleanup)
        self._fence = vk.ffi.new("VkFence[]", [self.create("Fence", vk.VkFenceCreateInfo(), cleanup)])
        begin = vk.VkCommandBufferBeginInfo(flags=vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)
        self._begin = vk.ffi.new("VkCommandBufferBeginInfo*", begin)
        self._submission_settings = vk.VkSubmitInfo(pCommandBuffers=[self._commands])
        self._submission = vk.ffi.addressof(self._submission_settings)
        # Waiting on the fence orders the submissions, but does not make one's writes visible to the next.
        self.after_earlier_work = barrier_after_writes(
            vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT,
            vk.VK_ACCESS_SHADER_READ_BIT
            | vk.VK_ACCESS_SHADER_WRITE_BIT
            | vk.VK_ACCESS_TRANSFER_READ_BIT
            | vk.VK_ACCESS_TRANSFER_WRITE_BIT,
        )


def barrier_after_writes(stages: int, accesses: int) -> Callable[[Handle], None]:
    """A recorder of the barrier that shows what shaders and copies wrote to later `accesses` in `stages`."""
    writers = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
    writes = vk.VK_ACCESS_SHADER_WRITE_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
    barrier = vk.ffi.new("VkMemoryBarrier*", vk.VkMemoryBarrier(srcAccessMask=writes, dstAccessMask=accesses))
    null = vk.ffi.NULL
    return lambda commands: vk.lib.vkCmdPipelineBarrier(
        commands, writers, stages, 0, 1, barrier, 0, null, 0, null
    )


def _create_device(physical: PhysicalDevice) -> Handle:
    queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=physical.queue_family, pQueuePriorities=[1.0])
    features = vk.VkPhysicalDeviceFeatures(shaderFloat64=True, shaderInt64=physical.has_int64)
    model = vk.VkPhysicalDeviceVulkanMemoryModelFeatures(
        vulkanMemoryModel=True, vulkanMemoryModelDeviceScope=True
    )
    settings = vk.VkDeviceCreateInfo(
        pNext=model if physical.info.memory_model else None,
        pQueueCreateInfos=[queue],
        ppEnabledExtensionNames=list(physical.extensions),
        pEnabledFeatures=features,
    )
    return vk.vkCreateDevice(physical.handle, settings, None)
