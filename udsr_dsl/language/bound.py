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
from typing import Any

from udsr_dsl.errors import Span
from udsr_dsl.expression.tree import Apply, Definition, Expr
from udsr_dsl.language.properties import Property
from udsr_dsl.language.rules.kinds import Rule
from udsr_dsl.language.settings import Pipeline, Stop
from udsr_dsl.units.dimensions import Dimension
from udsr_dsl.units.system import UNITLESS, Conversion, Units

Range = tuple[float, float]
UNBOUNDED: Range = (-math.inf, math.inf)

WHOLE = Apply("?", ())  # the model of a spec that states none: one hole, which is the whole formula


def argument(position: int) -> str:
    """The symbol that stands for an argument in a hole's written-out definitions."""
    return f"${position}"


@dataclass(frozen=True)
class Column:
    """`name` is the column in the spec and in tokens, `symbol` in printed formulas, `header` in the table."""

    name: str
    header: str
    symbol: str
    span: Span | None = None
    unit: Conversion = UNITLESS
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
    unit: Conversion = UNITLESS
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

    @property
    def productions(self) -> tuple[Production, ...]:
        """Those of its grammar. Without one, any token may stand anywhere."""
        free = (Production(0, t, (0,) * token.arity) for t, token in enumerate(self.tokens))
        return self.grammar.productions if self.grammar else tuple(free)


@dataclass(frozen=True)
class Guess:
    """`written` names defs, features and consts as the user did; `expr` is the target, written out."""

    written: Expr
    expr: Expr
    text: str
    span: Span
    name: str | None = None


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
class Equation:
    """One target, what is known of its form, and how it was measured.

    `model` is the target's value, written out. The arguments of a hole hold no hole. In `model` and in a
    guess, each `Symbol("CONST")` is a fitted number of its own. A number that stands for a const keeps its
    dimension. `stated_left` and `stated_model` are the two sides as the user wrote them, and None without a
    `model` statement. `target` is None only when no table was given and the spec does not name it.
    """

    target: Column | None
    model: Expr = WHOLE
    stated_model: Expr | None = None
    stated_left: Expr | None = None
    model_span: Span | None = None
    sigma: Column | None = None
    weight: Column | None = None
    noise: str = "gaussian"
    chooses_noise: bool = False  # whether the run may find outliers, or the noise to be relative
    with_scatter: bool = False
    with_outliers: bool = False


@dataclass(frozen=True)
class BoundSpec:
    """The `equations` share the inputs, params and holes, and between them call each hole at least once.

    `definitions` holds the defs, features and consts, written out. `notes` are things that a result must
    say, each a sentence. `assumed_inputs` is true only when no table was given and the spec names no inputs.
    """

    equations: tuple[Equation, ...]
    inputs: tuple[Column, ...]
    holes: tuple[Hole, ...]
    definitions: Mapping[str, Definition]
    pipeline: Pipeline
    stop: Stop
    assumed_inputs: bool = False
    params: tuple[Param, ...] = ()
    group: Column | None = None
    units: Units | None = None
    properties: tuple[Property, ...] = ()
    guesses: tuple[Guess, ...] = ()
    notes: tuple[str, ...] = ()
    model_carries_units: bool = False  # whether a CONST in the model or a guess may have a unit
    holdout: Holdout | None = None
    input_sigmas: Mapping[str, Column] = field(default_factory=dict)  # by the input's name

    @property
    def equation(self) -> Equation:
        """For code that handles one equation only. With several it fails, so that none is ignored."""
        (only,) = self.equations
        return only

    @property
    def target(self) -> Column:
        """That of the one equation, in a spec that is bound to a table."""
        assert self.equation.target is not None
        return self.equation.target

    def with_equation(self, **changes: Any) -> BoundSpec:
        return replace(self, equations=(replace(self.equation, **changes),))

    @cached_property
    def tokens(self) -> tuple[Token, ...]:
        """The tokens of every hole in turn. An expression lists each hole's tree in that same order."""
        return tuple(token for hole in self.holes for token in hole.tokens)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(dict.fromkeys(rule for hole in self.holes for rule in hole.rules))
