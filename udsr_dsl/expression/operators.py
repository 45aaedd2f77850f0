"""The built-in operators. None is protected: outside its domain each gives NaN or an infinity."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# Instruction codes, as plain integers so that compiled kernels can branch on them.
ADD, SUB, MUL, DIV, POW = range(5)
NEG, INV, SQUARE, CUBE, SQRT, CBRT, EXP, LOG, SIN, COS, TAN, TANH, ASIN, ACOS, ATAN, ABS = range(5, 21)


@dataclass(frozen=True)
class Operator:
    """`invertible`: an operand follows from the result and the other operand. `undoes`: its inverse pair."""

    name: str
    code: int
    arity: int
    apply: Callable[..., Any]
    invertible: bool
    undoes: str | None = None


OPERATORS: dict[str, Operator] = {
    operator.name: operator
    for operator in (
        Operator("+", ADD, 2, np.add, True),
        Operator("-", SUB, 2, np.subtract, True),
        Operator("*", MUL, 2, np.multiply, True),
        Operator("/", DIV, 2, np.divide, True),
        Operator("^", POW, 2, np.power, False),
        Operator("neg", NEG, 1, np.negative, True, "neg"),
        Operator("inv", INV, 1, np.reciprocal, True, "inv"),
        Operator("square", SQUARE, 1, np.square, False, "sqrt"),
        Operator("cube", CUBE, 1, lambda u: u * u * u, True, "cbrt"),
        Operator("sqrt", SQRT, 1, np.sqrt, True, "square"),
        Operator("cbrt", CBRT, 1, np.cbrt, True, "cube"),
        Operator("exp", EXP, 1, np.exp, True, "log"),
        Operator("log", LOG, 1, np.log, True, "exp"),
        Operator("sin", SIN, 1, np.sin, False, "asin"),
        Operator("cos", COS, 1, np.cos, False, "acos"),
        Operator("tan", TAN, 1, np.tan, False, "atan"),
        Operator("tanh", TANH, 1, np.tanh, True),
        Operator("asin", ASIN, 1, np.arcsin, True, "sin"),
        Operator("acos", ACOS, 1, np.arccos, True, "cos"),
        Operator("atan", ATAN, 1, np.arctan, True, "tan"),
        Operator("abs", ABS, 1, np.abs, False),
    )
}

TRIG = frozenset({"sin", "cos", "tan", "asin", "acos", "atan"})
