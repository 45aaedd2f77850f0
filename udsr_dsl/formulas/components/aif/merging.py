"""Short formulas through which alone some inputs act, found from the direction of the gradient.

If y depends on a and b only through h(a, b), its gradient in them is parallel to that of h. The chain rule
then gives the slope of y in h, so h can merge again without a new surrogate.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from udsr_dsl.expression.derivatives import derivative
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Expr, Symbol, call, evaluate
from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.formulas.components.aif.significance import compare, misfit
from udsr_dsl.formulas.components.aif.surrogate import keeps_sign

# The functions that may wrap an operand, with their derivatives.
_SLOPES = {
    name: derivative(call(name, Symbol("u")), "u") for name in ("square", "sqrt", "exp", "log", "sin", "cos")
}


@dataclass(frozen=True, eq=False)
class Variable:
    """A formula of the `members`, with its value on every row, and y's slope in it at the first rows."""

    expr: Expr
    members: tuple[int, ...]
    values: np.ndarray
    slopes: np.ndarray  # [draw, point]


@dataclass(frozen=True)
class _Operand:
    expr: Expr
    values: np.ndarray
    derivative: np.ndarray
    cost: float


def merged(variables: Sequence[Variable], operators: Collection[str], functions: bool) -> list[Variable]:
    """The fewest variables that merging pairs leads to. `functions` lets a function of one be an operand.

    Noise can favour a wrong merge, after which no other fits, so a few lines of merges are followed at once.
    """
    merges = cache(lambda one, other: list(_merges(one, other, operators, functions)))
    lines = [(0.0, list(variables))]
    while longer := [
        (total + cost, [*(v for v in line if v not in pair), variable])
        for total, line in lines
        for pair in itertools.combinations(line, 2)
        for cost, variable in merges(*pair)
    ]:
        distinct = {frozenset(line): (total, line) for total, line in longer}
        lines = sorted(distinct.values(), key=lambda option: option[0])[: tuning.LINES]
    return sorted(lines[0][1], key=lambda variable: variable.members)


def _operands(variable: Variable, operators: Collection[str], functions: bool) -> Iterator[_Operand]:
    expr, near = variable.expr, variable.values[: variable.slopes.shape[1]]
    yield _Operand(expr, variable.values, np.ones(len(near)), 1.0)
    for name, slope in _SLOPES.items() if functions else ():
        by_product = name == "square" and name not in operators and "*" in operators
        values = OPERATORS[name].apply(variable.values)
        if (name in operators or by_product) and np.isfinite(values).all():
            written = call("*", expr, expr) if by_product else call(name, expr)
            yield _Operand(written, values, evaluate(slope, {"u": near}), tuning.FUNCTION_COST)


def _forms(
    left: _Operand, right: _Operand, operators: Collection[str]
) -> Iterator[tuple[str, tuple[_Operand, _Operand], np.ndarray, np.ndarray]]:
    """Each operator, its operands in order, and its derivatives in the left and right variables."""
    du, dv = left.derivative, right.derivative
    u, v = left.values[: len(du)], right.values[: len(dv)]
    forms = [
        ("+", (left, right), du, dv),
        ("-", (left, right), du, -dv),
        ("*", (left, right), du * v, u * dv),
    ]
    if keeps_sign(right.values) or not keeps_sign(left.values):
        forms.append(("/", (left, right), du / v, -u * dv / v**2))
    else:
        forms.append(("/", (right, left), -v * du / u**2, dv / u))
    return (form for form in forms if form[0] in operators)


def _merges(
    one: Variable, other: Variable, operators: Collection[str], functions: bool
) -> Iterator[tuple[float, Variable]]:
    """The best merges of two variables that the evidence supports, with their costs."""
    pairs = itertools.product(_operands(one, operators, functions), _operands(other, operators, functions))
    forms = [form for pair in pairs for form in _forms(*pair, operators)]
    if not forms:
        return
    by_one, by_other = (np.array([form[k] for form in forms]) for k in (2, 3))
    a, b = (variable.slopes[1:] - variable.slopes[0] for variable in (one, other))
    variance = (
        by_other**2 * (a * a).mean(axis=0) - 2 * by_one * by_other * (a * b).mean(axis=0)
    ) + by_one**2 * (b * b).mean(axis=0)
    left, right = one.slopes[0] * by_other, other.slopes[0] * by_one
    misfits = misfit(left - right, variance, np.abs(left) + np.abs(right))
    costs = np.nan_to_num(misfits + 0.1, nan=np.inf) * [u.cost * v.cost for _, (u, v), *_ in forms]
    # Forms with the same misfit, such as a * b and log(a) + log(b), are one merge.
    order = np.argsort(costs, kind="stable")[: 10 * tuning.RIVALS]
    distinct = order[np.sort(np.unique(misfits[order].round(6), return_index=True)[1])]
    for k in distinct[: tuning.RIVALS]:
        name, (u, v), du, dv = forms[k]
        values = OPERATORS[name].apply(u.values, v.values)
        if compare(one.slopes * dv, other.slopes * du).supports() and np.isfinite(values).all():
            p, q = du * one.values.var(), dv * other.values.var()
            slopes = (one.slopes * p + other.slopes * q) / (du * p + dv * q)
            members = tuple(sorted(one.members + other.members))
            yield float(costs[k]), Variable(call(name, u.expr, v.expr), members, values, slopes)
