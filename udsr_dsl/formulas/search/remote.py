"""Islands on a cluster. In each leg they all start from the best of all, and search apart.

A leg of an island is one task that depends on nothing but its arguments, so a lost one can be run again.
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

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Expr
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import TRIAL_ROWS, Problem
from udsr_dsl.formulas.fitting.sample_matrix import Likelihood
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search.budget import Budget
from udsr_dsl.formulas.search.islands import Islands
from udsr_dsl.formulas.search.loop import Reason
from udsr_dsl.formulas.search.state import Standing
from udsr_dsl.formulas.space.space import compile_space
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.runs.cluster import Cluster

_STREAM = 3
_POLL, _RECOUNT = 0.02, 0.5  # seconds
_GRACE, _LAST_GRACE = 3.0, 0.6  # seconds for recalled islands to report: after a leg, and after the last one
_DECISIVE = ("exact", "exhausted", "noise")


@dataclass(frozen=True)
class _Assignment:
    """The problem on its trial rows. `whole` spans the rows on which required properties must hold."""

    spec: BoundSpec
    trial: Dataset
    whole: Dataset
    likelihood: Likelihood
    seed: int

    def scorer(self) -> Scorer:
        """Every island draws the same rows, so that their losses compare."""
        rng = np.random.default_rng(self.seed)
        return Scorer(
            compile_space(self.spec), Problem(self.spec, self.trial, rng, self.whole, self.likelihood), rng
        )


@dataclass(frozen=True)
class _Leg:
    standing: Standing
    guesses: Sequence[tuple[Expr, Formula]]
    stream: tuple[int, int]
    evaluations: int
    seconds: float
    recall: str  # the name of a Dask event


def _warm_up(assignment: _Assignment) -> None:
    """Import and compile all that a search needs, which is not search time."""
    with closing(Islands(assignment.scorer(), np.random.default_rng(0), 1)) as islands:
        islands.load_controller()


def _search(assignment: _Assignment, leg: _Leg) -> tuple[Reason, Standing]:
    ends = time.perf_counter() + leg.seconds
    rng = np.random.default_rng([assignment.seed, _STREAM, *leg.stream])
    with (
        _listening(leg.recall) as recall,
        closing(Islands(assignment.scorer(), rng, 1, leg.standing)) as islands,
    ):
        for guess in leg.guesses:
            islands.start_from(*guess)
        budget = Budget(ends, leg.evaluations, (recall,))
        return islands.open(budget) or islands.run(budget), islands.standing()


@contextmanager
def _listening(name: str) -> Iterator[threading.Event]:
    """A Dask event as a local one, which a search can look at many times a second."""
    import distributed

    event, recall, done = (
        distributed.Event(name, distributed.get_client()),
        threading.Event(),
        threading.Event(),
    )

    def listen() -> None:
        with suppress(OSError, RuntimeError):  # without a scheduler nobody waits for the leg
            while not done.is_set() and not event.wait(timeout=1):
                pass
        recall.set()

    threading.Thread(target=listen, name="udsr-recall", daemon=True).start()
    try:
        yield recall
    finally:
        done.set()


class RemoteIslands:
    """One island for each thread of each worker. Under a count alone, their number never changes."""

    def __init__(self, cluster: Cluster, problem: Problem, seed: int, counted: bool, islands: int) -> None:
        """`islands` is the number that a resumed run had, or else 0."""
        self._cluster, self._counted = cluster, counted
        whole = problem.whole.subset(TRIAL_ROWS, np.random.default_rng(0))
        assignment = _Assignment(problem.spec, problem.trial.data, whole, problem.likelihood, seed)
        threads = cluster.await_workers()
        self.islands = (counted and islands) or sum(threads.values())
        warming = [cluster.submit(_warm_up, assignment, near=worker) for worker in threads]
        while not all(future.done() for future in warming):
            time.sleep(0.1)
            cluster.threads()
        for future in warming:
            future.result()
        self._assignment = assignment

    def recount(self) -> int:
        if not self._counted:
            self.islands = sum(self._cluster.threads().values()) or 1
        return self.islands

    def run_leg(
        self,
        standing: Standing,
        number: int,
        guesses: Sequence[tuple[Expr, Formula]],
        budget: Budget,
        watch: Callable[[], None],
    ) -> tuple[Reason, list[Standing]]:
        """Share the budget's evaluations out, and gather what each island found."""
        import distributed

        name = f"udsr-{uuid.uuid4().hex}"
        recall = distributed.Event(name, self._cluster.client)
        shares = [len(range(i, int(budget.evaluations), self.islands)) for i in range(self.islands)]
        seconds = budget.ends - time.perf_counter()
        legs = [
            _Leg(standing, guesses, (number, i), share, seconds, name)
            for i, share in enumerate(shares)
            if share
        ]
        futures = [self._cluster.submit(_search, self._assignment, leg) for leg in legs]
        try:
            ended = any if not self._counted else all
            self._wait(
                lambda: ended(f.done() for f in futures) or time.perf_counter() >= budget.deadline, watch
            )
        finally:
            if self._cluster.client.status == "running":
                recall.set()
        began = time.perf_counter()
        patience = min(_GRACE, _LAST_GRACE + max(0.0, budget.deadline - began))

        def gathered() -> bool:
            """A late island is left behind, unless there would be nothing to show."""
            done = [future.done() for future in futures]
            return all(done) or (
                time.perf_counter() >= began + patience and bool(standing.front or any(done))
            )

        self._wait(gathered, watch)
        reports = [future.result() for future in futures if future.done()]
        self._cluster.client.cancel(futures)
        reasons = [reason for reason, _ in reports if reason in _DECISIVE]
        spent: Reason = "time" if time.perf_counter() >= budget.deadline else "evaluations"
        return min(reasons, key=_DECISIVE.index, default=spent), [found for _, found in reports]

    def _wait(self, over: Callable[[], Any], watch: Callable[[], None]) -> None:
        counted_at = -math.inf
        while not over():
            time.sleep(_POLL)
            if time.perf_counter() > counted_at + _RECOUNT:
                counted_at = time.perf_counter()
                self._cluster.threads()
                watch()
