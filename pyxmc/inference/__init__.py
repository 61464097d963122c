"""NUTS: its kernel, its warm-up, and the driver that runs both on a backend."""
