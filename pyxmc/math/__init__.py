"""Array functions for models and traced functions, with the names of NumPy and SciPy."""
