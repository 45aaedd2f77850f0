import gc
import os

# The tests run in two processes, whose idle threads would spin against each other.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# Small searches touch little of their large buffers, and a huge page is cleared whole.
os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
# As in the command: the libraries make a million lasting objects, which need not be scanned again and again.
gc.set_threshold(200_000)
