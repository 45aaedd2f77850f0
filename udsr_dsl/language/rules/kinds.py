"""The lines of a `constraints` block, with every set resolved to the names of its tokens."""

from __future__ import annotations

from dataclasses import dataclass, field

from udsr_dsl.errors import Span

Names = frozenset[str]

MAX_LENGTH = 200
DEFAULT_LENGTH = 30


@dataclass(frozen=True)
class Rule:
    """`text` is the rule as written, on one line. Rules compare by meaning, wherever they stand."""

    span: Span = field(compare=False, repr=False, kw_only=True)
    text: str = field(compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Length(Rule):
    low: int
    high: int


@dataclass(frozen=True)
class Depth(Rule):
    low: int
    high: int


@dataclass(frozen=True)
class Count(Rule):
    """`at most`, `at least` and `exactly`. `at least` has `MAX_LENGTH` as its upper end."""

    names: Names
    low: int
    high: int


@dataclass(frozen=True)
class NotUnder(Rule):
    """`no A under B`, and `no nested A` with the same set twice."""

    inner: Names
    outer: Names


@dataclass(frozen=True)
class NotDirectlyUnder(Rule):
    inner: Names
    outer: Names


@dataclass(frozen=True)
class NotBeside(Rule):
    one: Names
    other: Names


@dataclass(frozen=True)
class NeedsAncestor(Rule):
    """`A only under B`."""

    inner: Names
    outer: Names


@dataclass(frozen=True)
class OnlyUnder(Rule):
    """`only A under B`."""

    inner: Names
    outer: Names


@dataclass(frozen=True)
class Exclusive(Rule):
    """Tokens from at most one of the groups. Each comma-separated item is a group."""

    groups: frozenset[Names]


@dataclass(frozen=True)
class InvertibleAbove(Rule):
    names: Names


@dataclass(frozen=True)
class NoInversePairs(Rule):
    pass


@dataclass(frozen=True)
class NoConstantOperands(Rule):
    pass


@dataclass(frozen=True)
class ConstantsCarryUnits(Rule):
    """CONST and the coefficients of LINEAR take whatever unit their place needs."""


@dataclass(frozen=True)
class PreferLength(Rule):
    length: int


@dataclass(frozen=True)
class PreferUniformArity(Rule):
    pass


@dataclass(frozen=True)
class PreferTokens(Rule):
    """`prefer A by k` multiplies the odds of each token of A by k."""

    names: Names
    factor: float


SOFT_RULES = (PreferLength, PreferUniformArity, PreferTokens)
