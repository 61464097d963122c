"""NUTS on a GPU, beside NumPyro on the same one."""
