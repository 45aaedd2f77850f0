"""A spec joined to the columns of a table: every name resolved, every set and basis listed.

Everything here is in working units: one coherent system, in which a dimensionally consistent formula needs
no conversion factor. Only a `Conversion` knows the units that the user declared.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from udsr_dsl.errors import Span
from udsr_dsl.expression.dimensions import DIMENSIONLESS, Dimension
from udsr_dsl.expression.tree import Apply, Definition, Expr
from udsr_dsl.language.properties import Property
from udsr_dsl.language.rules import Rule
from udsr_dsl.language.settings import Pipeline, Stop
from udsr_dsl.language.unit import Unit

if TYPE_CHECKING:
    import numpy as np

_Values = TypeVar("_Values", float, "np.ndarray")

Range = tuple[float, float]
UNBOUNDED: Range = (-math.inf, math.inf)

WHOLE = Apply("?", ())  # the model of a spec that states none: one hole, which is the whole formula


def argument(position: int) -> str:
    """The symbol that stands for an argument in a hole's written-out definitions."""
    return f"${position}"


@dataclass(frozen=True)
class Conversion:
    """A declared unit, as written. A value in it is `scale * value + offset` in working units.

    `scale` is exactly 1 wherever the declared unit is the working one. `in_si` says for a reader what
    the unit was taken to be, such as `1000 m`.
    """

    text: str = ""
    dimension: Dimension = DIMENSIONLESS
    scale: float = 1.0
    offset: float = 0.0
    in_si: str = field(default="", compare=False)

    def declared(self, working: _Values) -> _Values:
        """A value in working units, in this unit."""
        return (working - self.offset) / self.scale

    def without_offset(self) -> Conversion:
        """The unit of a difference, such as a standard deviation."""
        return replace(self, offset=0.0, in_si=self.in_si.partition(",")[0])


@dataclass(frozen=True)
class Column:
    """`name` is the column in the spec and in tokens, `symbol` in printed formulas, `header` in the table."""

    name: str
    header: str
    symbol: str
    span: Span | None = None
    unit: Conversion = Conversion()
    range: Range | None = None


@dataclass(frozen=True)
class Param:
    """`prior` is the width of a Gaussian about `start`.

    A `?` unit has no text and no scale. Its dimension is what the model implies, which may hold unknowns
    that only a whole formula settles; each is named after a `?` param.
    """

    name: str
    symbol: str
    start: float | None = None
    prior: float | None = None
    range: Range = UNBOUNDED
    per_group: bool = False
    unit: Conversion = Conversion()
    infer_unit: bool = False
    span: Span | None = None


class Kind(Enum):
    OPERATOR = "operator"
    DEF = "def"
    INPUT = "input"
    FEATURE = "feature"
    PARAM = "param"
    ARGUMENT = "argument"
    KNOWN = "known number"
    CONST = "CONST"
    LINEAR = "LINEAR"


@dataclass(frozen=True)
class Token:
    """One entry of a library. Several LINEAR tokens, each with its own basis, share the name LINEAR.

    `value` belongs to a known number: a literal, `pi` or a const. `basis` and `max_terms` belong to
    LINEAR. The terms are distinct, simplest first where generated, and may name anything that the hole's
    `definitions` hold. `range` bounds a CONST, or each coefficient of a LINEAR.
    """

    name: str
    kind: Kind
    arity: int = 0
    value: float = 0.0
    basis: tuple[Expr, ...] = ()
    max_terms: int | None = None
    range: Range = UNBOUNDED
    span: Span | None = None


@dataclass(frozen=True)
class Production:
    """`left -> token(children)`. `token` is a position in the hole's tokens; the rest are nonterminals."""

    left: int
    token: int
    children: tuple[int, ...]


@dataclass(frozen=True)
class Grammar:
    """A tree grammar with one token to a production. It starts at nonterminal 0, and each one can end."""

    productions: tuple[Production, ...]
    span: Span


@dataclass(frozen=True)
class Hole:
    """One tree that the search fills in.

    `name` starts with `?`, and is both the function that `BoundSpec.model` calls and the unknown that
    stands for the hole's dimension. A LINEAR that stands in a model is a hole too, with that one token.

    `definitions` writes this hole's tokens and terms out, in one pass of `write_out`, to built-in operators,
    numbers, `pi`, inputs, params, a def's parameters and `argument(i)`. No parameter of a def shares a name
    with any of the others. `arguments` holds the dimension of each argument.

    `rules` holds at most one Length, Depth and PreferLength. `library_span` is the statement that last
    replaced the library.
    """

    name: str
    tokens: tuple[Token, ...]
    definitions: Mapping[str, Definition]
    rules: tuple[Rule, ...]
    library_span: Span
    arguments: tuple[Dimension, ...] = ()
    grammar: Grammar | None = None


@dataclass(frozen=True)
class Units:
    """Present when the target has a unit, which makes dimensional consistency a rule.

    `relations` are the forms, over holes and `?` params, that the model needs to vanish; they are
    consistent. `system` holds independent declared units that are exactly working units, and that span
    every declared dimension. `span` is the target's unit. `coherent` holds the units from which
    `unit_system.describe` names a dimension.
    """

    relations: tuple[Dimension, ...]
    system: tuple[Conversion, ...]
    span: Span
    coherent: tuple[Unit, ...] = ()


@dataclass(frozen=True)
class Guess:
    """`written` names defs, features and consts as the user did; `expr` is the target, written out."""

    written: Expr
    expr: Expr
    text: str
    span: Span


@dataclass(frozen=True)
class Holdout:
    """A `share` of the rows or of the groups, the groups with these `labels`, or a `column` in a `range`."""

    text: str
    span: Span
    share: float = 0.0
    by_group: bool = False
    labels: tuple[str, ...] = ()
    column: str | None = None
    range: Range = UNBOUNDED


@dataclass(frozen=True)
class BoundSpec:
    """`model` is the target's value, written out, with a call of each of `holes` at least once.

    The arguments of a hole hold no hole. In `model` and in a guess, each `Symbol("CONST")` is a fitted
    number of its own. A number that stands for a const keeps its dimension. `stated_model` is the right
    side as the user wrote it, and None if there is no `model` statement. `stated_left` is its
    left side.

    `definitions` holds the defs, features and consts, written out. `notes` are things that a result must
    say, each a sentence. `target` is None, and `assumed_inputs` true, only when no table was given and the
    spec does not name them.
    """

    target: Column | None
    inputs: tuple[Column, ...]
    holes: tuple[Hole, ...]
    definitions: Mapping[str, Definition]
    pipeline: Pipeline
    stop: Stop
    assumed_inputs: bool = False
    model: Expr = WHOLE
    stated_model: Expr | None = None
    model_span: Span | None = None
    params: tuple[Param, ...] = ()
    sigma: Column | None = None
    weight: Column | None = None
    group: Column | None = None
    noise: str = "gaussian"
    units: Units | None = None
    properties: tuple[Property, ...] = ()
    guesses: tuple[Guess, ...] = ()
    notes: tuple[str, ...] = ()
    stated_left: Expr | None = None
    model_carries_units: bool = False  # whether a CONST in the model or a guess may have a unit
    holdout: Holdout | None = None

    @cached_property
    def tokens(self) -> tuple[Token, ...]:
        """The tokens of every hole in turn. An expression lists each hole's tree in that same order."""
        return tuple(token for hole in self.holes for token in hole.tokens)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(dict.fromkeys(rule for hole in self.holes for rule in hole.rules))
