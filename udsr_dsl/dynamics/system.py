"""A system as one formula, so that its equations share holes and numbers as the parts of any formula do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from udsr_dsl.expression.tree import Apply, Expr, call


class Parts(NamedTuple):
    rates: tuple[Expr, ...]
    outputs: tuple[Expr, ...]
    starts: tuple[Expr, ...]

    def joined(self) -> Expr:
        return call("?system", *self.rates, *self.outputs, *self.starts)


@dataclass(frozen=True)
class System:
    """The names in a system of the first order. The slopes of second-order states follow the other `states`.

    `outputs` are the measured states, and then the targets.
    """

    states: tuple[str, ...]
    outputs: tuple[str, ...]
    time: str

    def parts(self, joined: Expr) -> Parts:
        assert isinstance(joined, Apply)
        n = len(self.states)
        return Parts(joined.args[:n], joined.args[n:-n], joined.args[-n:])
