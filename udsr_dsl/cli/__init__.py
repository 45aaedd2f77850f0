"""The `udsr` command."""

import gc

# Importing torch, numba and SymPy makes a million lasting objects. Scanning them for garbage again and again
# would take most of a second.
gc.set_threshold(500_000)
