"""The `pretrained` component: the controller of `dsr`, started from a policy that has read the data."""

from __future__ import annotations

from typing import TYPE_CHECKING

from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.dsr.component import Dsr
from udsr_dsl.language.settings import PretrainedSettings

if TYPE_CHECKING:
    from udsr_dsl.formulas.components.dsr.network import Network


class Pretrained(Dsr):
    """It learns only if the pipeline also has `dsr`."""

    def __init__(self, context: Context, settings: PretrainedSettings) -> None:
        super().__init__(context, settings)
        self._path = settings.path

    def first_network(self) -> Network:
        from udsr_dsl.formulas.components.pretrained.encoder import pretrained_network
        from udsr_dsl.formulas.components.pretrained.weights import read_weights

        if saved := self.context.before.arrays:  # they replace every weight, and fix the number of units
            return super().first_network().widened(len(saved["hidden"]), self.context.rng)
        problem = self.context.problem
        return pretrained_network(read_weights(self._path), problem.spec, problem.data, self.context.rng)
