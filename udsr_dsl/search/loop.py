"""The uDSR loop: sample a batch, evolve it, train the controller on the best of both."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from udsr_dsl.expression.population import Population
from udsr_dsl.expression.tree import Number
from udsr_dsl.fitting.formula import Formula, Refitter
from udsr_dsl.fitting.scorer import Scorer
from udsr_dsl.language.settings import DsrSettings
from udsr_dsl.search.archive import Archive, Finalist
from udsr_dsl.search.controller import Controller
from udsr_dsl.search.evolution import Evolution
from udsr_dsl.search.scored import Scored

_CHUNK = 1_000  # candidates between looks at the clock
_PROMOTION_INTERVAL = 4_000
_LOOK_FOR_SIMPLER = 20_000  # evaluations after the last exact fit that was simpler

Reason = Literal["exact", "time", "evaluations"]


@dataclass(frozen=True)
class Budget:
    """`deadline` is on the clock of `time.perf_counter`."""

    deadline: float = math.inf
    evaluations: float = math.inf


class _Finished(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Search:
    def __init__(self, scorer: Scorer, refitter: Refitter, rng: np.random.Generator) -> None:
        self._scorer, self._refitter, self._space, self._rng = scorer, refitter, scorer.space, rng
        pipeline = self._space.spec.pipeline
        self._batch = (pipeline.dsr or DsrSettings()).batch
        self._controller = Controller(self._space, pipeline.dsr, rng) if pipeline.dsr else None
        self._evolution = Evolution(self._space, pipeline.gp, self._score, rng) if pipeline.gp else None
        self._memory = pipeline.gp.memory if pipeline.gp else 0
        self.archive = Archive(scorer, refitter)
        self.evaluations = self._promoted_at = self._exact_at = 0
        self._exact: Finalist | None = None

    def load_kernels(self) -> None:
        """Call each kernel once, so that compiling it, or reading it from the cache, is not search time."""
        population = self._space.sample(1, np.random.default_rng(0))
        self._scorer.screen(population.take(slice(0)))
        self._scorer.fit(population.expression(0))
        self._refitter.refit(Formula(Number(1), {}))
        if self._controller:
            self._controller.likelihood(population)
        if self._evolution:
            self._evolution.vary(population.take(slice(0)))

    def run(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason:
        """Search until the budget is spent or a fit is exact. `watch` is called as the front changes."""
        self._budget, self._watch = budget, watch
        try:
            with _one_torch_thread():
                while True:
                    self._iterate()
        except _Finished as finished:
            self.archive.promote()
            return "exact" if self.archive.exact else finished.reason

    def _iterate(self) -> None:
        if self._controller:
            pool = self._score(self._controller.sample(self._batch))
        else:
            pool = self._score(self._space.sample(self._batch, self._rng))
        if not pool.size:
            return
        if self._evolution:
            pool = Scored.join(pool, self._evolution.evolve(pool, self._veterans()))
        if self._controller:
            self._controller.learn(pool)

    def _veterans(self) -> Scored | None:
        """Finalists that join the starting population: the exact one to be simplified, or the whole front."""
        front = self.archive.front
        if self._exact:
            front = [self._exact] * 20
        elif self._rng.random() >= self._memory:
            return None
        return self._score(Population.of([finalist.tokens for finalist in front], self._space.width))

    def _score(self, population: Population) -> Scored:
        parts = []
        for start in range(0, max(1, population.size), _CHUNK):
            allowed = int(min(_CHUNK, self._budget.evaluations - self.evaluations))
            chunk = population.take(slice(start, start + allowed))
            (losses, sizes, keys), fresh = self._scorer.screen(chunk)
            parts.append(Scored(chunk, np.maximum(losses, self._scorer.yardstick.floor), sizes, keys))
            self.evaluations += chunk.size
            self.archive.notice(parts[-1], fresh)
            self._take_stock()
        return parts[0] if len(parts) == 1 else Scored.join(*parts)

    def _take_stock(self) -> None:
        if self.evaluations - self._promoted_at >= _PROMOTION_INTERVAL or not self.archive.front:
            self._promoted_at = self.evaluations
            self.archive.promote()
            if self._watch:
                self._watch()
        if self.archive.exact is not self._exact:
            self._exact, self._exact_at = self.archive.exact, self.evaluations
        if self._exact and self.evaluations - self._exact_at >= _LOOK_FOR_SIMPLER:
            raise _Finished("exact")
        if self.evaluations >= self._budget.evaluations:
            raise _Finished("evaluations")
        if time.perf_counter() >= self._budget.deadline:
            raise _Finished("time")


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """The network is too small to gain from threads, and their number would change its sums."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
