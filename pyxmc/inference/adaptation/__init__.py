"""Warm-up on the host: between stretches of draws it solves for the metric, once for all backends."""
