import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest

# The tests run in two processes, whose idle threads would spin against each other.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# Small searches touch little of their large buffers, and a huge page is cleared whole.
os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
# As in the command: the libraries make a million lasting objects, which need not be scanned again and again.
gc.set_threshold(200_000)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    if not session.config.getoption("numprocesses") or hasattr(session.config, "workerinput"):
        return
    script = Path(__file__).with_name("warming.py")
    halves = [subprocess.Popen([sys.executable, script, half]) for half in ("fitting", "sampling")]
    assert [half.wait() for half in halves] == [0, 0]


@pytest.fixture
def no_inquiry(monkeypatch):
    """Skip the free search that asks whether the data reject a prior. It costs more than most tests do."""
    monkeypatch.setattr("udsr_dsl.formulas.rejection.Inquiry.examine", lambda *_: None)
