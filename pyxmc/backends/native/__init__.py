"""The native backend: loop IR to machine code, through LLVM."""
