"""Short formulas through which alone some inputs act, found from the direction of the gradient.

If y depends on a and b only through h(a, b), its gradient in them is parallel to that of h. The chain rule
then gives the slope of y in h, so h can merge again without a new surrogate.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from udsr_dsl.decomposition.evidence import compare, misfit
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Expr, call

_DERIVATIVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "square": lambda u: 2 * u,
    "sqrt": lambda u: 0.5 / np.sqrt(u),
    "exp": np.exp,
    "log": np.reciprocal,
    "sin": np.cos,
    "cos": lambda u: -np.sin(u),
}
_FUNCTION_COST = 1.5  # the factor by which a function has to lower the misfit


@dataclass(frozen=True)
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
    """Merge pairs by arithmetic while any will. With `functions`, an operand may be a function of one."""
    variables = list(variables)
    while True:
        options = [
            (*option, one, other)
            for one, other in itertools.combinations(variables, 2)
            for option in _merges(one, other, operators, functions)
        ]
        if not options:
            return sorted(variables, key=lambda variable: variable.members)
        _, best, one, other = min(options, key=lambda option: option[0])
        variables = [*(v for v in variables if v is not one and v is not other), best]


def _operands(variable: Variable, operators: Collection[str], functions: bool) -> Iterator[_Operand]:
    expr, near = variable.expr, variable.values[: variable.slopes.shape[1]]
    yield _Operand(expr, variable.values, np.ones(len(near)), 1.0)
    for name, derivative in _DERIVATIVES.items() if functions else ():
        by_product = name == "square" and name not in operators and "*" in operators
        values = OPERATORS[name].apply(variable.values)
        if (name in operators or by_product) and np.isfinite(values).all():
            written = call("*", expr, expr) if by_product else call(name, expr)
            yield _Operand(written, values, derivative(near), _FUNCTION_COST)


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
    if (
        right.values.min() > 0
        or right.values.max() < 0
        or not (left.values.min() > 0 or left.values.max() < 0)
    ):
        forms.append(("/", (left, right), du / v, -u * dv / v**2))
    else:
        forms.append(("/", (right, left), -v * du / u**2, dv / u))
    return (form for form in forms if form[0] in operators)


def _merges(
    one: Variable, other: Variable, operators: Collection[str], functions: bool
) -> Iterator[tuple[float, Variable]]:
    """The best merge of two variables and its cost, if the evidence supports it."""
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
    name, (u, v), du, dv = forms[costs.argmin()]
    values = OPERATORS[name].apply(u.values, v.values)
    if compare(one.slopes * dv, other.slopes * du).supports and np.isfinite(values).all():
        p, q = du * one.values.var(), dv * other.values.var()
        slopes = (one.slopes * p + other.slopes * q) / (du * p + dv * q)
        members = tuple(sorted(one.members + other.members))
        yield float(costs.min()), Variable(call(name, u.expr, v.expr), members, values, slopes)
