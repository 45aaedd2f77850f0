"""Ctrl-C saves the front, and many rows cost little. tests/benchmarks/rows.py has the times."""

import json
import multiprocessing
import signal
import threading
from pathlib import Path

import pytest
from harness import udsr
from searches import assert_formula, outcome, search, table, write_csv

import udsr_dsl
from udsr_dsl.formulas import epochs
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.results.finishing import Finisher

pytestmark = pytest.mark.usefixtures("no_inquiry")

SPEC = (
    "data { target y }; library { + * sin }; constraints { length 1..12 }; pipeline { gp(population = 200) }"
)
RUN = ("run", "spec.sr", "data.csv", "--seed", 0, "--jobs", 2, "--json")
RANGES = {"x": (1, 2), "z": (0, 3)}


@pytest.fixture
def press(tmp_path, monkeypatch):
    """Send a signal once, after so many evaluations."""
    monkeypatch.chdir(tmp_path)
    Path("spec.sr").write_text(SPEC)
    write_csv("data.csv", table("exp(x) * z", rows=32, noise=0.05, **RANGES))
    screen, threads = Scorer.screen, set(threading.enumerate())

    def arm(number, after):
        def counted(scorer, population):
            nonlocal after
            if after >= 0 > (after := after - population.size):
                signal.raise_signal(number)
            return screen(scorer, population)

        monkeypatch.setattr(Scorer, "screen", counted)

    yield arm
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert set(threading.enumerate()) <= threads and not multiprocessing.active_children()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_prints_and_saves_its_front(press, number):
    press(number, after=5_000)
    ended = udsr(*RUN, "--time", 1_000, "--out", "out")
    printed = json.loads(ended.stdout)
    assert (ended.exit_code, printed["stopped"]) == (130, "interrupted")
    assert len(printed["front"]) > 1 and "udsr resume out" in ended.stderr
    assert udsr_dsl.load_result("out").to_dict() == printed


def test_an_interrupted_count_is_resumed_to_the_unbroken_result(press, monkeypatch):
    monkeypatch.setattr(epochs, "SHORTEST_EPOCH", 1_000)
    unbroken = json.loads(udsr(*RUN, "--evaluations", 8_000).stdout)
    press(signal.SIGINT, after=5_000)
    assert udsr(*RUN, "--evaluations", 8_000, "--out", "out").exit_code == 130
    furthest = udsr_dsl.load_result("out").to_dict()
    press(signal.SIGINT, after=100)
    assert udsr("resume", "out").exit_code == 130
    assert udsr_dsl.load_result("out").to_dict() == furthest
    assert outcome(json.loads(udsr("resume", "out", "--json").stdout)) == outcome(unbroken)


def test_in_python_the_interrupt_is_raised_once_the_front_is_saved(press):
    press(signal.SIGINT, after=5_000)
    with pytest.raises(KeyboardInterrupt):
        udsr_dsl.load("spec.sr").run("data.csv", time=1_000, seed=0, out="out")
    assert udsr_dsl.load_result("out").stopped == "interrupted"


def test_a_million_rows_are_fitted_in_full_only_for_the_finalists_and_once_when_time_is_up(monkeypatch):
    refit, full = Refitter.refit, []

    def counted(refitter, formula, *arguments, **options):
        full.extend([formula] * (refitter.data.rows == 1_000_000))
        return refit(refitter, formula, *arguments, **options)

    monkeypatch.setattr(Refitter, "refit", counted)
    monkeypatch.setattr(Finisher, "in_time", lambda finisher: False)
    columns = table("x * z + x", rows=1_000_000, **RANGES)
    result = search("library { + * }; constraints { length 1..5 }", columns, 1_000)
    assert_formula(result.best.text, "x * z + x", **RANGES)
    assert 1 <= len(full) <= 2
