"""The `gp` component: one run of evolution in each round."""

from __future__ import annotations

from functools import partial

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.base import SearchComponent
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.frames import AS_FACTOR, AS_TERM, frames_of, score_shapes
from udsr_dsl.formulas.components.gp import tuning
from udsr_dsl.formulas.components.gp.evolution import Evolution
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.language.settings import GpSettings


class Gp(SearchComponent):
    on_every_island = True

    def __init__(self, context: Context, settings: GpSettings) -> None:
        super().__init__(context, settings)
        self._memory, self._parsimony = settings.memory, settings.parsimony
        self._evolution = Evolution(context.space, settings, context.score, context.rng)

    def load_kernels(self) -> None:
        nobody = Population.empty(0, self.context.space.width)
        self._evolution.undo_growth(nobody, nobody, nobody.lengths, self._evolution.vary(nobody))

    def refine(self, pool: Scored) -> Scored:
        context, rng, known = self.context, self.context.rng, self._known()
        may_bloat = context.space.width > tuning.ROOMY and not context.solved
        is_lean = may_bloat and rng.random() < tuning.LEAN_RUNS
        price, as_shapes = tuning.LEAN_PARSIMONY * is_lean, None
        if is_lean and rng.random() < tuning.SHAPE_RUNS and (frames := self._frames()):
            price, as_shapes = tuning.SHAPE_PARSIMONY, partial(score_shapes, context, frames)
        parsimony = max(self._parsimony, price) * rng.random() ** 2
        return Scored.join(pool, self._evolution.evolve(pool, known, parsimony, as_shapes))

    def _frames(self) -> list[list[int]]:
        """A shape gets a scale and an offset, or completes the best short finalist, whoever found that."""
        space, rng = self.context.space, self.context.rng
        longest = rng.integers(*tuning.COMPLETED_LENGTHS)
        short = [one for one in self.context.archive.front if len(one.tokens) <= longest]
        if not short or rng.random() >= tuning.COMPLETING_RUNS:
            return frames_of(space)
        known = min(short, key=lambda one: one.bits).tokens
        return frames_of(space, AS_TERM if rng.random() < 0.5 else AS_FACTOR, known)

    def _known(self) -> Scored | None:
        """What joins the starting population: the exact fit to be simplified, the front, or the guesses."""
        context = self.context
        if context.solved:
            known = [context.archive.front[-1].tokens] * tuning.EXACT_COPIES
        elif context.rng.random() < self._memory:
            known = [finalist.tokens for finalist in context.archive.front]
        else:
            known = context.seeds if context.seeds and context.rng.random() < tuning.SEEDED_RUNS else []
        legal = [tokens for tokens in known if context.space.admits_one(tokens)]
        return context.score(Population.of(legal, context.space.width)) if legal else None
