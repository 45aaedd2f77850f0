"""A spec joined to the columns of a table: every name resolved, every set and basis listed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from udsr_dsl.errors import Span
from udsr_dsl.expression.tree import Definition, Expr
from udsr_dsl.language.rules import Rule
from udsr_dsl.language.settings import Pipeline, Stop


@dataclass(frozen=True)
class Column:
    """`name` is the column in the spec and in tokens, `symbol` in printed formulas, `header` in the table."""

    name: str
    header: str
    symbol: str
    span: Span | None = None


class Kind(Enum):
    OPERATOR = "operator"
    DEF = "def"
    INPUT = "input"
    FEATURE = "feature"
    KNOWN = "known number"
    CONST = "CONST"
    LINEAR = "LINEAR"


@dataclass(frozen=True)
class Token:
    """One entry of the library. Several LINEAR tokens, each with its own basis, share the name LINEAR.

    `value` belongs to a known number: a literal, `pi` or a const. `basis` and `max_terms` belong to
    LINEAR. The terms are distinct, simplest first where generated, and may name features, consts and defs.
    """

    name: str
    kind: Kind
    arity: int = 0
    value: float = 0.0
    basis: tuple[Expr, ...] = ()
    max_terms: int | None = None
    span: Span | None = None


@dataclass(frozen=True)
class BoundSpec:
    """`definitions` holds defs, features and consts, with bodies written out to operators, inputs and `pi`.

    No parameter of a def there shares a name with an input. `rules` holds at most one Length, Depth and
    PreferLength. `library_span` is the statement that last replaced the library. `target` is None, and
    `assumed_inputs` true, only when no table was given and the spec does not name them.
    """

    target: Column | None
    inputs: tuple[Column, ...]
    tokens: tuple[Token, ...]
    definitions: Mapping[str, Definition]
    rules: tuple[Rule, ...]
    pipeline: Pipeline
    stop: Stop
    library_span: Span
    assumed_inputs: bool = False
