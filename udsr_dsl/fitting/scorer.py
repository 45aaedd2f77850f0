"""Screen populations quickly on a few rows, and fit the promising expressions carefully on more."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.population import Population
from udsr_dsl.expression.tree import Expr
from udsr_dsl.fitting import memo
from udsr_dsl.fitting.candidates import Bench, Effort, Scores, score
from udsr_dsl.fitting.program import compile_library
from udsr_dsl.fitting.sample import Yardstick, lay_out
from udsr_dsl.fitting.sparse import new_scratch
from udsr_dsl.fitting.workspace import FIRST_LEAF, MAX_TERMS, new_workspace
from udsr_dsl.space.space import Space

SCREEN_ROWS = 128
_CAREFUL_ROWS = 1_024
_CAREFUL_CELLS = 1 << 23  # a very large basis gets fewer rows
_LEAST_SHARE = 16  # expressions that make it worth waking a thread

_QUICK = Effort(starts=1, steps=10, tolerance=1e-3, terms=8, extra_terms=3, polish=False)
_CAREFUL = Effort(starts=4, steps=60, tolerance=1e-8, terms=MAX_TERMS, extra_terms=10, polish=True)

Terms = tuple[tuple[float, Expr], ...]


@dataclass(frozen=True)
class Candidate:
    """An expression with the value of each CONST and the written-out terms of each LINEAR, in pre-order."""

    tokens: tuple[int, ...]
    constants: tuple[float, ...]
    linears: tuple[Terms, ...]
    loss: float
    size: int


class Scorer:
    def __init__(
        self, space: Space, data: Dataset, rng: np.random.Generator, jobs: int = 1, rows: int = SCREEN_ROWS
    ) -> None:
        self.space = space
        self.yardstick = Yardstick(data.target)
        self._library, self._columns = compile_library(space)
        careful = data.subset(max(rows, min(_CAREFUL_ROWS, _CAREFUL_CELLS // len(self._columns))), rng)
        self.careful_rows = careful.rows
        (self._careful,) = self._benches(careful, 1)
        self._quick = self._benches(careful.subset(rows, rng), jobs)
        self._works = [new_workspace() for _ in range(jobs)]
        self._pool = ThreadPoolExecutor(jobs)
        self._memo = np.zeros(memo.ENTRIES, memo.ENTRY)
        self.fitted = 0

    def _benches(self, data: Dataset, count: int) -> list[Bench]:
        sample = lay_out(data, self._columns, self.yardstick)
        return [Bench(sample, *new_scratch(sample), data.rows, self.yardstick.floor) for _ in range(count)]

    def close(self) -> None:
        self._pool.shutdown()

    def _blank_scores(self, population: Population) -> Scores:
        count = population.size
        scores = Scores(np.empty(count), np.empty(count, np.int64), np.empty(count, np.uint64))
        memo.hash_expressions(
            self._library.tokens, population, np.empty(self.space.width, np.uint64), scores.keys
        )
        return scores

    def screen(self, population: Population) -> tuple[Scores, np.ndarray]:
        """Every expression's score, and the rows of those that were new."""
        scores, source = self._blank_scores(population), np.empty(population.size, np.int64)
        memo.recall(self._memo, scores, source)
        fresh = np.flatnonzero(source == np.arange(population.size))
        shares = max(1, min(len(self._works), len(fresh) // _LEAST_SHARE))

        def run(job: int) -> None:
            rows = fresh[job::shares].copy()
            score(self._works[job], self._library, self._quick[job], _QUICK, population, rows, scores)

        others = [self._pool.submit(run, job) for job in range(1, shares)]
        run(0)
        for other in others:
            other.result()
        memo.remember(self._memo, scores, source)
        self.fitted += len(fresh)
        return scores, fresh

    def fit(self, tokens: tuple[int, ...], terms: int = MAX_TERMS) -> Candidate | None:
        """A careful fit, with at most `terms` terms in each LINEAR. None if it is undefined on some row."""
        population = Population.of([tokens], self.space.width)
        scores, effort = self._blank_scores(population), _CAREFUL._replace(terms=terms)
        score(self._works[0], self._library, self._careful, effort, population, np.zeros(1, np.int64), scores)
        if scores.losses[0] == math.inf:
            return None
        work = self._works[0][0]
        values, rows, starts = work["parameters"], work["term"], work["linear_start"]
        linears = [
            tuple(
                (float(values[k]), self._columns[rows[k] - FIRST_LEAF])
                for k in sorted(range(starts[i], starts[i + 1]), key=lambda k: -rows[k])
            )
            for i in reversed(range(work["linears"]))
        ]
        constants = values[: work["constants"]][::-1].tolist()
        return Candidate(
            tokens, tuple(constants), tuple(linears), float(scores.losses[0]), int(scores.sizes[0])
        )
