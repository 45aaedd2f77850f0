"""The uDSR loop: sample a batch, evolve it, train the controller on the best of both."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.expression.tree import Expr
from udsr_dsl.formulas.components.gp.evolution import Evolution
from udsr_dsl.formulas.components.powers.component import PowerSearch, power_search
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search.archive import Archive, Finalist
from udsr_dsl.formulas.search.budget import Budget
from udsr_dsl.formulas.search.residuals import Residuals
from udsr_dsl.formulas.search.scored import Scored
from udsr_dsl.formulas.search.state import Standing
from udsr_dsl.formulas.space.explain import explain
from udsr_dsl.language.settings import DsrSettings

if TYPE_CHECKING:
    from udsr_dsl.formulas.components.dsr.controller import Controller

_CHUNK = 1_000  # candidates between looks at the clock
_PROMOTION_INTERVALS = (4_000, 25_000)  # evaluations; it grows, because a finalist is soon overtaken
_LOOK_FOR_SIMPLER = 12_000  # evaluations after the last exact fit that was simpler
_OPENING = 20_000  # evaluations of `powers` before anything else, or its share of a smaller budget
_ROUGH = 0.05  # a loss
_NEWS = 3.0  # bits by which a description has to shorten to count as progress

_FITTED_CAREFULLY = 100  # of a space that is small enough to list

Reason = Literal["exact", "exhausted", "noise", "time", "evaluations"]


class _Finished(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Search:
    """Of several searches of one problem, only the `leading` one runs `powers` and `settle`.

    It starts from `before`, and counts its `evaluations` from there.
    """

    def __init__(
        self, scorer: Scorer, rng: np.random.Generator, leading: bool = True, before: Standing | None = None
    ) -> None:
        self._scorer, self.space, self._rng = scorer, scorer.space, rng
        self._seeds: list[tuple[int, ...]] = []
        pipeline = self.space.spec.pipeline
        self._batch = (pipeline.dsr or DsrSettings()).batch
        self._controller: Controller | None = None
        self._evolution = Evolution(self.space, pipeline.gp, self._score, rng) if pipeline.gp else None
        self._memory = pipeline.gp.memory if pipeline.gp else 0
        self._before = before = before or Standing()
        self.archive = Archive(scorer)
        self.archive.restore(before.front, before.contenders, before.misshapen)
        self._residuals = Residuals(scorer.problem)
        self._share = pipeline.powers.share if leading and pipeline.powers else 0.0
        self._powers = power_search(scorer, self.archive, self._residuals, rng) if self._share else None
        if self._powers:
            self._powers.rounds, self._powers.admitted = before.powers_rounds, before.powers_admitted
        self._owed = float(_OPENING)  # evaluations that `powers` may spend before the others have a turn
        self._powers_lead = True
        self._patience = pipeline.settle.patience if leading and pipeline.settle else math.inf
        self._bits, self._improved_at, self._settled_at = before.bits, before.improved_at, before.settled_at
        self.evaluations = self._promoted_at = self._exact_at = 0
        self._exact: Finalist | None = None
        self._listed: Population | None = None
        self._begun = self._dubious = False
        self._watch: Callable[[], None] | None = None

    def load_kernels(self) -> None:
        """Call each kernel once, so that compiling it, or reading it from the cache, is not search time."""
        population = self.space.sample(1, np.random.default_rng(0))
        self._scorer.screen(population.take(slice(0)))
        self._scorer.fit(population.expression(0))
        self._listed = self.space.census(thin=False).expressions
        if self._powers:
            self._powers.load_kernels()
        if self._evolution:
            self._evolution.vary(population.take(slice(0)))

    @property
    def _active_powers(self) -> PowerSearch | None:
        return self._powers if self._powers and not self._powers.barren else None

    @property
    def opening(self) -> bool:
        """Whether it can go on without the controller. Many searches end before they have to load torch."""
        return bool(self._active_powers and not self._listed and (self._owed > 0 or self.archive.exact))

    @property
    def unexplained(self) -> bool:
        """Whether even the favourite leaves much unexplained, and that is plainly not noise."""
        best = self.archive.favourite
        return bool(best and best.loss > _ROUGH and self._residuals.are_structured(best.formula))

    def load_controller(self) -> None:
        if not self._controller and self.space.spec.pipeline.needs_torch:
            from udsr_dsl.formulas.components.dsr.controller import controller_for

            self._controller = controller_for(self.space, self._scorer.problem.data, self._rng)
            if self._before.controller:
                self._controller.restore(self._before.controller)

    def standing(self) -> Standing:
        archive = self.archive
        return replace(
            self._before,
            front=tuple(archive.front),
            contenders=tuple(archive.contenders),
            misshapen=archive.misshapen,
            evaluations=self._before.evaluations + self.evaluations,
            bits=self._bits,
            improved_at=self._improved_at,
            settled_at=self._settled_at,
            powers_rounds=self._powers.rounds if self._powers else 0,
            powers_admitted=bool(self._powers and self._powers.admitted),
            controller=self._controller.state() if self._controller else self._before.controller,
        )

    def close(self) -> None:
        """Drop what refers back to the search, so that its buffers go with it, not at a later collection."""
        self._evolution = self._watch = None

    def start_from(self, guess: Expr, fitted: Formula) -> None:
        """A guess that the spec admits competes for the front, and seeds half of the runs of GP."""
        verdict = explain(self.space, guess)
        if verdict.objections:
            return
        tokens = tuple(step.token for step in verdict.reading)
        self._seeds.append(tokens)
        self._scorer.start_from(fitted)
        self.archive.consider(tokens, math.inf)
        numbers = [step.numbers for step in verdict.reading if self.space.names[step.token] == "CONST"]
        if candidate := self._scorer.fit_from(
            tokens, [written[0] if written else 1.0 for written in numbers], fitted
        ):
            self.archive.offer(candidate, candidate.loss)

    def advance(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason | None:
        """Search for one round, and say why if that was the last. `watch` is called as the front changes."""
        self._budget, self._watch = budget, watch
        try:
            self._take_stock()
            if not self._begun:
                self._begun, self._owed = True, min(self._owed, self._share * budget.evaluations)
                self._score(Population.of(self._seeds, self.space.width))
                if self._powers:  # in case the run ends before any form has been admitted
                    self._score(self.space.sample(int(min(200, budget.evaluations / 5)), self._rng))
            if self._listed:
                self._exhaust(self._listed)
            self._take_turn()
        except _Finished as finished:
            if (powers := self._active_powers) and (self._dubious or not self._exact):
                powers.end_round(budget.deadline)
            self.archive.promote()
            return "exact" if self.archive.exact else finished.reason
        return None

    def _take_turn(self) -> None:
        """Whichever last shortened the description gets twice its odds of the budget."""
        before, powers = (
            self.evaluations,
            self._active_powers if self._owed > 0 and (self._dubious or not self._exact) else None,
        )
        if powers:
            self.evaluations = int(min(before + powers.step(self._budget.deadline), self._budget.evaluations))
            self._owed -= (self.evaluations - before) * (self._share < 1)
            if self._owed <= 0 and self.evaluations < _OPENING:
                powers.end_round(self._budget.deadline)
        else:
            self._iterate()
            odds = self._share / max(1e-9, 1 - self._share) * (2.0 if self._powers_lead else 0.5)
            self._owed += (self.evaluations - before) * odds
        now = self._before.evaluations + self.evaluations
        if (best := self.archive.favourite) and best.bits < self._bits - _NEWS:
            self._bits, self._improved_at, self._powers_lead = best.bits, now, bool(powers)
        waited = now - max(self._improved_at, self._settled_at)
        if best and waited >= max(self._patience, self._improved_at):
            self._settled_at = now
            if self._residuals.are_noise(best.formula):
                raise _Finished("noise")

    def _exhaust(self, expressions: Population) -> None:
        best = self._score(expressions).best(_FITTED_CAREFULLY)
        self.archive.promote()
        for i in range(best.size):
            if time.perf_counter() >= self._budget.deadline:
                raise _Finished("time")
            self.archive.consider(best.population.expression(i), best.losses[i], max(4, 64 // best.size))
        raise _Finished("exhausted")

    def _iterate(self) -> None:
        if not self.opening:
            self.load_controller()
        if self._controller:
            pool = self._score(self._controller.sample(self._batch))
        else:
            pool = self._score(self.space.sample(self._batch, self._rng))
        if not pool.size:
            return
        if self._evolution:
            pool = Scored.join(pool, self._evolution.evolve(pool, self._veterans()))
        if self._controller:
            self._controller.learn(pool)

    def _veterans(self) -> Scored | None:
        """What joins the starting population: the exact fit to be simplified, the front, or the seeds."""
        if self._exact and not self._dubious:
            veterans = [self._exact.tokens] * 20
        elif self._rng.random() < self._memory:
            veterans = [finalist.tokens for finalist in self.archive.front]
        else:
            veterans = self._seeds if self._seeds and self._rng.random() < 0.5 else []
        legal = [tokens for tokens in veterans if self.space.admits_one(tokens)]
        return self._score(Population.of(legal, self.space.width)) if legal else None

    def _score(self, population: Population) -> Scored:
        parts = []
        for start in range(0, max(1, population.size), _CHUNK):
            allowed = int(min(_CHUNK, self._budget.evaluations - self.evaluations))
            chunk = population.take(slice(start, start + allowed))
            screening = self._scorer.screen(chunk)
            losses, sizes, keys = screening.scores
            parts.append(Scored(chunk, np.maximum(losses, self._scorer.likelihood.floor), sizes, keys))
            self.evaluations += chunk.size
            self.archive.notice(parts[-1], screening.fresh, screening.misshapen)
            self._take_stock()
        return parts[0] if len(parts) == 1 else Scored.join(*parts)

    def _may_be_a_series(self, exact: Formula) -> bool:
        """With enough numbers an approximation can count as exact, but it stays above rounding error."""
        return len(exact.values) > 4 and self._scorer.problem.trial.loss(exact) > 1e-27

    def _take_stock(self) -> None:
        interval = min(max(_PROMOTION_INTERVALS[0], self.evaluations // 3), _PROMOTION_INTERVALS[1])
        if self.evaluations - self._promoted_at >= interval or not self.archive.front:
            self._promoted_at = self.evaluations
            self.archive.promote()
            if self._watch:
                self._watch()
        if self.archive.exact is not self._exact:
            self._exact, self._exact_at = self.archive.exact, self.evaluations
            self._dubious = self._exact is not None and self._may_be_a_series(self._exact.formula)
        look = _LOOK_FOR_SIMPLER * (20 if self._dubious else 1)
        if self._exact and self.evaluations - self._exact_at >= look:
            raise _Finished("exact")
        if self.evaluations >= self._budget.evaluations:
            raise _Finished("evaluations")
        if time.perf_counter() >= self._budget.deadline:
            raise _Finished("time")
