"""The second route to a model's holes: search as if there were no model, and take the holes out of the find.

It serves where inverting the form does not settle a hole: under a sine, beside another hole, or behind a
param that is not yet known.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.chains import PRODUCT, SUM, chain_parts, chained
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Expr, Number, call, inputs_of, replaced, size, walk
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.holes import HoleProblem, Present, cost, rows_of
from udsr_dsl.formulas.fitting.branches import selector
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless, new_number
from udsr_dsl.formulas.fitting.scorer import Candidate
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import WHOLE, BoundSpec, Equation, Hole, Kind, Token

_ARITHMETIC = ("+", "-", "*", "/", "square", "sqrt", "exp", "log")
_MOST_PIECES = 16  # the largest, since each costs several fits
_FACTORS = (1.0, -1.0, 2.0, 0.5)  # identities such as that of sin(u)^2 change an argument by these
_GRACE = 0.1  # seconds past the deadline, which come out of those for tidying
_SWEEPS = 2  # over several holes, of which the first is chosen beside wrong neighbours


class FreeProblem:
    """It has the methods of a `HoleProblem`. With per-group params it sees one group at a time."""

    def __init__(self, context: Context, holes: Sequence[HoleProblem]) -> None:
        self._context, self._holes, spec = context, holes, context.space.spec
        named = {node.name for node in walk(spec.equation.model) if not isinstance(node, Number)}
        named |= {*_ARITHMETIC, *context.space.names}
        tokens = [Token(name, Kind.OPERATOR, record.arity) for name, record in OPERATORS.items()]
        inputs, self._target = spec.inputs, holes[0].target
        if self._target:
            inputs = tuple(
                x for x in inputs if x.name in {*inputs_of(holes[0].form)} - {selector(self._target)}
            )
        tokens += [Token(column.name, Kind.INPUT) for column in inputs]
        tokens = [token for token in tokens if token.name in named]
        hole = Hole(WHOLE.name, tuple(tokens), {}, (), spec.holes[0].library_span)
        equations = (Equation(spec.equation.target),)
        self.space = Space(BoundSpec(equations, inputs, (hole,), {}, spec.pipeline, spec.stop))
        self.settled = not context.problem.data.labels

    def present(self, afresh: bool = False) -> Present | None:
        return self._holes[0].present(afresh)

    def body_of(self, formula: Formula) -> Formula:
        return formula

    def rows(self, present: Present, group: int | None = None, near: bool = False) -> Dataset:
        data = self._context.problem.trial.data
        data = replace(data, weights=self._context.problem.likelihood.weights(data))
        if self._target:
            data, group = data.take(rows_of(self._target, data, None)), None
        if data.groups is None:
            return data
        return data.take(
            np.flatnonzero(data.groups == (np.bincount(data.groups).argmax() if group is None else group))
        )

    def filled(self, present: Present, law: Expr, values: Mapping[str, float]) -> Candidate | None:
        best, space = None, self._context.space
        for hole in list(self._holes) * (_SWEEPS if len(self._holes) > 1 else 1):
            tries = (
                hole.filled(present, *scaled)
                for piece in self._in_time(_pieces(law, hole))
                for scaled in _scaled(piece, values)
            )
            if best := min(filter(None, (best, *tries)), key=cost, default=None):
                present = hole.completed(space.trees(best.tokens), best.formula)
        return best

    def _in_time(self, pieces: Sequence[Expr]) -> Iterator[Expr]:
        return takewhile(lambda _: time.perf_counter() < self._context.budget.deadline + _GRACE, pieces)


def _scaled(piece: Expr, values: Mapping[str, float]) -> Iterator[tuple[Expr, Mapping[str, float]]]:
    yield piece, values
    for factor in _FACTORS:
        more = dict(values)
        yield call("*", new_number(more, factor), piece), more


def _pieces(law: Expr, hole: HoleProblem) -> list[Expr]:
    """The parts of a law that depend on the arguments of one of a hole's calls alone, in their names."""
    found = (piece for arguments in hole.arguments() for piece in _parts_over(law, arguments))
    return sorted(dict.fromkeys(found), key=size, reverse=True)[:_MOST_PIECES]


def _parts_over(law: Expr, arguments: Mapping[Expr, Expr]) -> Iterator[Expr]:
    """Subtrees, and of a sum or a product also all such terms or factors together."""

    def others(part: Expr) -> bool:
        return not all(map(is_nameless, inputs_of(replaced(part, dict.fromkeys(arguments, Number(1))))))

    for node in walk(law):
        parts = [node]
        for chain in (SUM, PRODUCT):
            if own := [part for part in chain_parts(node, chain) if not others(part[1])]:
                parts.append(chained(own, chain))
        varying = (part for part in parts if not all(map(is_nameless, inputs_of(part))))
        yield from (replaced(part, arguments) for part in varying if not others(part))
