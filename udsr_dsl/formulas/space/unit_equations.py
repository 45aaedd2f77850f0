"""The exact check on the units of a whole expression, for when some of its leaves have open dimensions.

A `?` param, a CONST that carries units and a LINEAR are each an unknown. The tokens put linear equations
on them, which are solved by elimination, and then each LINEAR tries the dimensions of its terms.

A row of `equations` is a form: a constant, then a factor for each unknown. The rows are, in turn: one
solved equation for each unknown, a stack of operands, and a few of bookkeeping.
"""

from __future__ import annotations

import numpy as np

from udsr_dsl.formulas.space import unit_tables as u
from udsr_dsl.formulas.space.unit_tables import WILD, UnitTables
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.modular import minus, plus, times

# Rows counted from the end. Those from _TOKEN on have an entry for each LINEAR, from last to first.
_RESULT, _ZERO, _EXPONENTS, _TOKEN, _UNKNOWN, _TRIED, _PIVOT, CHOSEN = range(-8, 0)
_MOST_TRIES = 50_000  # it takes four or more LINEARs in one product to come near this


def new_equations(units: UnitTables, width: int) -> np.ndarray:
    size = 2 + units.params + width
    return np.zeros((2 * size - _RESULT, size), np.int64)


@helper
def _require(equations: np.ndarray, size: int) -> int:
    """Add the equation in row _ZERO. Returns the unknown that it settles, 0 for none, -1 for a clash."""
    keep_apart()
    zero = equations[_ZERO]
    for j in range(size - 1, 0, -1):
        factor, pivot = zero[j], equations[j, j]
        if factor and not pivot:
            for k in range(j + 1):
                equations[j, k] = zero[k]
            return j
        if factor:
            for k in range(j + 1):
                zero[k] = minus(times(zero[k], pivot), times(equations[j, k], factor))
    return -1 if zero[0] else 0


@inlined
def _apply(
    units: UnitTables, equations: np.ndarray, form: int, top: int, arity: int, size: int, out: int
) -> None:
    for k in range(size):
        equations[out, k] = units.forms[form, k] if k <= units.params else 0
    for i in range(arity):
        factor = units.forms[form, 1 + units.params + i]
        for k in range(size if factor else 0):
            equations[out, k] = plus(equations[out, k], times(factor, equations[top - 1 - i, k]))


@inlined
def _pose(units: UnitTables, equations: np.ndarray, tokens: np.ndarray, size: int) -> int:
    """Enter every token's equations. Returns how many LINEARs are open, or -1 if the units clash."""
    bottom = top = equations.shape[1]
    fresh, linears = units.params, 0
    for t in range(len(tokens) - 1, -2, -1):
        token = tokens[t] if t >= 0 else len(units.tokens) - 1
        about = units.tokens[token]
        for form in range(about[u.FORMS], about[u.FORMS + 1]):
            is_result = form == about[u.FORMS]
            _apply(units, equations, form, top, about[u.ARITY], size, _RESULT if is_result else _ZERO)
            if not is_result and _require(equations, size) < 0:
                return -1
        if about[u.RAISES]:
            exponent = equations[_EXPONENTS, top - 2 - bottom]
            for k in range(size):
                equations[_ZERO if exponent == WILD else _RESULT, k] = times(
                    equations[top - 1, k], abs(exponent)
                )
            if exponent == WILD and _require(equations, size) < 0:
                return -1
        elif about[u.FRESH]:
            fresh += 1
            equations[_RESULT, fresh] = 1
            if about[u.DOMAIN] < about[u.DOMAIN + 1]:
                equations[_TOKEN, linears], equations[_UNKNOWN, linears] = token, fresh
                linears += 1
        top += 1 - about[u.ARITY]
        equations[_EXPONENTS, top - 1 - bottom] = about[u.EXPONENT]
        for k in range(size):
            equations[top - 1, k] = equations[_RESULT, k]
    return linears


@helper
def solve_units(units: UnitTables, equations: np.ndarray, tokens: np.ndarray, skip: int) -> bool:
    """Whether the units can agree in more than `skip` ways, which differ in the dimensions of the LINEARs.

    If so, `equations[CHOSEN]` holds those dimensions in the next such way.
    """
    keep_apart()
    size = 1 + units.params
    for token in tokens:
        size += units.tokens[token, u.FRESH]
    for j in range(size):
        equations[j, j] = 0
    linears, k = _pose(units, equations, tokens, size), 0
    if linears <= 0:
        return linears == 0 and skip == 0
    equations[_TRIED, 0] = equations[_PIVOT, 0] = 0
    for _ in range(_MOST_TRIES):
        equations[equations[_PIVOT, k], equations[_PIVOT, k]] = 0  # take back this LINEAR's last choice
        about = units.tokens[equations[_TOKEN, k]]
        if about[u.DOMAIN] + equations[_TRIED, k] == about[u.DOMAIN + 1]:
            if k == 0:
                break
            k -= 1
            continue
        equations[CHOSEN, k] = units.domains[about[u.DOMAIN] + equations[_TRIED, k]]
        equations[_TRIED, k] += 1
        for j in range(size):
            equations[_ZERO, j] = j == equations[_UNKNOWN, k]
        equations[_ZERO, 0] = minus(0, equations[CHOSEN, k])
        pivot = _require(equations, size)
        equations[_PIVOT, k] = max(0, pivot)
        if pivot >= 0 and k + 1 < linears:
            k += 1
            equations[_TRIED, k] = equations[_PIVOT, k] = 0
        elif pivot >= 0:
            if skip == 0:
                return True
            skip -= 1
    return False
