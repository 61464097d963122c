"""Modes of a posterior, and normal approximations to it in the unconstrained coordinates."""
