"""The `dsr` component. It imports torch only when the first round needs it, since many runs end before."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.base import SearchComponent, odds_of
from udsr_dsl.formulas.components.dsr import tuning
from udsr_dsl.formulas.components.frames import frames_of, score_shapes
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.language.settings import DsrSettings

if TYPE_CHECKING:
    from udsr_dsl.formulas.components.dsr.controller import Controller
    from udsr_dsl.formulas.components.dsr.network import Network


class Dsr(SearchComponent):
    starts_slowly = True
    controller: Controller | None = None

    def first_network(self) -> Network:
        from udsr_dsl.formulas.components.dsr.network import Network

        return Network.blank(len(self.context.space.names))

    def load_libraries(self) -> None:
        from udsr_dsl.formulas.components.dsr.controller import Controller

        if not self.controller:
            context = self.context
            self.controller = Controller(
                context.space, self.first_network(), context.pipeline.dsr, context.rng
            )
            if context.before.arrays:
                self.controller.restore(context.before.arrays)

    @property
    def odds(self) -> float:
        settings = self.context.pipeline.dsr
        return odds_of(settings.share) if settings and not self.context.solved else 0.0

    def take_turn(self) -> None:
        """A batch of shapes, among which one finalist competes, whichever component found it."""
        self.load_libraries()
        assert self.controller
        context = self.context
        short = [one.tokens for one in context.archive.front if len(one.tokens) <= tuning.LONGEST_EXAMPLE]
        example = Population.of(
            [short[context.rng.integers(len(short))]] if short else [], context.space.width
        )
        drawn = self.controller.sample(context.pipeline.batch)
        if (batch := Population.join(drawn, example.take(context.space.admits(example)))).size:
            self.refine(score_shapes(context, frames_of(context.space), batch))

    def sample(self, count: int) -> Population | None:
        return self.controller.sample(count) if self.controller else None

    def refine(self, pool: Scored) -> Scored:
        if self.controller:
            settings = self.context.pipeline.dsr
            self.controller.learn(_relative(pool, settings) if settings and settings.share else pool)
        return pool

    def save(self, state: SearchState) -> SearchState:
        return replace(state, arrays=self.controller.state()) if self.controller else state


def _relative(pool: Scored, settings: DsrSettings) -> Scored:
    """The distinct expressions, with losses that count their size and are 1 at the bar of the best quantile.

    Plain rewards are all nearly 1 as soon as formulas fit roughly, and their differences then teach nothing.
    """
    distinct = pool.best(pool.size)
    costs = np.minimum(distinct.costs(tuning.PARSIMONY), tuning.WORST_COST)
    bar = np.quantile(costs, settings.epsilon) if settings.objective == "risk" else 0.0  # a queue outlasts it
    return replace(distinct, losses=np.exp(costs - bar))
