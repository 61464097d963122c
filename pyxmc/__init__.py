"""Bayesian models, sampled with NUTS in f64 as native code or on any Vulkan GPU."""
