"""The staged layout: long loops are dispatches over the whole GPU, and the rest runs in a workgroup for each chain."""
