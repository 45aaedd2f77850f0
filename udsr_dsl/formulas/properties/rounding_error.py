"""A formula's values at points, each with a bound on the error that rounding has put in it.

Where a step overflows or leaves its domain, the value or the bound is not finite, and every comparison that
uses them is false: such a point is no evidence either way.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from udsr_dsl.expression.derivatives import chain_rule
from udsr_dsl.expression.operators import CHOICES, FUNCTIONS, JUMPS, OPERATORS
from udsr_dsl.expression.records import Function
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, evaluate, fold, leaf_value
from udsr_dsl.formulas.properties.intervals import TINY, enclose

Points = Mapping[str, np.ndarray]

ROUNDING = 2.0**-48  # allowed for each number and each step: 16 units in the last place

# How far each function moves while its operand `u` moves by `du`.
_MOVES = {name: chain_rule(call(name, Symbol("u")), [Symbol("du")]) for name in FUNCTIONS.keys() - CHOICES}


def values_at(expr: Expr, points: Points) -> np.ndarray:
    """One value for each point, also from a formula without inputs."""
    values = fold(
        expr, lambda leaf: leaf_value(leaf, points), lambda node, args: OPERATORS[node.name].apply(*args)
    )
    return _spread(values, points)


def values_and_errors(expr: Expr, points: Points) -> tuple[np.ndarray, np.ndarray]:
    def leaf(node: Number | Symbol) -> tuple[Any, Any]:
        value = leaf_value(node, points)
        return value, ROUNDING * abs(value)

    values, errors = fold(expr, leaf, _step)
    return _spread(values, points), _spread(errors, points)


def likely_error(expr: Expr, numbers: Mapping[str, Any]) -> Any:
    """An estimate rather than a bound: how far the values move if each step is rounded at random.

    It needs no wider type than float64, which many platforms lack.
    """
    rng, shape = np.random.default_rng(0), np.broadcast_shapes(*map(np.shape, numbers.values()))

    def step(node: Apply, args: list[Any]) -> Any:
        y = np.asarray(OPERATORS[node.name].apply(*args), np.float64)
        # A result with few digits is most likely exact, and may sit right on a threshold.
        return np.where(y == y.astype(np.float32), y, y + rng.choice([-1, 1], shape) * np.spacing(y))

    with np.errstate(all="ignore"):
        moved = fold(expr, lambda leaf: leaf_value(leaf, numbers), step) - evaluate(expr, numbers)
    return moved / np.sqrt(12)  # a rounding error is uniform within half of the last place


def select(points: Points, which: Any) -> dict[str, np.ndarray]:
    return {name: column[which] for name, column in points.items()}


def point_at(points: Points, index: Any) -> dict[str, float]:
    return {name: float(column[index]) for name, column in points.items()}


def _spread(values: Any, points: Points) -> np.ndarray:
    return values if values.ndim else np.full(next(iter(points.values()), np.zeros(1)).shape, values)


def _step(node: Apply, args: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    """The result `y` of operands `u` and `v`, and its error from theirs, `e` and `f`."""
    (u, e), (v, f) = args[0], args[-1]
    y = OPERATORS[node.name].apply(*(value for value, _ in args))
    match node.name:
        case "+" | "-":
            return y, e + f
        case "neg":
            inherited = e
        case "*" | "square":
            inherited = e * (abs(v) + f) + f * abs(u)
        case "cube":
            inherited = 3 * e * (abs(u) + e) ** 2
        case "/" | "inv":
            inherited = ((e if node.name == "/" else 0) + abs(y) * f) / np.maximum(abs(v) - f, 0)
        case "^":
            size = abs(u)
            inherited = abs((size + e) ** v - np.maximum(size - e, 0) ** v)
            inherited = inherited + abs(y) * np.expm1(f * abs(np.log(size + TINY)))
        case name if name in CHOICES:
            inherited = np.maximum(e, f)
        case name if name in JUMPS:
            inherited = FUNCTIONS[name].apply(u + e) - FUNCTIONS[name].apply(u - e)
        case _:
            inherited = _inherited(FUNCTIONS[node.name], u, e)
    return y, inherited + (ROUNDING * (abs(y) + inherited) + TINY)  # the bound is rounded too


def _inherited(record: Function, u: Any, e: Any) -> Any:
    """The error times the steepest slope within its reach, or what else bounds the function's change."""
    boxes = {"u": np.array((u - e, u + e)).reshape(2, -1), "du": np.array((e, e)).reshape(2, -1)}
    moved = abs(enclose(_MOVES[record.name], boxes, outward=False).ends).max(axis=0).reshape(np.shape(u))
    if record.modulus is not None:
        moved = np.fmin(moved, record.modulus(e))
    # Intervals would see past an operand that has overflowed, or whose error is unknown.
    return np.where(np.isfinite(u) & (e == e), np.minimum(moved, record.image[1] - record.image[0]), np.nan)
