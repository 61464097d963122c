"""The NumPy, native and Vulkan backends, and the compile cache."""
