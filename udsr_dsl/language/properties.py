"""The lines of a `require` block, resolved.

Subjects and bounds are written-out formulas in working units, over the target's name, inputs, params and
calls of holes. Inputs are given by name, and their values are in working units too.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from udsr_dsl.errors import Span
from udsr_dsl.expression.tree import Expr


@dataclass(frozen=True)
class Property:
    """`text` is the line as written."""

    subject: Expr
    span: Span = field(compare=False, repr=False, kw_only=True)
    text: str = field(compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Within(Property):
    """`y > 0`, `y <= x`, `y in 0..1`. A missing bound is None; `strict` excludes the bounds themselves."""

    low: Expr | None
    high: Expr | None
    strict: bool = False


@dataclass(frozen=True)
class Monotone(Property):
    """`sign` is 1 for increasing and -1 for decreasing. Neither is strict."""

    input: str
    sign: int


@dataclass(frozen=True)
class Curved(Property):
    """`sign` is 1 for convex and -1 for concave."""

    input: str
    sign: int


@dataclass(frozen=True)
class Symmetric(Property):
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Parity(Property):
    """`sign` is 1 for even and -1 for odd."""

    input: str
    sign: int


@dataclass(frozen=True)
class ValueAt(Property):
    """`y = value at x = 0, z = 1`, for all values of the other inputs."""

    value: Expr
    point: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Limit(Property):
    """`y -> value as input -> to`. `to` and a numeric `value` may be infinite; None stands for `finite`."""

    value: Expr | None
    input: str
    to: float


@dataclass(frozen=True)
class Depends(Property):
    inputs: tuple[str, ...]
