"""A spec as written: statements with their spans, and names not yet resolved."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeGuard, TypeVar

from udsr_dsl.errors import Span
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, walk
from udsr_dsl.language.rules.kinds import Rule

# The holes that stand for the LINEARs of a model are this, followed by 1, 2 and so on.
STANDING_LINEAR = "?LINEAR"


def is_hole(name: str) -> bool:
    return name.startswith("?")


def is_standing_linear(name: str) -> bool:
    return name.startswith(STANDING_LINEAR)


def named_nodes(expr: Expr) -> Iterator[Symbol | Apply]:
    return (node for node in walk(expr) if not isinstance(node, Number))


class Word(NamedTuple):
    """A name, an operator or a literal. `**` is spelt `^` here, and a literal as `number_name` gives it."""

    text: str
    span: Span


class Value(NamedTuple):
    """A formula and all of its text."""

    expr: Expr
    span: Span


class Interval(NamedTuple):
    low: Value
    high: Value
    span: Span


class UnitText(NamedTuple):
    """`expr` holds names of units, numbers, `*`, `/` and `^`. It is None for the unit `?`."""

    expr: Expr | None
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


def parts(basis: Basis) -> Iterator[Word | Terms | Monomials | Fourier]:
    """The operands of all the `+` and `*` in a basis."""
    if isinstance(basis, Combination):
        yield from parts(basis.left)
        yield from parts(basis.right)
    else:
        yield basis


class Use(NamedTuple):
    source: str
    is_file: bool
    span: Span


class ColumnLine(NamedTuple):
    """`of` is the column whose errors a `sigma` holds, if the line names one."""

    role: str
    name: Word
    header: str
    span: Span
    unit: UnitText | None = None
    range: Interval | None = None
    of: Word | None = None

    @property
    def keyword(self) -> str:
        return self.role


class FormulaLine(NamedTuple):
    """A `const`, a `feature` or a `def`."""

    keyword: str
    name: Word
    parameters: tuple[Word, ...]
    body: Expr
    unit: UnitText | None = None


class ParamLine(NamedTuple):
    """`per_group` is the place of those words."""

    name: Word
    start: Value | None
    prior: Value | None
    unit: UnitText | None
    range: Interval | None
    per_group: Span | None

    @property
    def keyword(self) -> str:
        return "param"


class UnitLine(NamedTuple):
    name: Word
    body: Expr


class NoiseLine(NamedTuple):
    """`extras` are the words after `with`."""

    name: Word
    extras: tuple[Word, ...] = ()


class HoldoutLine(NamedTuple):
    """A `share` of the rows or of the groups, the groups with these `labels`, or a `column` in a `range`."""

    text: str
    span: Span
    share: float = 0.0
    by_group: bool = False
    labels: tuple[str, ...] = ()
    column: Word | None = None
    range: Interval | None = None


class InitialLine(NamedTuple):
    """The `values` of some states at the start, which is `at` a time or else the first row."""

    names: tuple[Word, ...]
    values: tuple[Value, ...]
    at: Value | None


class SetLine(NamedTuple):
    name: Word
    members: tuple[Word, ...]


class BasisLine(NamedTuple):
    name: Word
    basis: Basis


Declaration = FormulaLine | ParamLine | SetLine | BasisLine


class Linear(NamedTuple):
    """`bare`: written without parentheses."""

    basis: Basis
    max_terms: int | None
    bare: bool
    span: Span
    range: Interval | None = None


class Const(NamedTuple):
    """`CONST(range = ...)`."""

    range: Interval
    span: Span


Entry = Word | Const | Linear


class EquationLine(NamedTuple):
    """A `model` or a `guess`. `right` calls each of `linears` by its name, as a hole without arguments."""

    keyword: str
    left: Expr
    right: Expr
    linears: Mapping[str, Linear]
    left_span: Span
    span: Span
    name: Word | None = None


class Alternative(NamedTuple):
    """One right side of a production rule. Each CONST and LINEAR in it is a symbol that `items` explains."""

    left: Word
    right: Expr
    items: Mapping[str, Entry]
    span: Span


class PropertyLine(NamedTuple):
    """`values` and `names` follow the subject in the order written. A point gives one of each."""

    kind: str
    subject: Value
    values: tuple[Value, ...]
    names: tuple[Word, ...]
    text: str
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


Item = Entry | Alternative | PropertyLine | RuleLine | ComponentLine | LimitLine


class Block(NamedTuple):
    """A statement such as `library { }`. `change` is `+=`, `-=` or empty."""

    keyword: str
    change: str
    items: tuple[Item, ...]
    span: Span


def items_of(
    blocks: Iterable[Block], clear: Callable[[Block], object] | None = None
) -> Iterator[tuple[Block, Any]]:
    """The items to merge, in order. `clear` is called before those of a block without `+=` or `-=`."""
    for block in blocks:
        if clear and not block.change:
            clear(block)
        for item in block.items:
            yield block, item


class HoleBlock(NamedTuple):
    """`name` starts with `?`."""

    name: Word
    blocks: tuple[Block, ...]


Setting = UnitLine | NoiseLine | HoldoutLine | InitialLine
Statement = Use | ColumnLine | Declaration | Setting | EquationLine | Block | HoleBlock

_Line = TypeVar("_Line")


_KEYWORDS = {UnitLine: "unit", NoiseLine: "noise", SetLine: "set", BasisLine: "basis", HoleBlock: "hole"}


def heading_of(line: Statement) -> Word:
    """The word that a statement starts with, and a place to point at."""
    if isinstance(line, Use | HoldoutLine):
        return Word("use" if isinstance(line, Use) else "holdout", line.span)
    if isinstance(line, InitialLine):
        return Word("initial", line.names[0].span)
    if isinstance(line, ColumnLine | EquationLine | Block):
        return Word(line.keyword, line.span)
    return Word(
        line.keyword if isinstance(line, FormulaLine | ParamLine) else _KEYWORDS[type(line)], line.name.span
    )


def has_role(line: Statement, *roles: str) -> TypeGuard[ColumnLine]:
    return isinstance(line, ColumnLine) and line.role in roles


def starts_afresh(line: Statement) -> bool:
    """Whether this statement declines the library and rules that a spec without `use` would get."""
    return isinstance(line, Block) and (
        line.keyword == "grammar" or (line.keyword, line.change) == ("library", "")
    )


@dataclass(frozen=True)
class Program:
    """The statements of a spec and, before them, of the files it starts from.

    `unread` holds the words of lines that had faults. Whatever such a line would have declared is missing,
    and that is not reported as a further fault. `start` is the first line of the spec itself. `implied` is
    the file that was taken for want of a `use`. `texts` holds every file's text, the spec's own under "".
    """

    inherited: tuple[Statement, ...]
    own: tuple[Statement, ...]
    unread: frozenset[str]
    start: Span
    implied: str | None = None
    family: str = "formulas"
    texts: Mapping[str, str] = field(default_factory=dict)

    @property
    def statements(self) -> tuple[Statement, ...]:
        return self.inherited + self.own

    @property
    def columns(self) -> list[ColumnLine]:
        return [line for line in self.statements if isinstance(line, ColumnLine)]

    @property
    def declarations(self) -> list[Declaration]:
        return [line for line in self.statements if isinstance(line, Declaration)]

    def each(self, kind: type[_Line]) -> list[_Line]:
        return [line for line in self.statements if isinstance(line, kind)]

    def blocks(self, keyword: str) -> list[Block]:
        return [line for line in self.statements if isinstance(line, Block) and line.keyword == keyword]

    def column_lines(self, role: str) -> list[ColumnLine]:
        return [line for line in self.columns if line.role == role]

    def equation_lines(self, keyword: str) -> list[EquationLine]:
        return [line for line in self.each(EquationLine) if line.keyword == keyword]

    def rewritten(self, change: Callable[[Statement], Statement | None]) -> Program:
        """With each statement as `change` has it, or without it for None."""
        inherited, own = (tuple(filter(None, map(change, lines))) for lines in (self.inherited, self.own))
        return replace(self, inherited=inherited, own=own)


def with_column(program: Program, role: str, header: str, name: str | None = None) -> Program:
    """Give a role to a column that the caller supplies. One that the spec declares keeps its name and unit.

    Without a `name`, it is whichever column has that role, or else a new one that is named by its header.
    """

    def is_it(line: Statement) -> TypeGuard[ColumnLine]:
        return has_role(line, role) and name in (None, line.name.text)

    if any(map(is_it, program.statements)):
        return program.rewritten(lambda line: line._replace(header=header) if is_it(line) else line)
    added = ColumnLine(role, Word(name or header, program.start), header, program.start)
    return replace(program, own=(*program.own, added))
