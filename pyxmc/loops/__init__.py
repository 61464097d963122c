"""The loop IR, and the lowering of graphs and kernels into it."""
