"""Formulas as immutable trees: what a spec writes and what a result prints. The search uses flat arrays."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeGuard, TypeVar

import numpy as np

from udsr_dsl.errors import Span
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.records import OPERANDS
from udsr_dsl.units.dimensions import Dimension

T = TypeVar("T")
_INFIX = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}


@dataclass(frozen=True)
class Number:
    """One that stands for a const, or for a unit, has a `dimension`."""

    value: float
    span: Span | None = field(default=None, compare=False, repr=False)
    dimension: Dimension | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Symbol:
    """A named leaf: an input, a feature, a const, a def's parameter, or `pi`."""

    name: str
    span: Span | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Apply:
    """A built-in operator or a def, applied. Unary minus is `neg` and a power is `^`."""

    name: str
    args: tuple[Expr, ...]
    span: Span | None = field(default=None, compare=False, repr=False)


Expr = Number | Symbol | Apply

PI = Symbol("pi")


@dataclass(frozen=True)
class Definition:
    """What a name stands for. A def has parameters; a feature or a const has none."""

    parameters: tuple[str, ...]
    body: Expr


def call(name: str, *args: Expr) -> Apply:
    return Apply(name, args)


def walk(expr: Expr) -> Iterator[Expr]:
    """Every node, in pre-order."""
    pending = [expr]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Apply):
            pending.extend(reversed(node.args))


def is_call(expr: Expr, *names: str) -> TypeGuard[Apply]:
    return isinstance(expr, Apply) and expr.name in names


def calls_in(expr: Expr, *names: str) -> Iterator[Apply]:
    """Those of these operators or holes, in pre-order."""
    return (node for node in walk(expr) if is_call(node, *names))


def fold(expr: Expr, leaf: Callable[[Number | Symbol], T], combine: Callable[[Apply, list[T]], T]) -> T:
    """One pass from the leaves up. Derivatives share subtrees, and each is visited once."""
    return _folded(expr, leaf, combine, {})


def _folded(
    node: Expr,
    leaf: Callable[[Number | Symbol], T],
    combine: Callable[[Apply, list[T]], T],
    seen: dict[int, T],
) -> T:
    """A closure that called itself would be a cycle, and keep every value until the next collection."""
    if id(node) not in seen:
        if isinstance(node, Apply):
            seen[id(node)] = combine(node, [_folded(arg, leaf, combine, seen) for arg in node.args])
        else:
            seen[id(node)] = leaf(node)
    return seen[id(node)]


def nodes(expr: Expr) -> list[Expr]:
    """Every node once, operands before their operator."""
    found: list[Expr] = []
    fold(expr, found.append, lambda node, _: found.append(node))
    return found


def inputs_of(expr: Expr) -> list[str]:
    return sorted({node.name for node in nodes(expr) if isinstance(node, Symbol)} - {PI.name})


def size(expr: Expr) -> int:
    return sum(1 for _ in walk(expr))


def is_numeric(expr: Expr) -> bool:
    """Whether this is built from numbers, `pi` and built-in operators alone."""
    return all(
        node == PI or isinstance(node, Number) or (isinstance(node, Apply) and node.name in OPERATORS)
        for node in walk(expr)
    )


def substitute(expr: Expr, values: Mapping[str, Expr]) -> Expr:
    if isinstance(expr, Apply):
        return Apply(expr.name, tuple(substitute(arg, values) for arg in expr.args), expr.span)
    return values.get(expr.name, expr) if isinstance(expr, Symbol) else expr


def with_numbers(expr: Expr, values: Mapping[str, float]) -> Expr:
    return substitute(expr, {name: Number(value) for name, value in values.items()})


def replaced(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    """With other subtrees in the place of some."""
    if expr in replacements or not isinstance(expr, Apply):
        return replacements.get(expr, expr)
    return call(expr.name, *(replaced(arg, replacements) for arg in expr.args))


def exchanged(expr: Expr, change: Callable[[Expr], Expr | None]) -> Expr:
    """With the outermost parts exchanged for which `change` has something."""
    if (new := change(expr)) is not None or not isinstance(expr, Apply):
        return new or expr
    return Apply(expr.name, tuple(exchanged(arg, change) for arg in expr.args), expr.span)


@cache
def parsed(formula: str) -> Expr:
    """One of the formulas in an operator's record."""

    def build(node: ast.expr) -> Expr:
        match node:
            case ast.Constant(int(value) | float(value)):
                return Number(float(value))
            case ast.Name(name):
                return Symbol(name)
            case ast.UnaryOp(ast.USub(), operand):
                return call("neg", build(operand))
            case ast.BinOp(left, sign, right):
                return call(_INFIX[type(sign)], build(left), build(right))
            case ast.Call(ast.Name(name), args):
                return call(name, *map(build, args))
        raise ValueError(f"not a formula: {formula}")

    return build(ast.parse(formula, mode="eval").body)


def parts_of(node: Apply) -> dict[str, Expr]:
    """What the letters of its record's formulas stand for at this node."""
    return dict(zip(OPERANDS, node.args, strict=False), y=node)


def write_out(expr: Expr, definitions: Mapping[str, Definition]) -> Expr:
    """Replace defs, features and consts by their bodies, which must already be written out."""
    if isinstance(expr, Symbol) and expr.name in definitions:
        return definitions[expr.name].body
    if not isinstance(expr, Apply):
        return expr
    args = tuple(write_out(arg, definitions) for arg in expr.args)
    if definition := definitions.get(expr.name):
        return substitute(definition.body, dict(zip(definition.parameters, args, strict=True)))
    return Apply(expr.name, args, expr.span)


def evaluate(expr: Expr, columns: Mapping[str, Any]) -> Any:
    """The value of a written-out formula, by NumPy. A formula without inputs gives a scalar."""
    with np.errstate(all="ignore"):
        return _value(expr, columns)


def _value(node: Expr, columns: Mapping[str, Any]) -> Any:
    if isinstance(node, Apply):
        return OPERATORS[node.name].apply(*(_value(arg, columns) for arg in node.args))
    return leaf_value(node, columns)


def leaf_value(leaf: Number | Symbol, columns: Mapping[str, Any]) -> Any:
    if isinstance(leaf, Number):
        return np.float64(leaf.value)
    return np.float64(np.pi) if leaf.name == PI.name else columns[leaf.name]


def number_name(value: float) -> str:
    """The shortest text that reads back as `value`. It is also the name of a literal token."""
    value = float(value)
    return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value)


def name_of(node: Expr) -> str:
    """That of the token that it would be."""
    return number_name(node.value) if isinstance(node, Number) else node.name
