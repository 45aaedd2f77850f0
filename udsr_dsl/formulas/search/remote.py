"""Islands on a cluster. In each epoch they all start from the best of all, and search apart.

An island's epoch is one task that depends on nothing but its arguments, so a lost one can be run again.
"""

from __future__ import annotations

import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from udsr_dsl.family.request import Workers
from udsr_dsl.formulas.components.budget import DECISIVE, Budget, Reason
from udsr_dsl.formulas.components.context import Seed
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.search.assignment import Assignment
from udsr_dsl.formulas.search.islands import Islands

_STREAM = 3  # keeps the islands' random numbers apart from the others of the same seed
_POLL, _RECOUNT = 0.02, 0.5  # seconds between looks at the tasks, and at the workers
_GRACE, _LAST_GRACE = 3.0, 0.6  # seconds for stopped islands to report: after an epoch, and after the last


@dataclass(frozen=True)
class _Task:
    state: SearchState
    seeds: Sequence[Seed]
    stream: tuple[int, int]
    evaluations: int
    seconds: float
    stop: str  # the name of a Dask event


def _warm_up(assignment: Assignment) -> None:
    """Import and compile all that a search needs, which is not search time."""
    with closing(Islands(assignment.scorer(), np.random.default_rng(0), 1)) as islands:
        islands.load_libraries()


def _search(assignment: Assignment, task: _Task) -> tuple[Reason, SearchState]:
    ends = time.perf_counter() + task.seconds
    rng = np.random.default_rng([assignment.seed, _STREAM, *task.stream])
    with (
        _listening(task.stop) as stop,
        closing(Islands(assignment.scorer(), rng, 1, task.state)) as islands,
    ):
        islands.start_from(task.seeds)
        budget = Budget(ends, task.evaluations, (stop,))
        return islands.open(budget) or islands.run(budget), islands.state()


@contextmanager
def _listening(name: str) -> Iterator[threading.Event]:
    """A Dask event as a local one, which a search can look at many times a second."""
    import distributed

    event = distributed.Event(name, distributed.get_client())
    stop, done = threading.Event(), threading.Event()

    def listen() -> None:
        with suppress(OSError, RuntimeError):  # without a scheduler nobody waits for the result
            while not done.is_set() and not event.wait(timeout=1):
                pass
        stop.set()

    threading.Thread(target=listen, name="udsr-stop", daemon=True).start()
    try:
        yield stop
    finally:
        done.set()


class RemoteIslands:
    """One island for each thread of each worker. Under a count alone, their number never falls."""

    def __init__(self, cluster: Workers, problem: Problem, seed: int, counted: bool, islands: int) -> None:
        """`islands` is the number that a resumed run had, or else 0."""
        self._cluster, self._counted = cluster, counted
        self._seed = seed
        self.assign(problem)
        cluster.prepare(_warm_up, self._assignment)
        self._ready = self._first = cluster.ready()
        self.islands = (counted and islands) or self._first or 1

    def assign(self, problem: Problem) -> None:
        self._assignment = Assignment.of(problem, self._seed)

    @property
    def lost(self) -> bool:
        return self._cluster.lost

    def recount(self) -> int:
        if not self._counted:
            self.islands = self._ready or 1
        elif self._ready > self._first:
            self.islands = max(self.islands, self._ready)
        return self.islands

    def run_epoch(
        self, state: SearchState, epoch: int, seeds: Sequence[Seed], budget: Budget, watch: Callable[[], None]
    ) -> tuple[Reason, list[SearchState]]:
        """Share the budget's evaluations out, and gather what each island found. It may end `lost`."""
        with self._cluster.watching():
            return self._run_epoch(state, epoch, seeds, budget, watch)
        return "time", []

    def _run_epoch(
        self, state: SearchState, epoch: int, seeds: Sequence[Seed], budget: Budget, watch: Callable[[], None]
    ) -> tuple[Reason, list[SearchState]]:
        import distributed

        name = f"udsr-{uuid.uuid4().hex}"
        stop = distributed.Event(name, self._cluster.client)
        shares = [len(range(i, int(budget.evaluations), self.islands)) for i in range(self.islands)]
        seconds = budget.ends - time.perf_counter()
        tasks = [
            _Task(state, seeds, (epoch, i), share, seconds, name) for i, share in enumerate(shares) if share
        ]
        futures = [self._cluster.submit(_search, self._assignment, task) for task in tasks]

        def is_over() -> bool:
            """Under a time limit, a worker that joins need not wait for a long epoch."""
            done = [future.done() for future in futures]
            return all(done) if self._counted else any(done) or self._ready > self.islands

        try:
            self._wait(lambda: is_over() or budget.out_of_time, watch)
        finally:
            if self._cluster.client.status == "running":
                stop.set()
        began = time.perf_counter()
        patience = min(_GRACE, _LAST_GRACE + max(0.0, budget.deadline - began))

        def gathered() -> bool:
            """A late island is left behind, unless there would be nothing to show."""
            done = [future.done() for future in futures]
            return all(done) or (time.perf_counter() >= began + patience and bool(state.front or any(done)))

        self._wait(gathered, watch)
        reports = [future.result() for future in futures if future.done()]
        self._cluster.client.cancel(futures)
        reasons = [reason for reason, _ in reports if reason in DECISIVE]
        spent: Reason = "time" if budget.out_of_time else "evaluations"
        return min(reasons, key=DECISIVE.index, default=spent), [found for _, found in reports]

    def _wait(self, over: Callable[[], Any], watch: Callable[[], None]) -> None:
        counted_at = -math.inf
        while not over():
            time.sleep(_POLL)
            if time.perf_counter() > counted_at + _RECOUNT:
                counted_at = time.perf_counter()
                self._ready = self._cluster.ready()
                watch()
