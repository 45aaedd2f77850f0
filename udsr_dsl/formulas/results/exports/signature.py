"""A formula as a function: what it takes, what it gives, and the words that say so."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from typing import Any

from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.stored import flattened, rebuilt
from udsr_dsl.expression.tree import Expr
from udsr_dsl.family.digits import STATED_DIGITS, as_text, padded, shortest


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
class Entry:
    """A number in the table beside a formula."""

    symbol: str
    value: float
    error: float | None
    unit: str | None
    remark: str | None = None
    group: str | None = None


@dataclass(frozen=True)
class Snapped:
    """A plain number, the "factor" or the "exponent" of a `part` of a formula, and what it is when fitted."""

    role: str
    part: str
    value: float
    free_value: float
    error: float | None


@dataclass(frozen=True)
class Symbolic:
    """A formula with symbols for its constants, which `symbols` gives by name, and for the `given` consts.

    `digits` are for the formula in numbers: by the size of each fitted one, those that its error calls for.
    """

    expr: Expr
    symbols: Mapping[str, str]
    given: tuple[Entry, ...]
    digits: Mapping[float, int]

    def stored(self) -> dict[str, Any]:
        given, digits = list(map(asdict, self.given)), list(self.digits.items())
        return {"expr": flattened(self.expr), "symbols": self.symbols, "given": given, "digits": digits}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Symbolic:
        given = tuple(Entry(**entry) for entry in stored["given"])
        return cls(rebuilt(stored["expr"]), dict(stored["symbols"]), given, dict(stored["digits"]))


@dataclass(frozen=True)
class Signature:
    """`inputs` are those that `expr` uses. `groups` maps each label to the values of `params`.

    `digits` are enough to show the fitted numbers without visibly changing the error. `constants` go by their
    names. A saved run may have no `symbolic` form.
    """

    expr: Expr
    digits: int
    target: Quantity
    inputs: tuple[Quantity, ...]
    params: tuple[Quantity, ...]
    group_header: str | None
    groups: Mapping[str, tuple[float, ...]]
    constants: tuple[Entry, ...] = ()
    symbolic: Symbolic | None = None
    snapped: tuple[Snapped, ...] = ()

    @property
    def table(self) -> list[Entry]:
        """What the symbols of the `symbolic` form stand for, or else every constant."""
        if self.symbolic is None:
            return list(self.constants)
        symbols = self.symbolic.symbols
        fitted = (replace(one, symbol=symbols[one.symbol]) for one in self.constants if one.symbol in symbols)
        return [*fitted, *self.symbolic.given]

    def rounded(self, value: float) -> Decimal:
        """A number of `expr`, to the digits that its error calls for. A short one was given, and stays."""
        if self.symbolic and (digits := self.symbolic.digits.get(abs(value))):
            return padded(value, digits)
        whole = shortest(value)
        return whole if len(whole.as_tuple().digits) <= STATED_DIGITS else shortest(value, self.digits)

    def __str__(self) -> str:
        return to_text(self.expr, lambda value: as_text(self.rounded(value)))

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
