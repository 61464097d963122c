"""Continuous distributions of one variable."""
