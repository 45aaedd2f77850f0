"""The `dsr` component. It imports torch only when the first round needs it, since many runs end before."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.base import SearchComponent
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.formulas.components.state import SearchState

if TYPE_CHECKING:
    from udsr_dsl.formulas.components.dsr.controller import Controller
    from udsr_dsl.formulas.components.dsr.network import Network


class Dsr(SearchComponent):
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

    def sample(self, count: int) -> Population | None:
        return self.controller.sample(count) if self.controller else None

    def refine(self, pool: Scored) -> Scored:
        if self.controller:
            self.controller.learn(pool)
        return pool

    def save(self, state: SearchState) -> SearchState:
        return replace(state, arrays=self.controller.state()) if self.controller else state
