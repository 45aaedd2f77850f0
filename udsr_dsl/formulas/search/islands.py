"""A search on several cores: islands that search side by side, each in a process, and share their finalists.

The home island has the opening to itself, in the caller's process and with every job screening for it.
Many searches end there, and those never pay for a second island. It alone decides when the search is over.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from udsr_dsl.formulas.components.budget import Budget, Reason
from udsr_dsl.formulas.components.context import Seed
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search.assignment import Assignment
from udsr_dsl.formulas.search.crew import Crew, Task
from udsr_dsl.formulas.search.loop import Search
from udsr_dsl.formulas.search.migration import Neighbour, migrate
from udsr_dsl.formulas.search.registry import kinds_asked_for

MOST_ISLANDS = 8  # each takes a quarter of a gigabyte, and the home island takes in what they all find
_LEAST_SHARE, _LEAST_SECONDS = 50_000, 1.5  # evaluations and time left that make an island worth starting
_HEAD_START = 30_000  # evaluations of the home island, while the processes of the others start
_OPENING = 20_000  # evaluations; a run of no more is all opening, and an epoch that begins later has none
_LONGEST_OPENING = 60_000  # evaluations, after which the other jobs get islands even if it is not over
_GRACE = 0.25  # seconds for stopped islands to report
_LOST = "A process of the search ended early or could not start, and the search went on with fewer jobs."


class Islands:
    """The archive of `home`, which fits with `scorer`, ends up with the best of all. Others need a `crew`."""

    def __init__(
        self,
        scorer: Scorer,
        rng: np.random.Generator,
        jobs: int,
        before: SearchState | None = None,
        crew: Crew | None = None,
    ) -> None:
        self._pipeline, self._rng, self._jobs = scorer.space.spec.pipeline, rng, jobs
        self._before = before or SearchState()
        self.home = Search(scorer, rng, before)
        self.home.load_kernels()
        self._crew, self._neighbours = crew, list[Neighbour]()
        self._remote: list[SearchState] = []
        self._seeds: Sequence[Seed] = ()

    @property
    def evaluations(self) -> int:
        """Since `before`."""
        remote = sum(state.evaluations - self._before.evaluations for state in self._remote)
        return remote + self.home.evaluations + sum(neighbour.evaluations for neighbour in self._neighbours)

    def state(self) -> SearchState:
        """Of remote islands, the one with the shortest description passes on all but its finalists.

        A flag that any island has raised stays raised.
        """
        own = self.home.state()
        flags = {name: x for state in (own, *self._remote) for name, x in state.counters.items() if x is True}
        best = min(self._remote, key=lambda state: state.bits, default=own)
        is_news = self._crew and self._crew.lost and _LOST not in best.notes
        return replace(
            best.with_counters(**flags),
            notes=(*best.notes, *[_LOST] * bool(is_news)),
            front=own.front,
            contenders=own.contenders,
            misshapen=own.misshapen,
            evaluations=self._before.evaluations + self.evaluations,
        )

    def absorb(self, states: Sequence[SearchState]) -> None:
        """Take in what remote islands, which also started from `before`, have found."""
        self._remote += states
        archive = self.home.archive
        archive.adopt(finalist for state in states for finalist in (*state.front, *state.contenders[:1]))
        archive.misshapen = min([archive.misshapen, *(state.misshapen for state in states)])

    def start_from(self, seeds: Sequence[Seed]) -> None:
        self._seeds = seeds
        self.home.start_from(seeds)

    def open(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason | None:
        """Search for as long as that needs no slow library or process, and say why if that was all."""
        is_brief = self._before.evaluations + budget.evaluations <= _OPENING
        if is_brief and self.home.opening and not {"aif", "pretrained"} & {*kinds_asked_for(self._pipeline)}:
            self.home.keep_opening = True  # loading torch would take longer than all the rest
        is_past = self._before.evaluations >= _OPENING and self._count(budget) > 1
        while not is_past and self.home.opening and self.home.evaluations < _LONGEST_OPENING:
            if reason := self.home.advance(budget, watch):
                return reason
        if self._crew:
            self._crew.hire(self._count(budget) - 1)
        return None

    def _count(self, budget: Budget) -> int:
        """The islands that are worth having. A process that has started already costs no time."""
        home, crew = self.home, self._crew
        if not crew or home.listed or home.archive.exact:
            return 1
        if not any(component.on_every_island for component in home.components):
            return 1
        most = crew.size + 1 if budget.ends - time.perf_counter() < _LEAST_SECONDS else MOST_ISLANDS
        return max(1, int(min(self._jobs, most, (budget.evaluations - self.evaluations) / _LEAST_SHARE)))

    def load_libraries(self) -> None:
        with self._plain_torch():
            self.home.load_libraries()

    def run(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason:
        """Search until there is a reason to stop. `watch` is called on this thread only."""
        with self._plain_torch():
            count = min(self._count(budget), self._crew.size + 1 if self._crew else 1)
            return self._run_together(count, budget, watch) if count > 1 else self.home.run(budget, watch)

    def _run_together(self, count: int, budget: Budget, watch: Callable[[], None] | None) -> Reason:
        assert self._crew
        home, theirs, ours = self.home, Budget(budget.ends), budget
        if budget.evaluations < math.inf:
            left = budget.evaluations - self.evaluations - _HEAD_START * (self._before.evaluations < _OPENING)
            theirs = replace(theirs, evaluations=left // count)
            ours = replace(ours, evaluations=budget.evaluations - (count - 1) * theirs.evaluations)
        assignment = Assignment.of(home.scorer.problem, subsets=home.scorer.subsets)
        state = replace(home.state(), arrays={}, decomposition=None)
        home.scorer.threads, *threads = (len(range(i, self._jobs, count)) for i in range(count))
        self._neighbours = self._crew.assign(
            [
                Task(assignment, state, self._seeds, rng, jobs, theirs)
                for rng, jobs in zip(self._rng.spawn(count - 1), threads, strict=True)
            ]
        )
        try:
            if (reason := migrate(home, self._neighbours, ours, watch)) == "evaluations":
                for neighbour in self._neighbours:
                    neighbour.wait(math.inf, budget)
                reason = "evaluations" if all(one.ended for one in self._neighbours) else "time"
        finally:
            self._crew.stop()
        # Under a count, the others are at no fixed point when the home island finds that it is done.
        if reason in ("time", "evaluations") or (reason == "noise" and budget.ends < math.inf):
            self._gather()
        return "exact" if home.archive.exact else reason

    def _gather(self) -> None:
        """An island that has not begun yet is not waited for."""
        grace = Budget(time.perf_counter() + _GRACE)
        for neighbour in self._neighbours:
            neighbour.wait(math.inf if neighbour.reached else 0, grace)
            neighbour.hear(self.home.archive)

    @contextmanager
    def _plain_torch(self) -> Iterator[None]:
        """The network is too small to gain from threads, and their number would change its sums.

        oneDNN would keep code and buffers for each shape of batch that it meets, a megabyte a second.
        """
        if not self._pipeline.needs_torch:
            yield
            return
        import torch

        backend: Any = torch.backends.mkldnn
        threads, enabled, backend.enabled = torch.get_num_threads(), backend.enabled, False
        torch.set_num_threads(1)
        try:
            yield
        finally:
            backend.enabled = enabled
            torch.set_num_threads(threads)

    def close(self) -> None:
        self.home.close()
