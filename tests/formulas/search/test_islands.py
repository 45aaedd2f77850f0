"""Searches with several jobs: they repeat, keep to their budget, pool what they find, and end together."""

import itertools
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from searches import assert_formula, outcome, search, table

import udsr_dsl
from udsr_dsl.formulas.fitting.scorer import Scorer

pytestmark = pytest.mark.usefixtures("no_inquiry")

SPEC = "library { + * sin }; constraints { length 1..12 }; pipeline { gp(population = 2000, memory = 0.5) }"
RANGES = {"x": (-1, 1), "z": (1, 2)}
HARD = table("tanh(3*x) * z + 0.3", rows=32, noise=0.05, **RANGES)
ENDLESS = 10**12


def at_home():
    return threading.current_thread() is threading.main_thread()


def blind_at_home(screened):
    """The home island's archive hears of nothing that it screens."""
    return replace(screened, fresh=screened.fresh[:0]) if at_home() else screened


@contextmanager
def screening(meddle=lambda screened: screened):
    """Count the candidates that each thread screens. `meddle` sees each batch's scores on that thread."""
    counts, screen = Counter(), Scorer.screen

    def counted(scorer, population):
        if scorer.space.spec.pipeline.gp:  # not the free search that puts the priors to the test
            counts[threading.current_thread()] += population.size
        return meddle(screen(scorer, population))

    before = set(threading.enumerate())
    with mock.patch.object(Scorer, "screen", counted):
        yield counts
    assert set(threading.enumerate()) <= before


def test_a_run_spends_exactly_its_evaluations_and_repeats_whichever_island_is_slower():
    def run(slow_at_home):
        def dawdle(screened):
            time.sleep(0.002 * (at_home() == slow_at_home))
            return screened

        with screening(dawdle) as counts:
            result = search(SPEC, HARD, 170_001, jobs=2)
        assert (result.evaluations, result.stopped) == (170_001, "evaluations")
        assert (len(counts), counts.total()) == (2, 170_001)
        return outcome(result.to_dict())

    assert run(True) == run(False)


def test_a_small_budget_is_not_split():
    alone, together = (outcome(search(SPEC, HARD, 60_000, jobs=jobs).to_dict()) for jobs in (1, 4))
    assert alone == together


def test_a_small_space_is_listed_once():
    spec = "library { + * }; constraints { length 1..3 }"
    alone, together = (search(spec, HARD, ENDLESS, jobs=jobs) for jobs in (1, 4))
    assert (together.stopped, together.evaluations) == ("exhausted", alone.evaluations)


@pytest.mark.parametrize("limit", [{"evaluations": ENDLESS}, {"time": 1e6}])
def test_an_exact_fit_on_another_island_ends_the_search_and_is_the_result(limit):
    spec = udsr_dsl.compile(f"{SPEC}; data {{ target y }}")
    with screening(blind_at_home):
        result = spec.run(table("x * sin(z)", rows=32, **RANGES), seed=0, jobs=2, **limit)
    assert result.stopped == "exact"
    assert_formula(result.best.text, "x * sin(z)", x=(-5, 5), z=(-5, 5))


def test_another_island_fits_params_for_every_group_of_a_large_table():
    columns = table("x * sin(z)", rows=12_000, **RANGES)
    columns["run"] = np.arange(12_000) % 3
    columns["y"] = columns["y"] + columns["run"]
    spec = """
        data { target y; group run }; param k per group; model y = k + ?f(x, z); require { y increasing in x }
        library { + * sin }; constraints { length 1..9 }; pipeline { gp(generations = 5) }
    """
    with screening(blind_at_home):
        result = udsr_dsl.compile(spec).run(columns, evaluations=ENDLESS, seed=0, jobs=2)
    assert result.stopped == "exact"
    values = [group["value"] for group in result.to_dict()["params"]["k"].values()]
    assert values == pytest.approx([0, 1, 2], abs=1e-8)


def fail():
    raise MemoryError


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.mark.parametrize(("mishap", "error"), [(fail, MemoryError), (press_ctrl_c, KeyboardInterrupt)])
def test_a_mishap_on_another_island_ends_every_thread(mishap, error):
    batches = itertools.count()

    def meddle(screened):
        if not at_home() and next(batches) == 5:
            mishap()
        return screened

    with screening(meddle), pytest.raises(error):
        search(SPEC, HARD, ENDLESS, jobs=3)
