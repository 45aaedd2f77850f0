"""The `settle` component: after long without progress, it tests whether the residuals are only noise."""

from __future__ import annotations

from udsr_dsl.formulas.components.base import SearchComponent
from udsr_dsl.formulas.components.budget import Finished
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.language.settings import SettleSettings

_FEW_NUMBERS, _LONGER = 2, 3  # a formula with more numbers may stand in for the law, so it waits longer


class Settle(SearchComponent):
    def __init__(self, context: Context, settings: SettleSettings) -> None:
        super().__init__(context, settings)
        self._patience, self._tested_at = settings.patience, context.before.counters.get("settled_at", 0)

    def after_turn(self, own: bool, spent: int, improved: bool) -> None:
        """It waits at least as long as it took to reach the favourite."""
        context = self.context
        waited = context.total - max(context.improved_at, self._tested_at)
        best = context.archive.favourite
        patience = self._patience * (_LONGER if best and len(best.formula.values) > _FEW_NUMBERS else 1)
        if best and waited >= max(patience, context.improved_at):
            self._tested_at = context.total
            if context.residuals.are_noise(best.formula):
                raise Finished("noise")

    def save(self, state: SearchState) -> SearchState:
        return state.with_counters(settled_at=self._tested_at)
