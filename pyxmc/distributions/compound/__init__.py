"""Distributions made from others: mixed, truncated, censored, inflated at zero, or from functions."""
