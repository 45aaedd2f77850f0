"""What the record of an operator says. The records themselves are in `operators`.

Most parts are short formulas in Python's notation, which `tree.parsed` reads. They may call any operator. In
them `u` and `v` are the operands, `y` is the result, and `du` and `dv` are the operands' derivatives.
"""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np

OPERANDS = ("u", "v")
REALS = (-math.inf, math.inf)
# Arithmetic, for any kind of number. Intervals, series and rounding bounds are built on it, so each has its
# own code for these operators.
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "neg": operator.neg,
    "inv": lambda u: 1 / u,
    "square": lambda u: u * u,
    "cube": lambda u: u * u * u,
}

# From the ends of some intervals, as [end, interval], the lowest and the highest value at a turning point
# inside each. NaN stands for none, and an infinity for a pole.
Extremes = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Operator:
    """`code` is its instruction in compiled programs, and `apply` gives its value by NumPy."""

    name: str
    code: int
    apply: Callable[..., Any]
    # The derivative of `y`. `u / abs(u)` is undefined at 0 in a proof, and takes one side there in a fit.
    slope: str
    # Each operand, from `y` and the other. It names `y` once, since a CONST that stood twice would be two
    # numbers. Empty if the result does not settle the operand, or if no formula gives it.
    inverse: tuple[str, ...]
    # The result's unit as powers of the operands'. None if all are dimensionless.
    unit_powers: tuple[Fraction | int, ...] | None
    # Simpler formulas that have its zeros between them, or `y` if there are none.
    zeros: tuple[str, ...]
    # Its value in the functions of `numerics.elementary`. Without it, the C library is called on each lane.
    lanes: str | None = None
    lanes_inverse: str | None = None  # where compiled code has a more accurate form of `inverse`
    arity: int = 1
    alike: bool = False  # its operands have one unit
    pole: str | None = None  # it has no value where this is 0
    undoes: str | None = None  # the other of a pair such as `exp` and `log`, or `sin` and `asin`
    power: Fraction | int | None = None  # it is `u` to this power

    @property
    def invertible(self) -> bool:
        return bool(self.inverse)


class Spellings(NamedTuple):
    """Code for a call of it. `sympy` is also how a formula is printed. `typeset` may have a `_subscript`."""

    sympy: str
    numpy: str
    torch: str
    c: str
    typeset: str


@dataclass(frozen=True, kw_only=True)
class Function(Operator):
    """An operator beyond arithmetic, of which the rest of the package knows only what is said here.

    One of two operands gives one of them, by the sign of their difference, and takes them in either order.
    """

    domain: tuple[float, float]
    image: tuple[float, float]
    trend: Literal[1, -1] | Extremes  # rising, falling, or where it turns
    parity: Literal[1, -1, 0]  # even, odd or neither
    exact: Mapping[int, int]  # operands at which the value is not rounded, and the value there
    # What it equals for large `u`, with `O(...)` for the terms left out. `parity` gives the other side.
    # At a finite `u`, its series follows from `slope`, unless it is `singular` somewhere: then this formula
    # serves for every positive `u`.
    expansion: str | None
    spellings: Spellings
    singular: bool = False
    near_zero: str | None = None  # its series about 0, where `slope` has no value there
    jumps: bool = False  # it is constant on either side of 0
    # The most that an error `e` in `u` can move it, for one whose slope is not always bounded or defined.
    modulus: Callable[[Any], Any] | None = None
    rounds: bool = True
    lone_zero: float = 0  # within this distance of 0 it has no other zero
    trigonometric: bool = False


def table(*records: Operator) -> dict[str, Operator]:
    """The records by name. One that is incomplete is refused here, before anything could misread it."""
    operators = {record.name: record for record in records}
    if [record.code for record in operators.values()] != list(range(len(records))):
        raise ValueError("operators need distinct names, and codes that count up from 0")
    for record in records:
        if part := _faulty_part(record, set(operators)):
            raise ValueError(f"the operator `{record.name}` lacks a sound {part}")
    return operators


def _faulty_part(record: Operator, names: set[str]) -> str | None:
    operands = OPERANDS[: record.arity]

    def reads(formula: str | None, *words: str) -> bool:
        found = set(re.findall(r"\b[A-Za-z_]\w*", formula or ""))
        return bool(formula) and found <= {*names, *operands, *words, "y", "pi"}

    sound = {
        "apply": callable(record.apply),
        "slope": reads(record.slope, "du", "dv") and all(f"d{x}" in record.slope for x in operands),
        "inverse": len(record.inverse) in (0, record.arity) and all(map(reads, record.inverse)),
        "unit_powers": record.unit_powers is None or len(record.unit_powers) == record.arity,
        "zeros": all(map(reads, record.zeros)),
        "undoes": record.undoes is None or record.undoes in names,
        "pole": record.pole is None or reads(record.pole),
    }
    if isinstance(record, Function):
        sound["trend"] = callable(record.trend) or record.trend in (1, -1)
        is_plain = math.isfinite(record.domain[1]) or record.jumps or record.arity == 2
        sound["expansion"] = is_plain or reads(record.expansion, "O")
        sound["near_zero"] = record.near_zero is None or reads(record.near_zero, "O")
        sound["spellings"] = all(record.spellings)
    else:
        sound["`Function` record"] = record.name in ARITHMETIC
    return next((part for part, is_sound in sound.items() if not is_sound), None)


def spelled(code: str, *operands: str) -> str:
    """One of a record's spellings, with code in the place of each operand."""
    return re.sub(r"\b[uv]\b", lambda match: operands[OPERANDS.index(match[0])], code)
