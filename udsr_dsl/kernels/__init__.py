"""Search over Gaussian-process kernels."""
