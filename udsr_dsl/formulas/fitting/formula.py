"""One formula with its fitted numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.derivatives import derivative
from udsr_dsl.expression.tree import (
    Apply,
    Definition,
    Expr,
    Symbol,
    evaluate,
    substitute,
    walk,
    with_numbers,
    write_out,
)
from udsr_dsl.language.bound import Range, argument

_CONST = Symbol("CONST")


@dataclass(frozen=True)
class Formula:
    """A written-out model, the `skeleton`, and the `bodies` of its holes. Fitted numbers are symbols in them.

    `values` holds the shared params and the numbers without a name, which are called as nothing else can be.
    `groups` holds each per-group param's value for each group, and `ranges` the bounds on nameless numbers.
    """

    skeleton: Expr
    values: Mapping[str, float]
    bodies: Mapping[str, Expr] = field(default_factory=dict)
    groups: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    ranges: Mapping[str, Range] = field(default_factory=dict)

    @cached_property
    def expr(self) -> Expr:
        return self.with_holes_filled(self.skeleton) if self.bodies else self.skeleton

    @property
    def count(self) -> int:
        """Of its fitted numbers."""
        return len(self.values) + sum(map(len, self.groups.values()))

    def with_holes_filled(self, expr: Expr) -> Expr:
        arities = {node.name: len(node.args) for node in walk(expr) if isinstance(node, Apply)}
        holes = {
            name: Definition(tuple(map(argument, range(arities[name]))), body)
            for name, body in self.bodies.items()
            if name in arities
        }
        return write_out(expr, holes)

    def filled(self) -> Expr:
        """With every shared number in place. Per-group params stay symbols."""
        return with_numbers(self.expr, self.values)

    def numbers_on(self, data: Dataset) -> dict[str, Any]:
        """Every input and fitted number, on each row."""
        groups = {name: np.array(values)[data.groups] for name, values in self.groups.items()}
        return {**data.inputs, **groups, **{name: np.float64(value) for name, value in self.values.items()}}

    def predict(self, data: Dataset) -> np.ndarray:
        return evaluate(self.expr, self.numbers_on(data))

    def slopes(self, data: Dataset) -> np.ndarray:
        """The Jacobian, as `[number, row]`: by each group's params in turn, then by `values`."""
        columns, labels = self.numbers_on(data), range(len(next(iter(self.groups.values()), ())))
        by = {name: evaluate(derivative(self.expr, name), columns) for name in (*self.groups, *self.values)}
        grouped = [by[name] * (data.groups == label) for label in labels for name in self.groups]
        return np.array([*grouped, *(np.broadcast_to(by[name], data.rows) for name in self.values)])

    def rounded(self, digits: Mapping[str, int]) -> Formula:
        """With some of its `values` cut to so many significant digits."""
        values = {name: float(f"{self.values[name]:.{n}g}") for name, n in digits.items()}
        return replace(self, values={**self.values, **values})

    def with_number_fixed(self, name: str, number: Expr) -> Formula:
        bodies = {hole: substitute(body, {name: number}) for hole, body in self.bodies.items()}
        return replace(self, skeleton=substitute(self.skeleton, {name: number}), bodies=bodies).trimmed()

    def trimmed(self) -> Formula:
        """Without the numbers that it does not use, and with the others in order of appearance."""
        used = dict.fromkeys(node.name for node in walk(self.expr) if isinstance(node, Symbol))
        values = {name: self.values[name] for name in used if name in self.values}
        return replace(
            self, values=values, groups={name: self.groups[name] for name in used if name in self.groups}
        )


def is_nameless(name: str) -> bool:
    return name.startswith("#")


def new_number(values: dict[str, float], value: float) -> Symbol:
    symbol = Symbol(f"#{max((int(name[1:]) for name in values if is_nameless(name)), default=-1) + 1}")
    values[symbol.name] = value
    return symbol


def number_constants(expr: Expr) -> tuple[Expr, list[str]]:
    """Make each CONST of a model or a guess a number of its own, and list them."""
    numbers: dict[str, float] = {}

    def numbered(node: Expr) -> Expr:
        if isinstance(node, Apply):
            return Apply(node.name, tuple(map(numbered, node.args)), node.span)
        return new_number(numbers, 1.0) if node == _CONST else node

    return numbered(expr), list(numbers)
