"""The best carefully fitted formula of each size."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from udsr_dsl.fitting.formula import Formula, Refitter, formula_of
from udsr_dsl.fitting.scorer import Candidate, Scorer
from udsr_dsl.search.scored import Scored

_LARGEST = 400  # all larger sizes share the last bar
_FEWER_TERMS = (1, 2, 3, 5)
_NEARLY_EXACT = 1e-12


@dataclass(frozen=True)
class Finalist:
    """`screened` is the loss on the screening rows, which a rival has to beat to be fitted carefully."""

    tokens: tuple[int, ...]
    formula: Formula
    size: int
    loss: float
    screened: float


class Archive:
    def __init__(self, scorer: Scorer, refitter: Refitter) -> None:
        self._scorer, self._refitter = scorer, refitter
        self.front: list[Finalist] = []
        self._bars = np.full(_LARGEST + 1, math.inf)
        self._waiting: dict[int, tuple[float, tuple[int, ...]]] = {}

    @property
    def exact(self) -> Finalist | None:
        return self.front[-1] if self.front and self.front[-1].loss <= self._scorer.yardstick.floor else None

    def notice(self, scored: Scored, rows: np.ndarray) -> None:
        """Queue the best of each size that beats every finalist no larger. An exact fit does not wait."""
        urgent = False
        for i in rows[scored.losses[rows] < self._bars[np.minimum(scored.sizes[rows], _LARGEST)]]:
            loss, size = float(scored.losses[i]), int(scored.sizes[i])
            if loss < self._waiting.get(size, (math.inf,))[0]:
                self._waiting[size] = loss, scored.population.expression(i)
                urgent |= loss < _NEARLY_EXACT
        if urgent:
            self.promote()

    def promote(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for size, (screened, tokens) in sorted(waiting.items()):
            if screened < self._bars[min(size, _LARGEST)] and (full := self._scorer.fit(tokens)):
                self._offer(full, screened)
                terms = max(map(len, full.linears), default=0)
                for limit in (limit for limit in _FEWER_TERMS if limit < terms):
                    if shorter := self._scorer.fit(tokens, limit):
                        self._offer(shorter, shorter.loss)

    def _offer(self, candidate: Candidate, screened: float) -> None:
        floor = self._scorer.yardstick.floor
        to_beat = min((f.loss for f in self.front if f.size <= candidate.size), default=math.inf) * (1 - 1e-6)
        if not candidate.loss < 2 * to_beat:
            return
        formula = formula_of(candidate, self._scorer.space.spec)
        loss = max(floor, self._refitter.refit(formula, steps=0).loss)
        if not loss < to_beat:
            return
        # Exact on the screening rows alone must not shut out what is exact on all.
        screened = max(screened, min(loss, _NEARLY_EXACT))
        survivors = [f for f in self.front if f.size < candidate.size or f.loss < loss]
        newcomer = Finalist(candidate.tokens, formula, candidate.size, loss, screened)
        self.front = sorted([*survivors, newcomer], key=lambda f: f.size)
        self._bars[:] = math.inf
        for finalist in self.front:
            self._bars[min(finalist.size, _LARGEST) :] = finalist.screened * (1 - 1e-4)
