"""Compiled primitives, and the least-squares solver."""
