"""The search of the whole problem, and of any sub-problems, on one budget."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from udsr_dsl.formulas.components.aif.subspec import obstacle
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search.budget import Budget
from udsr_dsl.formulas.search.decomposition import Decomposition
from udsr_dsl.formulas.search.loop import Reason, Search
from udsr_dsl.formulas.search.state import Standing

if TYPE_CHECKING:
    from udsr_dsl.formulas.components.aif.backfitting import Backfitting

_HEAD_START = 30_000  # evaluations, or a quarter of a smaller budget
_LAST_STINTS = 6  # for each part, on average
_FEWEST_ROWS, _MOST_INPUTS = 50, 16


class Race:
    """`whole` searches the original problem, and its archive gets whatever is found.

    In the `leading` race with `aif` in the pipeline, `decomposition` comes to hold the structure that was
    found, and `notes` say why if it does not.
    """

    def __init__(
        self, scorer: Scorer, rng: np.random.Generator, leading: bool = True, before: Standing | None = None
    ) -> None:
        self.whole, self._scorer, self._rng = Search(scorer, rng, leading, before), scorer, rng
        self.decomposition: Decomposition | None = None
        self.notes: list[str] = []
        self._parts: Backfitting | None = None
        self._listed = False  # whether every formula of the whole space has been scored
        settings = scorer.space.spec.pipeline.aif
        self._share, self._rows = (settings.share, settings.rows) if settings else (0.0, 0)
        self._to_analyse = bool(leading and settings)
        if self._to_analyse and (reason := self._obstacle()):
            self._to_analyse = False
            self.notes.append(f"`aif` was skipped: {reason}.")

    @property
    def evaluations(self) -> int:
        return self.whole.evaluations + (self._parts.evaluations if self._parts else 0)

    def advance(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason | None:
        """Give one search a round, and say why if that was the last."""
        left = budget.evaluations - self.evaluations
        going = left > 0 and time.perf_counter() < budget.deadline
        if going and not self.whole.archive.exact and not (self._to_analyse and self.whole.opening):
            if self._to_analyse and (
                self._listed or self.evaluations >= min(_HEAD_START, budget.evaluations / 4)
            ):
                self._analyse(budget.deadline)
            if self._parts and self._is_turn_of(self._parts):
                self._advance_parts(self._parts, replace(budget, evaluations=left))
                if watch:
                    watch()
                return None
        if going and self._listed:
            return "exact" if self.whole.archive.exact else "exhausted"
        reason = self.whole.advance(replace(budget, evaluations=self.whole.evaluations + left), watch)
        if reason == "exhausted" and (self._to_analyse or self._parts):
            self._listed, reason = True, None
        return reason

    def standing(self) -> Standing:
        """The analysis of an earlier leg stands until this one has its own."""
        standing = self.whole.standing()
        standing = replace(
            standing, evaluations=standing.evaluations + self.evaluations - self.whole.evaluations
        )
        if self.decomposition or self.notes:
            return replace(standing, decomposition=self.decomposition, notes=tuple(self.notes))
        return standing

    def close(self) -> None:
        """Release the threads of the searches that it started."""
        self.whole.close()
        if self._parts:
            self._parts.close()

    def _is_turn_of(self, parts: Backfitting) -> bool:
        """Recombined formulas can be longer than any of the whole space, so the parts outlast a small one."""
        if self._listed:
            return parts.stints < _LAST_STINTS
        return parts.evaluations < self._share * self.evaluations

    def _obstacle(self) -> str | None:
        spec, rows = self._scorer.space.spec, self._scorer.problem.data.rows
        if reason := obstacle(spec):
            return reason
        if len(spec.inputs) > _MOST_INPUTS:
            return f"it tests at most {_MOST_INPUTS} inputs, and there are {len(spec.inputs)}"
        if rows < _FEWEST_ROWS:
            return f"a surrogate needs at least {_FEWEST_ROWS} rows, and there are {rows}"
        return None

    def _analyse(self, deadline: float) -> None:
        """Under a time limit, the analysis may take the sub-problems' share of what is left."""
        from udsr_dsl.formulas.components.aif.backfitting import Backfitting
        from udsr_dsl.formulas.components.aif.plan import Planner

        self._to_analyse, space, problem = False, self._scorer.space, self._scorer.problem
        rng, now = self._rng.spawn(1)[0], time.perf_counter()
        rows = problem.data.subset(self._rows, rng)
        rows = replace(rows.take(rng.permutation(rows.rows)), groups=None, labels=())
        planner = Planner(space.spec, rng, now + self._share * (deadline - now))
        plan = planner.plan(replace(rows, weights=problem.likelihood.weights(rows)))
        if planner.hurried:
            self.notes.append("The time limit cut short the analysis of `aif`.")
        if plan and (parts := Backfitting(plan, rows, space, problem, rng)).feasible:
            self._parts, self.decomposition = parts, plan.tree
        elif plan:
            self.notes.append("`aif` found structure, but the rules allow no formula for one of its parts.")
        elif len(space.spec.inputs) > 1 and not planner.hurried:
            self.notes.append("`aif` found no way to split the problem.")

    def _advance_parts(self, parts: Backfitting, budget: Budget) -> None:
        archive = self.whole.archive
        misshapen = archive.misshapen  # it must stay an expression that the whole space can fit again
        for candidate in parts.advance(budget):
            archive.offer(candidate, candidate.loss)
        archive.misshapen = misshapen
