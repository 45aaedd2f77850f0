"""A search on several cores: islands that search side by side, in threads, and share their finalists.

The home island has the first turn to itself, on the caller's thread and with every job screening for it.
Many searches end there, and those never pay for a second island.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from udsr_dsl.formulas.components.budget import DECISIVE, Budget, Reason
from udsr_dsl.formulas.components.context import Seed
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search.loop import Search
from udsr_dsl.formulas.search.migration import Migration
from udsr_dsl.formulas.search.registry import kinds_in

MOST_ISLANDS = 4  # each holds the GIL for about a fifth of its time, so more would only queue for it
_LEAST_SHARE = 50_000  # evaluations that make an island worth having
_LONGEST_OPENING = 60_000  # evaluations, after which the other jobs get islands even if it is not over


class Islands:
    """The archive of `home`, which fits with `scorer`, ends up with the best of all."""

    def __init__(
        self, scorer: Scorer, rng: np.random.Generator, jobs: int, before: SearchState | None = None
    ) -> None:
        self._pipeline, self._rng, self._jobs = scorer.space.spec.pipeline, rng, jobs
        self._before = before or SearchState()
        self.home = Search(scorer, rng, before)
        self.home.load_kernels()
        self._searches = [self.home]
        self._remote: list[SearchState] = []
        self._seeds: Sequence[Seed] = ()

    @property
    def evaluations(self) -> int:
        """Since `before`."""
        remote = sum(state.evaluations - self._before.evaluations for state in self._remote)
        return remote + sum(search.evaluations for search in self._searches)

    def state(self) -> SearchState:
        """Of remote islands, the one with the shortest description passes on all but its finalists.

        A flag that any island has raised stays raised.
        """
        own = self.home.state()
        flags = {name: x for state in (own, *self._remote) for name, x in state.counters.items() if x is True}
        return replace(
            min(self._remote, key=lambda state: state.bits, default=own).with_counters(**flags),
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
        """Search for as long as that needs no slow library, and say why if that was all."""
        while self.home.opening and self.home.evaluations < _LONGEST_OPENING:
            if reason := self.home.advance(budget, watch):
                return reason
        return None

    def load_libraries(self) -> None:
        with self._one_torch_thread():
            self.home.load_libraries()

    def run(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason:
        """Search until there is a reason to stop. `watch` is called on this thread only."""
        with self._one_torch_thread():
            if reason := self.home.advance(budget, watch):
                return reason
            gains = {kind.gains_from_islands for kind in kinds_in(self._pipeline).values()}
            count = int(min(self._jobs, MOST_ISLANDS, (budget.evaluations - self.evaluations) / _LEAST_SHARE))
            if count <= 1 or self.home.listed or (False in gains and True not in gains):
                return self.home.run(budget, watch)
            self._split(count)
            return self._run_together(budget, watch)

    def _split(self, count: int) -> None:
        self.home.scorer.threads, *threads = (len(range(i, self._jobs, count)) for i in range(count))
        for jobs, rng in zip(threads, self._rng.spawn(count - 1), strict=True):
            before = SearchState(arrays=self._before.arrays)
            self._searches.append(search := Search(self.home.scorer.fork(jobs), rng, before, first=False))
            search.load_libraries()
            search.start_from(self._seeds)

    def _run_together(self, budget: Budget, watch: Callable[[], None] | None) -> Reason:
        count, migration = len(self._searches), Migration(self._searches, counted=budget.ends == math.inf)
        ours = theirs = replace(budget, interrupts=(*budget.interrupts, migration.stop))
        if budget.evaluations < math.inf:
            theirs = replace(theirs, evaluations=(budget.evaluations - self.evaluations) // count)
            ours = replace(ours, evaluations=budget.evaluations - (count - 1) * theirs.evaluations)

        def run_other(number: int) -> Reason:
            try:
                with self._one_torch_thread():
                    return migration.run(number, theirs)
            except BaseException:
                migration.abandon()
                raise

        with ThreadPoolExecutor(count - 1, "udsr-island") as pool:
            try:
                others = pool.map(run_other, range(1, count))
                reasons = [migration.run(0, ours, watch), *others]
            finally:
                migration.abandon()
        archive, *archives = (search.archive for search in self._searches)
        archive.adopt(finalist for other in archives for finalist in other.front)
        archive.misshapen = min(archive.misshapen, *(other.misshapen for other in archives))
        if archive.exact:
            return "exact"
        return min(reasons, key=lambda reason: (reason not in DECISIVE, reason == "evaluations"))

    @contextmanager
    def _one_torch_thread(self) -> Iterator[None]:
        """The network is too small to gain from threads, and their number would change its sums."""
        if not self._pipeline.needs_torch:
            yield
            return
        import torch

        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def close(self) -> None:
        for search in self._searches:
            search.close()
