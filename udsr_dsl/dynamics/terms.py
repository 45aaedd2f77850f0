"""What stands in a hole, as a sum of terms in the names of the hole's tokens."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.expression.tree import (
    Apply,
    Expr,
    Number,
    Symbol,
    call,
    exchanged,
    is_call,
    size,
    walk,
    write_out,
)
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.language.bound import UNBOUNDED, Hole, Kind, Range

CONST = Symbol("CONST")


class Term(NamedTuple):
    """`numbers` has the value of each CONST in `shape`, from left to right."""

    shape: Expr
    numbers: tuple[float, ...]

    @property
    def has_coefficient(self) -> bool:
        node = self.shape
        while is_call(node, "*", "/", "neg"):
            node = node.args[0]
        return node == CONST

    def times(self, factor: float) -> Term:
        if is_call(self.shape, "neg"):
            return Term(self.shape.args[0], self.numbers).times(-factor)
        if self.has_coefficient:
            return Term(self.shape, (self.numbers[0] * factor, *self.numbers[1:]))
        return Term(_led(self.shape), (factor, *self.numbers))

    def scaled_by(self, param: str) -> Term:
        """In place of its coefficient."""
        symbols = itertools.chain([Symbol(param)], itertools.repeat(CONST))
        return Term(with_constants(self.shape, lambda: next(symbols)), self.numbers[1:])

    def filled(self) -> Expr:
        numbers = map(Number, self.numbers)
        return with_constants(self.shape, lambda: next(numbers))


Terms = tuple[Term, ...]
Filling = Mapping[str, Terms]  # by the hole's name


def _led(shape: Expr) -> Expr:
    """With a coefficient as its first factor, which is how the dictionary spells a term."""
    if is_call(shape, "*", "/"):
        return call(shape.name, _led(shape.args[0]), *shape.args[1:])
    return CONST if shape == Number(1) else call("*", CONST, shape)


def with_constants(shape: Expr, constant: Callable[[], Expr]) -> Expr:
    return exchanged(shape, lambda node: constant() if node == CONST else None)


def total(parts: Sequence[Expr]) -> Expr:
    def add(left: Expr, right: Expr) -> Expr:
        return call("-", left, *right.args) if is_call(right, "neg") else call("+", left, right)

    return reduce(add, parts) if parts else Number(0)


def split(expr: Expr, is_fitted: Callable[[Number, bool], bool]) -> Terms:
    """A formula with numbers. `is_fitted` is asked about each, and is told whether it is an exponent."""

    def summands(node: Expr) -> list[Expr]:
        if not is_call(node, "+", "-"):
            return [node]
        return [*summands(node.args[0]), node.args[1] if node.name == "+" else call("neg", node.args[1])]

    def opened(node: Expr, numbers: list[float], is_exponent: bool = False) -> Expr:
        if isinstance(node, Apply):
            return call(
                node.name, *(opened(x, numbers, (node.name, i) == ("^", 1)) for i, x in enumerate(node.args))
            )
        if isinstance(node, Number) and is_fitted(node, is_exponent):
            numbers.append(node.value)
            return CONST
        return node

    return tuple(Term(opened(part, numbers := list[float]()), tuple(numbers)) for part in summands(expr))


def read_leaf(leaf: Any) -> Expr:
    """Of a SymPy expression."""
    return Symbol(leaf.name) if leaf.is_Symbol else Number(float(leaf))


def key_of(filling: Filling) -> frozenset[tuple[str, Expr]]:
    return frozenset((hole, term.shape) for hole, terms in filling.items() for term in terms)


def number_range(hole: Hole) -> Range:
    fitted = (token for kind in (Kind.CONST, Kind.LINEAR) for token in hole.tokens if token.kind is kind)
    return next((token.range for token in fitted), UNBOUNDED)


def _names(problem: Problem) -> Iterator[str]:
    return (f"#{i}" for i in itertools.count(len(problem.constants)))


def formula_of(problem: Problem, filling: Filling, around: Formula) -> Formula:
    """`around` gives the params, the starts and the model's own numbers. The terms' numbers follow those."""
    names, bodies, ranges = _names(problem), {}, dict[str, Range]()
    values = {n: x for n, x in around.values.items() if not is_nameless(n) or n in problem.constants}
    for hole in problem.holes:
        terms = filling[hole.name]
        own = {next(names): x for term in terms for x in term.numbers}
        symbols = map(Symbol, own)
        body = total([with_constants(term.shape, symbols.__next__) for term in terms])
        bodies[hole.name], values = write_out(body, hole.definitions), values | own
        ranges |= dict.fromkeys(own if (ends := number_range(hole)) != UNBOUNDED else (), ends)
    return problem.completed(Formula(problem.skeleton, values, bodies, around.groups, ranges))


def numbers_of(problem: Problem, filling: Filling) -> dict[str, list[list[str]]]:
    """What `formula_of` calls the numbers of each term."""
    names = _names(problem)
    return {
        hole.name: [[next(names) for _ in term.numbers] for term in filling[hole.name]]
        for hole in problem.holes
    }


def refilled(problem: Problem, filling: Filling, formula: Formula) -> Filling:
    """With the numbers that a formula of it has come to."""
    return {
        hole: tuple(
            Term(term.shape, tuple(formula.values.get(n, x) for n, x in zip(own, term.numbers, strict=True)))
            for term, own in zip(filling[hole], names, strict=True)
        )
        for hole, names in numbers_of(problem, filling).items()
    }


def merged(defaults: Formula, formula: Formula) -> Formula:
    """With a value also for the params that it does not use."""
    values, groups = {**defaults.values, **formula.values}, {**defaults.groups, **formula.groups}
    return replace(formula, values=values, groups=groups)


def variations(term: Term) -> Iterator[Term]:
    """With a fitted offset or factor inside one of its functions, or a fitted exponent for a fixed one."""
    nodes = list(walk(term.shape))
    for i, node in enumerate(nodes):
        if not isinstance(node, Apply):
            continue
        before, first = nodes[:i].count(CONST), node.args[0]
        within = [*walk(first)].count(CONST)
        options: list[tuple[Expr, int, float]] = []
        if node.name == "^" and isinstance(node.args[1], Number):
            options.append((call("^", first, CONST), before + within, node.args[1].value))
        elif len(node.args) == 1 and node.name not in ("neg", "exp"):
            if not (is_call(first, "+", "-") and CONST in first.args):
                options.append((call(node.name, call("+", first, CONST)), before + within, 0.0))
            if not within and node.name not in ("sqrt", "abs", "log"):
                options.append((call(node.name, call("*", CONST, first)), before, 1.0))
        for new, position, value in options:
            numbers = (*term.numbers[:position], value, *term.numbers[position:])
            yield Term(_swapped(term.shape, i, new), numbers)


def _swapped(shape: Expr, position: int, new: Expr) -> Expr:
    """`position` counts the nodes in pre-order."""
    if not position or not isinstance(shape, Apply):
        return shape if position else new
    args, position = [], position - 1
    for arg in shape.args:
        args.append(_swapped(arg, position, new) if position >= 0 else arg)
        position -= size(arg)
    return call(shape.name, *args)
