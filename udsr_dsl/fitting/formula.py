"""One formula with its fitted numbers, and refits of those numbers on any number of rows."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from udsr_dsl.compiled.jit import kernel
from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, evaluate, substitute, walk, write_out
from udsr_dsl.fitting.constants import minimise, normal_equations
from udsr_dsl.fitting.program import Snippet
from udsr_dsl.fitting.sample import Yardstick, lay_out
from udsr_dsl.fitting.scorer import Candidate
from udsr_dsl.fitting.workspace import FIRST_LEAF, MAX_INSTRUCTIONS, PARAMETER, mark_dependents, new_workspace
from udsr_dsl.language.bound import BoundSpec, Kind


@dataclass(frozen=True)
class Formula:
    """A written-out formula. Its fitted numbers are symbols, named as no column can be, with `values`."""

    expr: Expr
    values: Mapping[str, float]

    def filled(self) -> Expr:
        return substitute(self.expr, {name: Number(value) for name, value in self.values.items()})

    def with_expr(self, expr: Expr) -> Formula:
        """Another expression in the same numbers, less those that it does not use."""
        used = {node.name for node in walk(expr) if isinstance(node, Symbol)}
        return Formula(expr, {name: value for name, value in self.values.items() if name in used})


def new_number(values: dict[str, float], value: float) -> Symbol:
    symbol = Symbol(f"#{len(values)}")
    values[symbol.name] = value
    return symbol


def formula_of(candidate: Candidate, spec: BoundSpec) -> Formula:
    values: dict[str, float] = {}
    tokens, constants, linears = iter(candidate.tokens), iter(candidate.constants), iter(candidate.linears)

    def products() -> Iterator[Expr]:
        for value, term in next(linears):
            coefficient = new_number(values, value)
            yield coefficient if term == Number(1) else call("*", coefficient, term)

    def subtree() -> Expr:
        token = spec.tokens[next(tokens)]
        if token.kind is Kind.CONST:
            return new_number(values, next(constants))
        if token.kind is Kind.LINEAR:
            total, *rest = products()
            for product in rest:
                total = call("+", total, product)
            return total
        if token.arity:
            return Apply(token.name, tuple(subtree() for _ in range(token.arity)))
        literal = token.kind is Kind.KNOWN and not token.name.isidentifier()
        return Number(token.value) if literal else Symbol(token.name)

    return Formula(write_out(subtree(), spec.definitions), values)


@kernel
def _polish(works: np.ndarray, sample: np.ndarray, steps: int) -> float:
    work = works[0]
    value = minimise(work, sample, steps, 1e-14)
    if work.count and value < math.inf:
        mark_dependents(work, -1)
        normal_equations(work, sample)
    return value


@dataclass(frozen=True)
class Fit:
    """`curvature` is J'J for the weighted residuals, in the order of `formula.values`."""

    formula: Formula
    loss: float
    curvature: np.ndarray


class Refitter:
    def __init__(self, data: Dataset, yardstick: Yardstick) -> None:
        self.data, self.yardstick = data, yardstick
        self._sample = lay_out(data, [Symbol(name) for name in data.inputs], yardstick)
        self._leaves = {name: ~(FIRST_LEAF + i) for i, name in enumerate(data.inputs)}
        self._works = new_workspace()

    def loss(self, expr: Expr) -> float:
        """The loss by NumPy, as anyone would compute it from the printed formula."""
        return self.yardstick.loss(self.data.target, evaluate(expr, self.data.inputs))

    def refit(self, formula: Formula, steps: int = 60, fixed: Collection[str] = ()) -> Fit:
        leaves, count = dict(self._leaves), len(formula.values)
        snippet = Snippet(leaves)
        leaves |= {name: snippet.emit(PARAMETER, k) for k, name in enumerate(formula.values)}
        root = snippet.add(formula.expr)
        size, work = len(snippet.instructions), self._works[0]
        if size > MAX_INSTRUCTIONS:
            return Fit(formula, self.loss(formula.filled()), np.zeros((count, count)))
        work["size"], work["root"], work["constants"], work["count"] = size, root, count, count
        work["code"][:size], work["left"][:size], work["right"][:size] = np.reshape(
            snippet.instructions, (-1, 3)
        ).T
        work["number"][:size] = snippet.numbers
        work["parameters"][:count] = list(formula.values.values())
        work["fixed"][:count] = [name in fixed for name in formula.values]
        loss = _polish(self._works, self._sample, steps)
        values = dict(zip(formula.values, work["parameters"][:count].tolist(), strict=True))
        lower = np.tril(work["normal"][:count, :count])
        return Fit(Formula(formula.expr, values), loss, lower + np.tril(lower, -1).T)
