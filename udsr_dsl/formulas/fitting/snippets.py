"""Written-out formulas as lists of instructions."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from udsr_dsl.expression.operators import NAMED_POWERS, OPERATORS
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, evaluate, is_numeric
from udsr_dsl.formulas.fitting.workspace import NUMBER, PARAMETER


class Snippet:
    """`known` gives the operand of anything that needs no instruction, and `slots` those of the parameters.

    A part that occurs twice is computed once.
    """

    def __init__(self, known: Callable[[Expr], int | None], slots: Mapping[str, int]) -> None:
        self._known, self._slots = known, slots
        self._done: dict[Expr, int] = {}
        self.instructions: list[tuple[int, int, int]] = []
        self.numbers: list[float] = []

    def emit(self, code: int, left: int = 0, right: int = 0, number: float = 0.0) -> int:
        self.instructions.append((code, left, right))
        self.numbers.append(number)
        return len(self.instructions) - 1

    def add(self, expr: Expr) -> int:
        if (operand := self._done.get(expr)) is None:
            operand = self._done[expr] = self._add(expr)
        return operand

    def _add(self, expr: Expr) -> int:
        if (operand := self._known(expr)) is not None:
            return operand
        match expr:
            case Number(value):
                return self.emit(NUMBER, number=value)
            case Symbol(name):
                return (
                    self.emit(NUMBER, number=np.pi) if expr == PI else self.emit(PARAMETER, self._slots[name])
                )
            case Apply("^", (base, exponent)) if is_numeric(exponent):
                if name := NAMED_POWERS.get(float(evaluate(exponent, {})), ""):
                    return self.add(call(name, base))
        operands = [self.add(arg) for arg in expr.args]
        return self.emit(OPERATORS[expr.name].code, operands[0], operands[-1])
