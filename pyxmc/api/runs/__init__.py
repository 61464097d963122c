"""What `sample`, `stream` and `sample_many` share: starts, interrupts, checkpoints and executors."""
