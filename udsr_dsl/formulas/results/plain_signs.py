"""Two minus signs that cancel: -c/(1 - exp(u)) is written c/(exp(u) - 1)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from udsr_dsl.expression.chains import PRODUCT, SUM, Part, chain_parts, chained
from udsr_dsl.expression.tree import Expr, Symbol, evaluate, exchanged, inputs_of, is_call, walk
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless


def upright(formula: Formula, hole: str, columns: Mapping[str, Any]) -> Formula:
    """A fitted factor changes sign with a bracket beside it that is negative on every row."""
    values, counts = dict(formula.values), Counter(walk(formula.expr))

    def number_in(term: Expr) -> str | None:
        symbols = (part for _, part in chain_parts(term, PRODUCT) if isinstance(part, Symbol))
        return next((one.name for one in symbols if is_nameless(one.name) and counts[one] == 1), None)

    def is_negative(part: Expr) -> bool:
        is_known = is_call(part, *SUM) and {*inputs_of(part)} <= {*columns, *values}
        return is_known and bool(np.max(evaluate(part, {**columns, **values})) < 0)

    def opposite(subtracted: bool, term: Expr) -> Part:
        if name := number_in(term):
            values[name] *= -1
        return subtracted != (name is None), term

    def turned(node: Expr) -> Expr | None:
        parts = list(chain_parts(node, PRODUCT))
        name = number_in(node) if len(parts) > 1 else None
        for i, (below, part) in enumerate(parts if name and values[name] < 0 else ()):
            if is_negative(part):
                parts[i] = below, chained([opposite(*term) for term in chain_parts(part, SUM)], SUM)
                opposite(False, node)
                return chained(parts, PRODUCT)
        return None

    body = exchanged(formula.bodies[hole], turned)
    return replace(formula, values=values, bodies={**formula.bodies, hole: body})
