"""The command collects cycles rarely, so a search must make few. tests/benchmarks/memory.py has sizes."""

import gc
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
import torch
from harness import prepared
from searches import search, table

from udsr_dsl.formulas import epochs
from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.fitting import memo
from udsr_dsl.formulas.search.loop import Search

COLUMNS = table("tanh(3*a*b) * sin(exp(b)) + 1 / (2 + sin(5*a))", 40, a=(0.5, 2), b=(0.5, 2))


@pytest.mark.parametrize("pipeline", ["powers(share = 1)", "dsr; gp"])
def test_a_search_leaves_little_to_the_cycle_collector(pipeline):
    space, data = prepared(f"data {{ target y }}; pipeline {{ {pipeline} }}", COLUMNS)
    with closing(Search.of(space, data, np.random.default_rng(0))) as own:
        own.load_kernels()
        own.load_libraries()
        gc.collect(0)
        gc.disable()
        try:
            own.run(Budget(evaluations=4_000))
            gc.set_debug(gc.DEBUG_SAVEALL)
            gc.collect(0)
            lists = sum(sys.getsizeof(one) for one in gc.garbage if isinstance(one, list))
        finally:
            gc.set_debug(0)
            gc.garbage.clear()
            gc.enable()
    assert lists < 50_000


def test_no_epoch_and_no_finished_run_keeps_its_buffers(monkeypatch, no_inquiry, no_tidying):
    """A search that was part of a cycle once kept 64 MB, which a session of many added up to gigabytes."""
    monkeypatch.setattr(epochs, "SHORTEST_EPOCH", 500)
    monkeypatch.setattr(epochs, "LONGEST_EPOCH", 500)
    spec, largest = (
        "library { + * sin }; pipeline { gp(population = 50) }",
        memo.ENTRIES * memo.ENTRY.itemsize,
    )
    search(spec, COLUMNS, 100)
    gc.disable()
    tracemalloc.start()
    try:
        assert search(spec, COLUMNS, 2_500).evaluations == 2_500
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < largest / 10
    assert largest < peak < 4 * largest


def test_the_controller_learns_without_onednn_which_caches_every_shape(monkeypatch, no_inquiry, no_tidying):
    seen, lstm = set(), torch.lstm
    monkeypatch.setattr(torch, "lstm", lambda *given: seen.add(torch.backends.mkldnn.enabled) or lstm(*given))
    search("library { + * sin }; pipeline { dsr(batch = 50) }", COLUMNS, 200)
    assert seen == {False}
    assert torch.backends.mkldnn.enabled
