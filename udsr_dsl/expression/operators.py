"""The built-in operators. None is protected: outside its domain each gives NaN or an infinity."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

# Instruction codes, as plain integers so that compiled kernels can branch on them.
ADD, SUB, MUL, DIV, POW = range(5)
NEG, INV, SQUARE, CUBE, SQRT, CBRT, EXP, LOG, SIN, COS, TAN, TANH, ASIN, ACOS, ATAN, ABS = range(5, 21)


@dataclass(frozen=True)
class Operator:
    """`invertible`: an operand follows from the result and the other operand. `undoes`: its inverse pair.

    `unit_powers` gives the result's unit as powers of the operands'. Without it, all are dimensionless.
    """

    name: str
    code: int
    arity: int
    apply: Callable[..., Any]
    invertible: bool
    undoes: str | None = None
    unit_powers: tuple[Fraction | int, ...] | None = None


OPERATORS: dict[str, Operator] = {
    operator.name: operator
    for operator in (
        Operator("+", ADD, 2, np.add, True, unit_powers=(1, 0)),
        Operator("-", SUB, 2, np.subtract, True, unit_powers=(1, 0)),
        Operator("*", MUL, 2, np.multiply, True, unit_powers=(1, 1)),
        Operator("/", DIV, 2, np.divide, True, unit_powers=(1, -1)),
        Operator("^", POW, 2, np.power, False),
        Operator("neg", NEG, 1, np.negative, True, "neg", unit_powers=(1,)),
        Operator("inv", INV, 1, np.reciprocal, True, "inv", unit_powers=(-1,)),
        Operator("square", SQUARE, 1, np.square, False, "sqrt", unit_powers=(2,)),
        Operator("cube", CUBE, 1, lambda u: u * u * u, True, "cbrt", unit_powers=(3,)),
        Operator("sqrt", SQRT, 1, np.sqrt, True, "square", unit_powers=(Fraction(1, 2),)),
        Operator("cbrt", CBRT, 1, np.cbrt, True, "cube", unit_powers=(Fraction(1, 3),)),
        Operator("exp", EXP, 1, np.exp, True, "log"),
        Operator("log", LOG, 1, np.log, True, "exp"),
        Operator("sin", SIN, 1, np.sin, False, "asin"),
        Operator("cos", COS, 1, np.cos, False, "acos"),
        Operator("tan", TAN, 1, np.tan, False, "atan"),
        Operator("tanh", TANH, 1, np.tanh, True),
        Operator("asin", ASIN, 1, np.arcsin, True, "sin"),
        Operator("acos", ACOS, 1, np.arccos, True, "cos"),
        Operator("atan", ATAN, 1, np.arctan, True, "tan"),
        Operator("abs", ABS, 1, np.abs, False, unit_powers=(1,)),
    )
}

TRIG = frozenset({"sin", "cos", "tan", "asin", "acos", "atan"})
