"""The samplers' kernels, their warm-up and their runs on a backend; and the approximations and SMC."""
