"""Searches with several jobs: they repeat, keep to their budget, pool what they find, and end together."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from harness import prepared
from searches import outcome, search, table

import udsr_dsl
from udsr_dsl.formulas import epochs
from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search import islands, migration
from udsr_dsl.formulas.search.loop import Search

pytestmark = pytest.mark.usefixtures("no_inquiry", "no_tidying")

SPEC = "library { + * sin }; constraints { length 1..12 }; pipeline { gp(population = 200, memory = 0.5) }"
RANGES = {"x": (-1, 1), "z": (1, 2)}
HARD = table("tanh(3*x) * z + 0.3", rows=32, noise=0.05, **RANGES)
ENDLESS = 10**12


@pytest.fixture
def started(monkeypatch):
    """The processes that are started. None may outlast the test, and no thread."""
    processes, start, threads = [], subprocess.Popen, set(threading.enumerate())
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1]
    )
    yield processes
    assert all(process.returncode is not None for process in processes)
    assert set(threading.enumerate()) <= threads


@pytest.fixture
def short_epochs(monkeypatch):
    monkeypatch.setattr(epochs, "SHORTEST_EPOCH", 4_000)
    monkeypatch.setattr(islands, "_LEAST_SHARE", 1_000)
    monkeypatch.setattr(islands, "_HEAD_START", 1_000)


def at_home(monkeypatch, meddle):
    """`meddle` sees what is screened in this process."""
    screen = Scorer.screen
    monkeypatch.setattr(Scorer, "screen", lambda scorer, population: meddle(screen(scorer, population)))


def test_one_process_takes_its_share_of_every_epoch_and_the_run_repeats(started, short_epochs, monkeypatch):
    counts = []
    at_home(monkeypatch, lambda screened: counts.append(len(screened.scores.losses)) or screened)
    first = search(SPEC, HARD, 32_001, jobs=2)
    assert (first.evaluations, first.stopped, len(started)) == (32_001, "evaluations", 1)
    assert 16_000 < sum(counts) < 19_000
    assert outcome(search(SPEC, HARD, 32_001, jobs=2).to_dict()) == outcome(first.to_dict())


def test_what_an_island_hears_does_not_depend_on_which_is_slower(monkeypatch):
    monkeypatch.setattr(migration, "_DELAY", 4_000)
    space, data = prepared(f"data {{ target y }}; {SPEC}", HARD)

    def fronts(slow, talk=True):
        def island(number):
            with closing(Search.of(space, data, np.random.default_rng(number))) as own:
                advance = own.advance
                own.advance = lambda *arguments: time.sleep(0.02 * (number == slow)) or advance(*arguments)
                migration.migrate(own, [ends[number]] * talk, Budget(evaluations=25_000))
                return own.archive.front

        ends = [migration.Neighbour(0, lambda message, to=to: ends[to].deliver(message)) for to in (1, 0)]
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(island, range(2)))

    assert fronts(slow=0) == fronts(slow=1) != fronts(slow=None, talk=False)


def test_no_process_is_started_for_a_small_budget_a_small_space_or_an_exact_opening(started, short_look):
    alone, together = (outcome(search(SPEC, HARD, 6_000, jobs=jobs).to_dict()) for jobs in (1, 4))
    assert alone == together
    assert (
        search("library { + * }; constraints { length 1..3 }", HARD, ENDLESS, jobs=4).stopped == "exhausted"
    )
    assert search("", table("3 * x * z", **RANGES), ENDLESS, jobs=4).stopped == "exact"
    assert not started


def test_an_exact_fit_on_another_island_ends_the_search_and_is_the_result(started, short_look, monkeypatch):
    """The home island's archive hears of nothing that it screens. The table is too large to send whole."""
    at_home(monkeypatch, lambda screened: time.sleep(0.02) or replace(screened, fresh=screened.fresh[:0]))
    columns = table("x * sin(z)", rows=12_000, **RANGES)
    columns["run"] = np.arange(12_000) % 3
    columns["y"] = columns["y"] + columns["run"]
    spec = """
        data { target y; group run }; param k per group; model y = k + ?f(x, z); require { y increasing in x }
        library { + * sin }; constraints { length 1..9 }; pipeline { gp(generations = 5) }
    """
    result = udsr_dsl.compile(spec).run(columns, time=1e6, seed=0, jobs=2)
    assert (result.stopped, len(started)) == ("exact", 1)
    values = [group["value"] for group in result.to_dict()["params"]["k"].values()]
    assert values == pytest.approx([0, 1, 2], abs=1e-8)


def test_a_killed_process_is_noted_and_its_share_is_spent_at_home(started, short_epochs, monkeypatch):
    at_home(monkeypatch, lambda screened: [process.kill() for process in started] * 0 or screened)
    result = search(SPEC, HARD, 10_000, jobs=2)
    assert (result.evaluations, len(started)) == (10_000, 1)
    assert sum("went on with fewer jobs" in note for note in result.notes) == 1


def fail():
    raise MemoryError


@pytest.mark.parametrize(
    ("mishap", "error"),
    [(fail, MemoryError), (lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt)],
)
def test_a_mishap_ends_every_process(started, monkeypatch, mishap, error):
    mishaps = [mishap]
    at_home(monkeypatch, lambda screened: (started and mishaps and mishaps.pop()()) or screened)
    with pytest.raises(error):
        search(SPEC, HARD, ENDLESS, jobs=3)
    assert len(started) == 2


ECHO = """
import queue
from udsr_dsl.formulas.search.processes import parent

def main():
    heard = queue.SimpleQueue()
    send = parent(heard.put)
    print("not a message", flush=True)
    while True:
        send(heard.get())
"""
UNGUARDED = """
import os, queue, signal, echo
from udsr_dsl.formulas.search.processes import Child

child, heard = Child(echo.main), queue.SimpleQueue()
child.listener = heard.put
signal.signal(signal.SIGINT, lambda *_: None)
for message in bytes(10**6), "after Ctrl-C":
    child.send(message)
    print(heard.get() == message, flush=True)
    os.killpg(0, signal.SIGINT)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(os.name != "posix", reason="it signals a process group")
def test_the_child_of_an_unguarded_script_outlasts_ctrl_c_but_not_its_parent(tmp_path):
    """The child shares the script's standard error, which is read to its end."""
    (tmp_path / "echo.py").write_text(ECHO)
    (tmp_path / "script.py").write_text(UNGUARDED)
    command = [sys.executable, tmp_path / "script.py"]
    ended = subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=100)
    assert (ended.stdout, ended.stderr) == ("True\nTrue\n", "not a message\n")
