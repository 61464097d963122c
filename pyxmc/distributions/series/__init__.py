"""Distributions of sequences."""
