"""Searching compositions of Gaussian-process kernels."""
