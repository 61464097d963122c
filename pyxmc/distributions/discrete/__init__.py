"""Discrete distributions of one variable."""
