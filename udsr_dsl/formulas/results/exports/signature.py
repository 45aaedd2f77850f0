"""A formula as a function: what it takes, what it gives, and the words that say so."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from udsr_dsl.expression.tree import Expr


@dataclass(frozen=True)
class Quantity:
    """A column, or without a header a param that has a value for each group."""

    symbol: str
    header: str | None
    unit: str | None

    @property
    def meaning(self) -> str:
        what = "fitted for each group" if self.header is None else f"the column {self.header!r}"
        return what + {None: "", "1": ", dimensionless"}.get(self.unit, f", in {printable(self.unit or '')}")


@dataclass(frozen=True)
class Signature:
    """`inputs` are those that `expr` uses. `groups` maps each label to the values of `params`.

    `digits` are enough to show the fitted numbers without visibly changing the error.
    """

    expr: Expr
    digits: int
    target: Quantity
    inputs: tuple[Quantity, ...]
    params: tuple[Quantity, ...]
    group_header: str | None
    groups: Mapping[str, tuple[float, ...]]

    @property
    def symbols(self) -> list[str]:
        return [quantity.symbol for quantity in (*self.inputs, *self.params)]

    def arguments(self, names: Mapping[str, str], group: str) -> list[str]:
        """A line on each argument of a function, under these names, and one on its value."""
        meanings = {names[quantity.symbol]: quantity.meaning for quantity in self.inputs}
        if self.params:
            meanings[group] = f"a label of the column {self.group_header!r}"
        return [*(f"{name}: {text}" for name, text in meanings.items()), f"Returns {self.target.meaning}."]


def printable(text: str) -> str:
    """On one line, with control characters and other invisible ones as Python escapes them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
