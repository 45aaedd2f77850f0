"""The `aif` component: analyse the data once, then search the parts beside the whole, on one budget."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from udsr_dsl.formulas.components.aif import subspec, tuning
from udsr_dsl.formulas.components.base import SearchComponent, odds_of
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.decomposition import Decomposition
from udsr_dsl.formulas.components.holes import HoleProblem, Present, has_variables, hole_problems
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.scorer import Candidate
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.language.settings import AifSettings, is_optional

if TYPE_CHECKING:
    from udsr_dsl.formulas.components.aif.backfitting import Backfitting


class Aif(SearchComponent):
    """An optional one starts late, adds no notes, and returns only formulas that keep the rules whole."""

    has_subsearches = True
    epoch_factor = tuning.EPOCH_FACTOR

    def __init__(self, context: Context, settings: AifSettings) -> None:
        super().__init__(context, settings)
        self._settings, self._analysed, self._led = settings, False, False
        self._optional, self._owed = is_optional(settings), 0.0
        self._is_wide = len(context.space.spec.inputs) >= tuning.MANY_INPUTS
        self._due = tuning.WIDE_HEAD_START if self._is_wide else tuning.OPTIONAL_HEAD_START
        self._parts: Backfitting | None = None
        self._decomposition: Decomposition | None = None
        self._notes: list[str] = []

    @staticmethod
    def obstacle(spec: BoundSpec, rows: int | None) -> str | None:
        if not any(map(has_variables, spec.holes)):
            return "the model has no hole with arguments"
        inputs = max(len(hole.arguments) for hole in spec.holes) or len(spec.inputs)
        if reason := subspec.obstacle(spec):
            return reason
        if inputs > tuning.MOST_INPUTS:
            return f"it tests at most {tuning.MOST_INPUTS} inputs, and there are {inputs}"
        if rows is not None and rows < tuning.FEWEST_ROWS:
            return f"a surrogate needs at least {tuning.FEWEST_ROWS} rows, and there are {rows}"
        return None

    def claims_turn(self, opening: bool) -> bool:
        """Recombined formulas can be longer than any of the whole space, so the parts outlast a small one."""
        if not (self._analysed or opening) and self._is_due():
            self._analyse()
            if not self._optional:
                self._owed = self.odds * self.context.evaluations  # for the head start
            elif self._parts and self._is_wide:
                self._owed = tuning.FIRST_GRANT
        if self._parts and self.context.exhausted:
            return self._parts.searches < tuning.LAST_SEARCHES
        return self.evaluations < self._owed

    def _is_due(self) -> bool:
        context = self.context
        if not self._optional:
            head_start = min(tuning.HEAD_START, tuning.HEAD_START_SHARE * context.budget.evaluations)
            return context.exhausted or context.evaluations >= head_start
        if context.evaluations < self._due or not (best := context.archive.favourite):
            return False
        self._due *= 2
        return context.evaluations >= tuning.LONGEST_HEAD_START or context.residuals.seem_structured(
            best.formula
        )

    @property
    def odds(self) -> float:
        return odds_of(self._settings.share) if self._parts and not self.context.archive.exact else 0.0

    def _analyse(self) -> None:
        """Under a time limit, the analysis may take a share of what is left."""
        from udsr_dsl.formulas.components.aif.backfitting import Backfitting  # these import SciPy
        from udsr_dsl.formulas.components.aif.plan import Planner

        self._analysed, context, problem = True, self.context, self.context.problem
        rng, now = context.rng.spawn(1)[0], time.perf_counter()
        hole = max(hole_problems(context), key=lambda one: len(one.space.spec.inputs))
        present, groups = hole.present(), problem.trial.data.groups
        rows = present and hole.rows(
            present, None if groups is None else int(np.bincount(groups).argmax()), near=True
        )
        if not (present and rows and rows.rows >= tuning.FEWEST_ROWS):
            self._notes.append(
                f"`aif` was skipped: the form gives the value of {hole.hole.name} on too few rows."
            )
            return
        rows = rows.subset(self._settings.rows, rng)
        rows = rows.take(rng.permutation(rows.rows))
        planner = Planner(hole.space.spec, rng, now + tuning.ANALYSIS_SHARE * (context.budget.deadline - now))
        plan, self._into_form = planner.plan(rows), partial(hole.recombined, present)
        if self._optional:
            self._into_form = partial(_written_anew, hole, present)
        if planner.hurried:
            self._notes.append("The time limit cut short the analysis of `aif`.")
        if plan and (parts := Backfitting(plan, rows, hole.space, context.subsearch, rng)).feasible:
            self._parts, self._decomposition = parts, plan.tree
        elif plan:
            self._notes.append("`aif` found structure, but the rules allow no formula for one of its parts.")
        elif len(rows.inputs) > 1 and not planner.hurried:
            self._notes.append("`aif` found no way to split the problem.")

    def take_turn(self) -> None:
        assert self._parts
        archive = self.context.archive
        misshapen = archive.misshapen  # it must stay an expression that the whole space can fit again
        found = self._parts.advance(replace(self.context.budget, evaluations=self.context.left))
        for candidate in filter(None, map(self._into_form, found)):
            archive.offer(candidate, candidate.loss)
            self._led |= bool(archive.favourite and archive.favourite.tokens == candidate.tokens)
        archive.misshapen, self.evaluations = misshapen, self._parts.evaluations

    def save(self, state: SearchState) -> SearchState:
        """The analysis of an earlier epoch stands until this one has its own."""
        if self._optional:
            return replace(state, decomposition=self._decomposition) if self._led else state
        if self._decomposition or self._notes:
            return replace(state, decomposition=self._decomposition, notes=tuple(self._notes))
        return state

    def close(self) -> None:
        if self._parts:
            self._parts.close()


def _written_anew(hole: HoleProblem, present: Present, found: Candidate) -> Candidate | None:
    if hole.space.admits_one(found.tokens):
        return hole.recombined(present, found)
    return hole.filled(present, found.formula.expr, found.formula.values)
