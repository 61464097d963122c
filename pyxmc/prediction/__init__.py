"""Running a model forwards, from its prior or from a fit, and its pointwise log likelihood."""
