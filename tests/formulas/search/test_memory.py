"""The command collects cycles rarely, so a search must make few. tests/benchmarks/memory.py has sizes."""

import gc
import sys
from contextlib import closing

import numpy as np
import pytest
from harness import prepared
from searches import table

from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.search.loop import Search

COLUMNS = table("tanh(3*a*b) * sin(exp(b)) + 1 / (2 + sin(5*a))", 40, a=(0.5, 2), b=(0.5, 2))


@pytest.mark.parametrize("pipeline", ["powers(share = 1)", "dsr; gp"])
def test_a_search_leaves_little_to_the_cycle_collector(pipeline):
    space, data = prepared(f"data {{ target y }}; pipeline {{ {pipeline} }}", COLUMNS)
    with closing(Search.of(space, data, np.random.default_rng(0))) as search:
        search.load_kernels()
        search.load_libraries()
        gc.collect(0)
        gc.disable()
        try:
            search.run(Budget(evaluations=4_000))
            gc.set_debug(gc.DEBUG_SAVEALL)
            gc.collect(0)
            lists = sum(sys.getsizeof(one) for one in gc.garbage if isinstance(one, list))
        finally:
            gc.set_debug(0)
            gc.garbage.clear()
            gc.enable()
    assert lists < 50_000
