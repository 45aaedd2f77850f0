"""The search of one problem on one thread. It shares out the budget, and the components do the work."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.archive import Finalist
from udsr_dsl.formulas.components.base import SearchComponent
from udsr_dsl.formulas.components.budget import Budget, Finished, Reason
from udsr_dsl.formulas.components.context import Context, Seed
from udsr_dsl.formulas.components.splits.component import Splits
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.formula import is_nameless
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search.registry import kinds_in
from udsr_dsl.formulas.search.scheduling import Schedule
from udsr_dsl.formulas.space.explain import explain
from udsr_dsl.formulas.space.space import Space

# Of a space that is small enough to list, the best are fitted carefully, and a few share more starts.
_FITTED_CAREFULLY, _SHARED_STARTS, _FEWEST_STARTS = 100, 64, 4
_ROUGH = 0.05  # a loss above which structure in the residuals means that the law was not found


class Search:
    """It starts from `before`, and counts its `evaluations` and any budget from there.

    Of several searches of one problem, only the `first` runs the components that are not on every island.
    """

    def __init__(
        self, scorer: Scorer, rng: np.random.Generator, before: SearchState | None = None, first: bool = True
    ) -> None:
        self.context = context = Context(scorer, rng, before or SearchState(), Search.of)
        self.scorer, self.archive = scorer, context.archive
        self.components: list[SearchComponent] = []
        if first and Splits.is_wanted(context.space.spec):
            self.components.append(Splits(context, None))
        kinds = kinds_in(context.pipeline)
        for name, kind in kinds.items():
            extended = any(other is not kind and issubclass(other, kind) for other in kinds.values())
            if extended or not (first or kind.on_every_island):  # what extends a component takes its place
                continue
            if not kind.obstacle(context.space.spec, context.problem.data.rows):
                self.components.append(kind(context, getattr(context.pipeline, name)))
        self.listed: Population | None = None  # the whole space, if it is small
        self._schedule = Schedule[SearchComponent | None]()  # None stands for the rounds
        self._begun = self.keep_opening = False

    @classmethod
    def of(cls, space: Space, data: Dataset, rng: np.random.Generator, seeds: Iterable[Seed] = ()) -> Search:
        """A search of a derived problem: `run` it or `advance` it, take its `finalists`, and `close` it."""
        search = cls(Scorer(space, Problem(space.spec, data, rng), rng), rng)
        search.start_from(seeds)
        return search

    def load_kernels(self) -> None:
        """Call each kernel once, so that compiling it, or reading it from the cache, is not search time."""
        population = self.scorer.space.sample(1, np.random.default_rng(0))
        self.scorer.screen(population.take(slice(0)))
        self.scorer.fit(population.expression(0))
        self.listed = self.scorer.space.census(thin=False).expressions
        for component in self.components:
            component.load_kernels()

    def load_libraries(self) -> None:
        self.scorer.load_float32()
        for component in self.components:
            component.load_libraries()

    @property
    def opening(self) -> bool:
        """Whether it can go on without `load_libraries`. Many searches end before they have to load torch."""
        return not self.listed and (self.keep_opening or any(one.opening for one in self.components))

    @property
    def evaluations(self) -> int:
        return self.context.evaluations + sum(component.evaluations for component in self.components)

    @property
    def unexplained(self) -> bool:
        """Whether even the favourite leaves much unexplained, and that is plainly not noise."""
        best = self.archive.favourite
        return bool(best and best.loss > _ROUGH and self.context.residuals.are_structured(best.formula))

    def finalists(self) -> list[Finalist]:
        """The best formula of each size so far, simplest first."""
        self.archive.promote()
        return self.archive.front

    def state(self) -> SearchState:
        context, archive = self.context, self.archive
        state = replace(
            context.before,
            front=tuple(archive.front),
            contenders=tuple(archive.contenders),
            misshapen=archive.misshapen,
            evaluations=context.before.evaluations + self.evaluations,
            bits=context.bits,
            improved_at=context.improved_at,
        )
        for component in self.components:
            state = component.save(state)
        return state

    def close(self) -> None:
        self.context.watch = None  # it refers back here, and would keep the buffers until a collection
        for component in self.components:
            component.close()
        self.scorer.close()

    def start_from(self, seeds: Iterable[Seed]) -> None:
        """A formula that the spec admits competes for the front, and components may build on it."""
        space = self.scorer.space
        for written, fitted in seeds:
            if (verdict := explain(space, written)).objections:
                continue
            tokens = tuple(step.token for step in verdict.reading)
            self.context.seeds.append(tokens)
            self.scorer.start_from(fitted)
            self.archive.consider(tokens, math.inf)
            numbers = [step.numbers for step in verdict.reading if space.names[step.token] == "CONST"]
            found = (value for name, value in fitted.values.items() if is_nameless(name))  # for each CONST
            starts = [stated[0] if stated else next(found, 1.0) for stated in numbers]
            if candidate := self.scorer.fit_from(tokens, starts, fitted):
                self.archive.offer(candidate, candidate.loss)

    def run(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason:
        while not (reason := self.advance(budget, watch)):
            pass
        return reason

    def advance(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason | None:
        """Search for one turn, and say why if that was the last. `watch` is called as the front changes."""
        context = self.context
        elsewhere = self.evaluations - context.evaluations
        context.budget, context.watch = replace(budget, evaluations=budget.evaluations - elsewhere), watch
        self.archive.ends = budget.ends
        try:
            self._take_turn()
        except Finished as finished:
            for component in self.components:
                component.finish()
            self.archive.promote()
            return "exact" if self.archive.exact else finished.reason
        return None

    def _claimant(self, has_subsearches: bool) -> SearchComponent | None:
        candidates = (one for one in self.components if one.has_subsearches == has_subsearches)
        return next((one for one in candidates if one.claims_turn(self.opening)), None)

    def _next_in_line(self) -> SearchComponent | None:
        """The rounds have odds of 1, and those of derived problems are against all the others together."""
        ready = [one for one in self.components if not (one.starts_slowly and self.opening)]
        whole = 1 + sum(one.odds for one in ready if not one.has_subsearches)
        odds = [(one, one.odds * (whole if one.has_subsearches else 1)) for one in ready]
        return self._schedule.next(dict([(None, 1.0), *odds]))

    def _take_turn(self) -> None:
        """Derived problems have the first claim, until there is an exact fit."""
        context = self.context
        if context.left > 0 and not context.budget.out_of_time:
            if not self.archive.exact and (claimant := self._claimant(has_subsearches=True)):
                claimant.take_turn()
                context.report()
                return
            if context.exhausted:
                raise Finished("exhausted")
        context.check()
        if not self._begun:
            self._begun = True
            context.score(Population.of(context.seeds, context.space.width))
            for component in self.components:
                component.begin()
        if self.listed:
            self._exhaust(self.listed)
            return
        before = context.evaluations
        if taker := self._claimant(has_subsearches=False):
            taker.take_turn()
        else:
            self._scheduled_turn(taker := self._next_in_line())
        improved = context.note_progress()
        for component in self.components:
            component.after_turn(component is taker, context.evaluations - before, improved)

    def _scheduled_turn(self, taker: SearchComponent | None) -> None:
        """Where others compete for turns, its finds are fitted at once, so that it gets the credit."""
        work, leader = self.evaluations, self.archive.favourite
        (taker.take_turn if taker else self._round)()
        if len(self._schedule.accounts) > 1:
            self.archive.promote()
        bits, numbers = 0.0, 0
        if (best := self.archive.favourite) and best is not leader:
            bits, numbers = (leader.bits if leader else math.inf) - best.bits, len(best.formula.values)
            self.context.report()
        self._schedule.charge(taker, self.evaluations - work, bits, numbers)

    def _round(self) -> None:
        """uDSR's loop: sample a batch, and let each component add to it or learn from it."""
        context, count = self.context, self.context.pipeline.batch
        if not self.opening:
            self.load_libraries()
        batch = next(filter(None, (component.sample(count) for component in self.components)), None)
        pool = context.score(batch or context.space.sample(count, context.rng))
        for component in self.components if pool.size else ():
            pool = component.refine(pool)

    def _exhaust(self, expressions: Population) -> None:
        best = self.context.score(expressions).best(_FITTED_CAREFULLY)
        self.archive.promote()
        for i in range(best.size):
            if self.context.budget.out_of_time:
                raise Finished("time")
            starts = max(_FEWEST_STARTS, _SHARED_STARTS // best.size)
            self.archive.consider(best.population.expression(i), best.losses[i], starts)
        self.context.exhausted = True
        if not any(component.has_subsearches for component in self.components):
            raise Finished("exhausted")
