"""A formula's values at points, each with a bound on the error that rounding has put in it.

Where a step overflows or leaves its domain, the value or the bound is not finite, and every comparison that
uses them is false: such a point is no evidence either way.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol
from udsr_dsl.formulas.properties.folding import fold

Points = Mapping[str, np.ndarray]

ROUNDING = 2.0**-48  # allowed for each number and each step: 16 units in the last place
UNDERFLOW = 1e-300

# The error that a result `y` inherits from an operand `u` with error `e`.
_INHERITED: dict[str, Callable[[Any, Any, Any], Any]] = {
    "neg": lambda y, u, e: e,
    "abs": lambda y, u, e: e,
    "inv": lambda y, u, e: abs(y) * _share(u, e),
    "square": lambda y, u, e: e * (2 * abs(u) + e),
    "cube": lambda y, u, e: 3 * e * (abs(u) + e) ** 2,
    "sqrt": lambda y, u, e: np.fmin(e / y, np.sqrt(e)),
    "cbrt": lambda y, u, e: np.fmin(e / (y * y), 2 * np.cbrt(e)),
    "exp": lambda y, u, e: np.exp(u + e) - y,
    "log": lambda y, u, e: _share(u, e),
    "sin": lambda y, u, e: np.minimum(e, 2),
    "cos": lambda y, u, e: np.minimum(e, 2),
    "tan": lambda y, u, e: (1 + y * y) * e / np.maximum(1 - e * (1 + abs(y)), 0),
    "tanh": lambda y, u, e: np.tanh(abs(u)) - np.tanh(abs(u) - e),
    "asin": lambda y, u, e: np.fmin(2 * e / np.sqrt(1 - u * u), 3 * np.sqrt(e)),
    "acos": lambda y, u, e: np.fmin(2 * e / np.sqrt(1 - u * u), 3 * np.sqrt(e)),
    "atan": lambda y, u, e: e / (1 + np.maximum(abs(u) - e, 0) ** 2),
}


def values_at(expr: Expr, points: Points) -> np.ndarray:
    """One value for each point, also from a formula without inputs."""
    values = fold(
        expr, lambda leaf: _leaf(leaf, points), lambda node, args: OPERATORS[node.name].apply(*args)
    )
    return _spread(values, points)


def values_and_errors(expr: Expr, points: Points) -> tuple[np.ndarray, np.ndarray]:
    def leaf(node: Number | Symbol) -> tuple[Any, Any]:
        value = _leaf(node, points)
        return value, ROUNDING * abs(value)

    values, errors = fold(expr, leaf, _step)
    return _spread(values, points), _spread(errors, points)


def select(points: Points, which: Any) -> dict[str, np.ndarray]:
    return {name: column[which] for name, column in points.items()}


def point_at(points: Points, index: Any) -> dict[str, float]:
    return {name: float(column[index]) for name, column in points.items()}


def _leaf(leaf: Number | Symbol, points: Points) -> Any:
    if isinstance(leaf, Number):
        return np.float64(leaf.value)
    return np.float64(np.pi) if leaf.name == PI.name else points[leaf.name]


def _spread(values: Any, points: Points) -> np.ndarray:
    return values if values.ndim else np.full(next(iter(points.values()), np.zeros(1)).shape, values)


def _share(u: Any, e: Any) -> Any:
    """The relative error of `1/u`, which is unbounded once `u` may be zero."""
    return e / np.maximum(abs(u) - e, 0)


def _step(node: Apply, args: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    u, e = args[0]
    if len(args) == 1:
        y = OPERATORS[node.name].apply(u)
        return y, _INHERITED[node.name](y, u, e) + (ROUNDING * abs(y) + UNDERFLOW)
    v, f = args[1]
    y = OPERATORS[node.name].apply(u, v)
    if node.name in "+-":
        return y, e + f
    if node.name == "*":
        inherited = e * (abs(v) + f) + f * abs(u)
    elif node.name == "/":
        inherited = (e + abs(y) * f) / np.maximum(abs(v) - f, 0)
    else:
        size = abs(u)
        inherited = abs((size + e) ** v - np.maximum(size - e, 0) ** v)
        inherited = inherited + abs(y) * np.expm1(f * abs(np.log(size + UNDERFLOW)))
    return y, inherited + (ROUNDING * abs(y) + UNDERFLOW)
