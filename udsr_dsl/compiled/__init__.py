"""What every numba kernel builds on: the decorators, vector arithmetic and random numbers."""
