"""A library as the encoder sees it: each token by what it does, so that its name and place do not matter."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, evaluate, substitute, walk
from udsr_dsl.language.bound import BoundSpec, Hole, Kind, Token, argument

# Weights depend on the order and the length of these tables.
_KINDS = (Kind.KNOWN, Kind.PARAM, Kind.CONST, Kind.LINEAR)
_BINARY = ("+", "-", "*", "/", "^")
_UNARY: tuple[str, ...] = ("neg", "inv", "square", "cube", "sqrt", "cbrt", "exp", "log")
_UNARY += ("sin", "cos", "tan", "tanh", "asin", "acos", "atan", "abs")
_PROBES = np.array(
    [[-3.1, -0.9, -0.3, 0.2, 0.6, 0.95, 2.2, 4.5], [1.3, 2.0, -1.7, 3.2, 0.4, -0.6, -2.6, 1.1]]
)
_ARITIES = 4  # the last stands for three operands or more

TOKEN_FEATURES = len(_KINDS) + _ARITIES + len(_BINARY) + len(_UNARY) + 2 * _PROBES.shape[1] + 2


@dataclass(frozen=True)
class Vocabulary:
    """`columns` are formulas of the inputs: one for each leaf that varies, and each input that none holds.

    `column_of` gives each token's position among them, or their number if it has none.
    """

    features: np.ndarray
    columns: tuple[Expr, ...]
    column_of: np.ndarray

    def table(self, data: Dataset) -> np.ndarray:
        """The values of the columns, as [column, row]."""
        known = defaultdict(lambda: np.ones(1), data.inputs)
        table = np.empty((len(self.columns), data.rows))
        for row, column in zip(table, self.columns, strict=True):
            row[:] = known[column.name] if isinstance(column, Symbol) else evaluate(column, known)
        return table


def vocabulary_of(spec: BoundSpec) -> Vocabulary:
    inputs = {Symbol(column.name) for column in spec.inputs}
    numbers = {param.name: Number(param.start) for param in spec.params if param.start is not None}
    columns: dict[Expr, int] = {}
    features, column_of = [], []
    for hole in spec.holes:
        called = next(
            node for node in walk(spec.equation.model) if isinstance(node, Apply) and node.name == hole.name
        )
        arguments = {argument(i): arg for i, arg in enumerate(called.args)}
        for token in hole.tokens:
            body = substitute(substitute(_body(hole, token), arguments), numbers)
            varies = not token.arity and not inputs.isdisjoint(walk(body))
            column_of.append(columns.setdefault(body, len(columns)) if varies else -1)
            features.append(_features(token, body, varies))
    held = {node for column in columns for node in walk(column)}
    others = [Symbol(column.name) for column in spec.inputs if Symbol(column.name) not in held]
    listed = (*columns, *others) or (Number(1),)
    return Vocabulary(np.array(features, np.float32), listed, np.array(column_of) % (len(listed) + 1))


def _operands(count: int) -> list[Symbol]:
    return [Symbol(f"@{i}") for i in range(count)]


def _body(hole: Hole, token: Token) -> Expr:
    operands = _operands(token.arity)
    if definition := hole.definitions.get(token.name):
        return substitute(definition.body, dict(zip(definition.parameters, operands, strict=True)))
    if token.arity:
        return call(token.name, *operands)
    return Number(token.value) if token.kind is Kind.KNOWN else Symbol(token.name)


def _fingerprint(body: Expr, arity: int) -> np.ndarray:
    """The values at a few fixed operands. Any other name counts as 1."""
    probes: Mapping[str, np.ndarray] = defaultdict(
        lambda: np.ones(1),
        {operand.name: np.roll(_PROBES[i % 2], i // 2) for i, operand in enumerate(_operands(arity))},
    )
    return np.broadcast_to(evaluate(body, probes), _PROBES.shape[1])


_BUILT_IN = np.array(
    [
        _fingerprint(call(name, *_operands(arity)), arity)
        for arity, names in ((2, _BINARY), (1, _UNARY))
        for name in names
    ]
)


def _features(token: Token, body: Expr, varies: bool) -> np.ndarray:
    """A def that computes a built-in operator has that operator's identity."""
    fixed = token.arity or token.kind is Kind.KNOWN
    values = _fingerprint(body, token.arity) if fixed else np.zeros(_PROBES.shape[1])
    defined = np.isfinite(values)
    same = (np.abs(_BUILT_IN - np.where(defined, values, np.nan)) < 1e-9) | (np.isnan(_BUILT_IN) & ~defined)
    fitted = Kind.PARAM if not (fixed or varies or token.kind in _KINDS) else token.kind
    return np.concatenate(
        [
            [fitted is kind for kind in _KINDS],
            np.arange(_ARITIES) == min(token.arity, _ARITIES - 1),
            same.all(axis=1),
            np.tanh(np.where(defined, values, 0) / 3),
            ~defined * 0.5,
            [varies, math.tanh(math.log1p(len(token.basis)) / 5)],
        ]
    )
