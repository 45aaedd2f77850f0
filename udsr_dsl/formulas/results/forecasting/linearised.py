"""A printed formula as a function of its uncertain numbers, to first order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from udsr_dsl.expression.derivatives import derivative
from udsr_dsl.expression.operators import JUMPS
from udsr_dsl.expression.tree import (
    Apply,
    Expr,
    Number,
    Symbol,
    call,
    calls_in,
    evaluate,
    inputs_of,
    replaced,
    substitute,
    walk,
)
from udsr_dsl.formulas.results.exports.signature import Symbolic
from udsr_dsl.formulas.results.forecasting.points import Points

_ROUND_DIGITS = 6  # a number with more was fitted, or converts a unit
_PRODUCTS = ("*", "/", "neg")
_THRESHOLD_REACH = 2.0  # standard errors by which a threshold is moved


@dataclass(frozen=True)
class Contender:
    """A listed formula. `covariance` is that of `constants`, and then of each param in `groups` by label.

    Older runs kept no `symbolic` form. `misfit` is 1 - R².
    """

    expr: Expr
    symbolic: Symbolic | None
    headers: Mapping[str, str]
    constants: Mapping[str, float]
    group_header: str | None
    groups: Mapping[str, Mapping[str, float]]
    covariance: np.ndarray
    bits: float
    misfit: float
    was_searched: bool
    was_free: bool


class Linearised:
    """Its numbers are the constants, the per-group params, and then factors that are 1 as it is printed.

    A factor goes on each fitted number that cannot be told to be a constant, and, in a formula that was
    searched for, on every product: the search may have rounded a number there, or found none necessary.
    These are not `fitted`. Nor are the last, which a search without a model or properties did without: a
    shift of the target, in units of its `spread`, and a change in the power of each input.
    """

    def __init__(self, contender: Contender, labels: Sequence[str], spread: float) -> None:
        self.contender, self._labels = contender, labels
        self._values = {f"#{i}": value for i, value in enumerate(contender.constants.values())}
        form = contender.symbolic
        self._expr = self._by_name(form) if form else self._by_value(contender.expr)
        fitted = len(self._values)
        self.inputs = [name for name in inputs_of(contender.expr) if name not in contender.groups]
        self._expr = self._loosened(self._expr) if contender.was_searched else self._expr
        if contender.was_free:
            powers = {x: call("^", call("abs", Symbol(x)), self._change()) for x in self.inputs}
            bent = substitute(self._expr, {x: call("*", Symbol(x), power) for x, power in powers.items()})
            self._expr = call("+", bent, call("*", Number(spread), self._change()))
        self._slopes = {name: derivative(self._expr, name) for name in (*self._values, *contender.groups)}
        grouped = [value for table in contender.groups.values() for value in table.values()]
        shared, count = list(self._values.values()), len(contender.constants)
        self.numbers = np.array([*shared[:count], *grouped, *shared[count:]])
        self.fitted = np.arange(len(self.numbers)) < fitted + len(grouped)

    def _factor(self, expr: Expr) -> Expr:
        self._values[name := f"#{len(self._values)}"] = 1.0
        return call("*", Symbol(name), expr)

    def _change(self) -> Expr:
        self._values[name := f"#{len(self._values)}"] = 0.0
        return Symbol(name)

    def _by_name(self, form: Symbolic) -> Expr:
        names = zip(self.contender.constants, self._values, strict=True)
        own: dict[str, Expr] = {
            form.symbols[name]: Symbol(new) for name, new in names if name in form.symbols
        }
        return substitute(form.expr, own | {const.symbol: Number(const.value) for const in form.given})

    def _by_value(self, expr: Expr) -> Expr:
        """A constant is not found if a conversion or a function of it is printed."""
        numbers = [node for node in walk(expr) if isinstance(node, Number) and node.dimension is None]
        found: dict[Expr, Expr] = {}
        for name, value in self._values.items():
            found |= {Number(-value): call("neg", Symbol(name)), Number(value): Symbol(name)}
        if not {abs(value) for value in self._values.values() if value} <= {abs(n.value) for n in numbers}:
            for number in numbers:
                if number not in found and float(f"{number.value:.{_ROUND_DIGITS}g}") != number.value:
                    found[number] = self._factor(number)
        return replaced(expr, found)

    def _loosened(self, expr: Expr, in_product: bool = False) -> Expr:
        if isinstance(expr, Apply) and expr.name not in JUMPS:
            expr = call(expr.name, *(self._loosened(arg, expr.name in _PRODUCTS) for arg in expr.args))
        return expr if in_product else self._factor(expr)

    def _columns(self, points: Points) -> dict[str, np.ndarray | float]:
        groups = {
            symbol: np.array([*(table.get(label, np.nan) for label in self._labels), np.nan])[points.groups]
            for symbol, table in self.contender.groups.items()
        }
        return {**points.inputs, **groups, **{name: np.float64(x) for name, x in self._values.items()}}

    def _evaluated(self, expr: Expr, points: Points) -> np.ndarray:
        values = np.broadcast_to(evaluate(expr, self._columns(points)), len(points))
        return np.where(np.isfinite(values), values, np.nan)

    def values(self, points: Points) -> np.ndarray:
        """NaN where it is undefined, or an input is missing."""
        known = np.isfinite([points.inputs[symbol] for symbol in self.inputs]).all(axis=0)
        return np.where(known, self._evaluated(self.contender.expr, points), np.nan)

    def slope_along(self, symbol: str, points: Points) -> np.ndarray:
        return np.nan_to_num(self._evaluated(derivative(self.contender.expr, symbol), points))

    def slopes(self, points: Points) -> np.ndarray:
        """A column for each number. An undefined slope, as by the exponent of a negative base, is 0."""
        slopes = {name: np.nan_to_num(self._evaluated(slope, points)) for name, slope in self._slopes.items()}
        shared, count = [slopes[name] for name in self._values], len(self.contender.constants)
        places = {label: i for i, label in enumerate(self._labels)}
        grouped = [
            slopes[symbol] * (points.groups == places[label])
            for symbol, table in self.contender.groups.items()
            for label in table
        ]
        return np.reshape([*shared[:count], *grouped, *shared[count:]], (-1, len(points))).T

    def jumps(self, points: Points) -> Iterator[np.ndarray]:
        """What it changes by if a threshold is off, either way. No slope tells of that."""
        steps = list(calls_in(self._expr, *JUMPS))
        errors = np.sqrt(np.diag(self.contender.covariance))[: len(self.contender.constants)]
        for name, error in zip(self._values, errors, strict=False):
            if error > 0 and any(name in inputs_of(step) for step in steps):
                for reach in (-_THRESHOLD_REACH, _THRESHOLD_REACH):
                    threshold: dict[Expr, Expr] = {Symbol(name): Number(self._values[name] + reach * error)}
                    moved = replaced(self._expr, {step: replaced(step, threshold) for step in steps})
                    yield self._evaluated(moved, points) - self._evaluated(self._expr, points)
