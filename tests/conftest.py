import compileall
import gc
import os
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

# The tests run in two processes, whose idle threads would spin against each other.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# Small searches touch little of their large buffers, and a huge page is cleared whole.
os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
# As in the command: the libraries make a million lasting objects, which need not be scanned again and again.
gc.set_threshold(200_000)
# A process that a shell starts in the background ignores Ctrl-C, and so would all that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

WARMING = pytest.StashKey[list]()


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    if not session.config.getoption("numprocesses") or hasattr(session.config, "workerinput"):
        return
    # A score of processes import the package, and none of them may be allowed to keep its bytecode.
    compileall.compile_dir(session.config.rootpath / "udsr_dsl", quiet=2)
    script = Path(__file__).with_name("warming.py")
    halves = [subprocess.Popen([sys.executable, script, half]) for half in ("fitting", "sampling")]
    session.config.stash[WARMING] = halves


def pytest_collection_finish():
    gc.freeze()


def pytest_unconfigure():
    """Python, and pytest before it, would scan every object several times on the way out."""
    gc.freeze()


def pytest_xdist_node_collection_finished(node):
    """The tests are collected while the kernels compile, and handed out after that."""
    assert not any(half.wait() for half in node.config.stash.get(WARMING, ()))


@pytest.fixture
def no_inquiry(monkeypatch):
    """Skip the free search that asks whether the data reject a prior. It costs more than most tests do."""
    monkeypatch.setattr("udsr_dsl.formulas.rejection.Inquiry.examine", lambda *_: None)


@pytest.fixture
def no_tidying(monkeypatch):
    """Finish as a run whose time is up does, for a test that is about the search and not about its print."""
    monkeypatch.setattr("udsr_dsl.formulas.results.finishing.Finisher.in_time", lambda _: False)


@pytest.fixture
def short_look(monkeypatch):
    """Stop soon after an exact fit, without the long look for a simpler one. A series is doubted as long."""
    context = import_module("udsr_dsl.formulas.components.context")
    monkeypatch.setattr(context, "_LOOK_FOR_SIMPLER", context._LOOK_FOR_SIMPLER // 100)
    monkeypatch.setattr(context, "_LONGER_LOOK", context._LONGER_LOOK * 100)


@pytest.fixture
def plain_fonts(monkeypatch):
    """Draw PDFs without embedding TrueType fonts, which is a good part of the time of a report."""
    monkeypatch.setitem(import_module("udsr_dsl.runs.report.figures")._STYLE, "pdf.fonttype", 3)
