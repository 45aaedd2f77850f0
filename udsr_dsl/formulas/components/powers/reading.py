"""Read a formula that another component found as a form, so that the local search can go on from it."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression.tree import Apply, Expr, evaluate, is_numeric
from udsr_dsl.formulas.components.powers.form import COS, FUNCTIONS, SIN, SUM, Node, factor, term, times
from udsr_dsl.formulas.components.powers.reshaping import normalised
from udsr_dsl.formulas.components.powers.variables import Variables
from udsr_dsl.formulas.fitting.formula import Formula

_KINDS = {name: kind for kind, name in FUNCTIONS.items()}
_EXPONENTS = {"inv": -1.0, "square": 2.0, "cube": 3.0, "sqrt": 0.5, "cbrt": 1 / 3}


def form_of(formula: Formula, variables: Variables) -> Node | None:
    """None if it holds what forms lack, or if the variables are not the leaves themselves."""
    expr = formula.filled()
    if variables.base.any() or not np.array_equal(variables.groups, np.eye(len(variables.leaves))):
        return None
    if any(leaf.origin for leaf in variables.leaves):
        return None
    none = (0.0,) * variables.count
    leaves = {
        leaf.expr: term(math.exp(centre), tuple(powers))
        for leaf, centre, powers in zip(
            variables.leaves, variables.centres, variables.groups.tolist(), strict=True
        )
    }

    def applied(kind: int, node: Expr, exponent: float = 1.0) -> Node:
        return term(1.0, none, factor(kind, exponent, *terms(node)))

    def terms(node: Expr) -> list[Node]:
        match node:
            case _ if node in leaves:
                return [leaves[node]]
            case _ if is_numeric(node):
                return [term(float(evaluate(node, {})), none)]
            case Apply("+", (left, right)):
                return terms(left) + terms(right)
            case Apply("-" | "neg", (*left, right)):
                return [t for part in left for t in terms(part)] + [
                    t._replace(number=-t.number) for t in terms(right)
                ]
            case Apply("*" | "/" as name, (left, right)):
                return [times(applied(SUM, left), applied(SUM, right, 1.0 if name == "*" else -1.0))]
            case Apply("^", (base, exponent)) if is_numeric(exponent):
                return [applied(SUM, base, float(evaluate(exponent, {})))]
            case Apply(name, (arg,)) if name in _EXPONENTS:
                return [applied(SUM, arg, _EXPONENTS[name])]
            case Apply(name, (arg,)) if name in _KINDS:
                return [applied(_KINDS[name], arg)]
            case Apply("tan", (arg,)):
                return [times(applied(SIN, arg), applied(COS, arg, -1.0))]
        raise LookupError

    try:
        scaled = [t._replace(number=t.number / variables.scale) for t in terms(expr)]
    except (LookupError, ArithmeticError):
        return None
    return normalised(factor(SUM, 1.0, *scaled), variables.are_signed)
