"""What the components of one search share: its space, its archive, its budget and the way to score."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.population import Population
from udsr_dsl.expression.tree import Expr
from udsr_dsl.formulas.components.archive import Archive, Finalist
from udsr_dsl.formulas.components.budget import Budget, Finished, Reason
from udsr_dsl.formulas.components.residuals import Residuals
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.space.space import Space

_CHUNK = 1_000  # candidates between looks at the clock
_FIRST_CHUNK, _CHUNK_SECONDS = 64, 0.1  # under a time limit, there are as many as take about so long
_PROMOTION_INTERVALS = (4_000, 25_000)  # evaluations; it grows, because a finalist is soon overtaken
_PROGRESS = 3.0  # bits by which a description has to shorten to count as progress
_LOOK_FOR_SIMPLER = 12_000  # evaluations after the last exact fit that was simpler
# With enough numbers a series can count as exact, but it stays above rounding error. Then the look is so many
# times longer for each further number.
_SERIES_NUMBERS, _ROUNDING_ERROR, _LONGER_LOOK = 4, 1e-27, 20

Seed = tuple[Expr, Formula]  # a formula to start from, as written and as fitted


class Subsearch(Protocol):
    """The search of a derived problem, by every component of its spec. `search.loop.Search` is one."""

    scorer: Scorer

    @property
    def evaluations(self) -> int: ...
    @property
    def archive(self) -> Archive: ...
    def advance(self, budget: Budget) -> Reason | None: ...
    def run(self, budget: Budget) -> Reason: ...
    def finalists(self) -> list[Finalist]: ...
    def close(self) -> None: ...


class StartSearch(Protocol):
    def __call__(
        self, space: Space, data: Dataset, rng: np.random.Generator, seeds: Iterable[Seed] = ()
    ) -> Subsearch: ...


class Context:
    """`evaluations` and `budget` count from the state `before`, and leave out those of any `subsearch`.

    The search is `solved` once it has an exact fit that is no mere series, and `exhausted` once it has scored
    its whole space. `seeds` are the tokens of the guesses. `watch` is called as the front changes.
    """

    def __init__(
        self, scorer: Scorer, rng: np.random.Generator, before: SearchState, subsearch: StartSearch
    ) -> None:
        self.scorer, self.rng, self.before, self.subsearch = scorer, rng, before, subsearch
        self.space, self.problem, self.pipeline = scorer.space, scorer.problem, scorer.space.spec.pipeline
        self.archive, self.residuals = Archive(scorer), Residuals(scorer.problem)
        self.archive.restore(before.front, before.contenders, before.misshapen)
        self.seeds: list[tuple[int, ...]] = []
        self.budget, self._chunk = Budget(), _FIRST_CHUNK
        self.watch: Callable[[], None] | None = None
        self.bits, self.improved_at = before.bits, before.improved_at
        self.evaluations = self._promoted_at = self._exact_at = 0
        self._exact: Finalist | None = None
        self.solved = self.exhausted = False

    @property
    def left(self) -> float:
        return self.budget.evaluations - self.evaluations

    @property
    def total(self) -> int:
        """Evaluations since the run began."""
        return self.before.evaluations + self.evaluations

    def score(self, population: Population) -> Scored:
        """Screen expressions, and show them to the archive. Raises `Finished` when the search should end."""
        parts: list[Scored] = []
        start = 0
        while not parts or start < population.size:
            count = self._chunk if self.budget.ends < math.inf else _CHUNK
            chunk, began = (
                population.take(slice(start, start + int(min(count, self.left)))),
                time.perf_counter(),
            )
            screening, start = self.scorer.screen(chunk), start + count
            is_slow = time.perf_counter() - began > _CHUNK_SECONDS
            self._chunk = max(1, count // 2) if is_slow else min(_CHUNK, max(count, 2 * chunk.size))
            losses, sizes, keys = screening.scores
            parts.append(Scored(chunk, np.maximum(losses, self.scorer.likelihood.floor), sizes, keys))
            self.evaluations += chunk.size
            self.archive.notice(parts[-1], screening.fresh, screening.misshapen)
            self.check()
        return parts[0] if len(parts) == 1 else Scored.join(*parts)

    def report(self) -> None:
        if self.watch:
            self.watch()

    def note_progress(self) -> bool:
        """Whether the description has shortened since it last did."""
        if (best := self.archive.favourite) and best.bits < self.bits - _PROGRESS:
            self.bits, self.improved_at = best.bits, self.total
            return True
        return False

    def check(self) -> None:
        """Bring the front up to date if that is due, and raise `Finished` if the search should end."""
        interval = min(max(_PROMOTION_INTERVALS[0], self.evaluations // 3), _PROMOTION_INTERVALS[1])
        if self.evaluations - self._promoted_at >= interval or not self.archive.front:
            self._promoted_at = self.evaluations
            self.archive.promote()
            self.report()
        if (exact := self.archive.exact) is not self._exact:
            self._exact, self._exact_at = exact, self.evaluations
            self.solved = exact is not None and not self._may_be_a_series(exact.formula)
        if exact:
            doubt = 1 if self.solved else _LONGER_LOOK * (len(exact.formula.values) - _SERIES_NUMBERS)
            if self.evaluations - self._exact_at >= doubt * _LOOK_FOR_SIMPLER:
                raise Finished("exact")
        if self.left <= 0:
            raise Finished("evaluations")
        if self.budget.out_of_time:
            raise Finished("time")

    def _may_be_a_series(self, exact: Formula) -> bool:
        return len(exact.values) > _SERIES_NUMBERS and self.problem.trial.loss(exact) > _ROUNDING_ERROR
