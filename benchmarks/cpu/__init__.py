"""NUTS on a CPU, beside CmdStan, stanli, nutpie and NumPyro. Run it as `python -m benchmarks.cpu`."""
