"""A spec as written: statements with their spans, and names not yet resolved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from udsr_dsl.errors import Span
from udsr_dsl.expression.tree import Expr
from udsr_dsl.language.rules import Rule


class Word(NamedTuple):
    """A name, an operator or a literal. `**` is spelt `^` here, and a literal as `number_name` gives it."""

    text: str
    span: Span


class Terms(NamedTuple):
    terms: tuple[Expr, ...]
    span: Span


class Monomials(NamedTuple):
    """Up to a total `degree`, or else with every power of each variable within `powers`."""

    variables: tuple[Expr, ...]
    degree: int
    powers: tuple[int, int] | None
    span: Span


class Fourier(NamedTuple):
    variable: Expr
    period: Expr
    order: int
    span: Span


class Combination(NamedTuple):
    operator: str
    left: Basis
    right: Basis
    span: Span


Basis = Word | Terms | Monomials | Fourier | Combination


class Use(NamedTuple):
    source: str
    is_file: bool
    span: Span


class ColumnLine(NamedTuple):
    role: str
    name: Word
    header: str
    span: Span


class FormulaLine(NamedTuple):
    """A `const`, a `feature` or a `def`."""

    keyword: str
    name: Word
    parameters: tuple[Word, ...]
    body: Expr


class SetLine(NamedTuple):
    name: Word
    members: tuple[Word, ...]


class BasisLine(NamedTuple):
    name: Word
    basis: Basis


Declaration = FormulaLine | SetLine | BasisLine


class Linear(NamedTuple):
    """`bare`: written without parentheses."""

    basis: Basis
    max_terms: int | None
    bare: bool
    span: Span


class RuleLine(NamedTuple):
    """The rule is `kind(*sides, *numbers)` once the sides are resolved."""

    kind: type[Rule]
    sides: tuple[tuple[Word, ...], ...]
    numbers: tuple[float, ...]
    text: str
    span: Span


class ComponentLine(NamedTuple):
    name: Word
    settings: tuple[tuple[str, float | str], ...]


class LimitLine(NamedTuple):
    """`value` is in seconds or evaluations. Only a line that removes a limit may leave it out."""

    name: Word
    value: float | None


Item = Word | Linear | RuleLine | ComponentLine | LimitLine


class Block(NamedTuple):
    """A `library`, `constraints`, `pipeline` or `stop`. `change` is `+=`, `-=` or empty."""

    keyword: str
    change: str
    items: tuple[Item, ...]
    span: Span


Statement = Use | ColumnLine | Declaration | Block


@dataclass(frozen=True)
class Program:
    """The statements of a spec and, before them, of the files it starts from.

    `unread` holds the words of lines that had faults. Whatever such a line would have declared is missing,
    and that is not reported as a further fault. `start` is the first line of the spec itself.
    """

    inherited: tuple[Statement, ...]
    own: tuple[Statement, ...]
    unread: frozenset[str]
    start: Span

    @property
    def statements(self) -> tuple[Statement, ...]:
        return self.inherited + self.own

    @property
    def columns(self) -> list[ColumnLine]:
        return [line for line in self.statements if isinstance(line, ColumnLine)]

    @property
    def declarations(self) -> list[Declaration]:
        return [line for line in self.statements if isinstance(line, Declaration)]

    def blocks(self, keyword: str) -> list[Block]:
        return [line for line in self.statements if isinstance(line, Block) and line.keyword == keyword]
