"""What is conserved gives one hole in terms of the others, so that the search cannot break it."""

from __future__ import annotations

from functools import reduce

import numpy as np

from udsr_dsl.dynamics.system import System
from udsr_dsl.expression.derivatives import ZERO, derivative
from udsr_dsl.expression.spellings import pruned
from udsr_dsl.expression.tree import (
    Apply,
    Expr,
    Symbol,
    call,
    evaluate,
    inputs_of,
    is_numeric,
    replaced,
    substitute,
    walk,
)
from udsr_dsl.language.binding.dynamics import BoundDynamics, Conserved
from udsr_dsl.language.properties import ValueAt
from udsr_dsl.language.syntax.nodes import is_hole

_CANCELLED = 1e-12  # of the largest part of a formula, at a point whose coordinates are near 1


def conservation(conserved: Conserved, system: System, joined: Expr) -> ValueAt:
    """As a property: what the first state adds to the quantity in a unit of time, the others take away."""
    pairs = zip(system.states, system.parts(joined).rates, strict=True)
    terms = [pruned(call("*", derivative(conserved.expr, state), rate)) for state, rate in pairs]
    first, *others = [term for term in terms if term != ZERO] or [ZERO]
    rest = reduce(lambda a, b: call("-", a, b), [ZERO, *others])
    return ValueAt(first, pruned(rest), (), span=conserved.span, text=conserved.text)


def is_identity(balance: ValueAt) -> bool:
    """Whether it holds whatever the numbers and the holes are."""
    from udsr_dsl.expression.symbolic import to_sympy

    change: Expr = call("-", balance.subject, balance.value)
    calls = dict.fromkeys(node for node in walk(change) if isinstance(node, Apply) and is_hole(node.name))
    change = replaced(change, {called: Symbol(f"@{i}") for i, called in enumerate(calls)})
    return _vanishes(change) and bool(to_sympy(change).together().expand() == 0)


def solved_holes(bound: BoundDynamics, system: System, skeleton: Expr) -> dict[Expr, Expr]:
    """Calls of holes, and what they must equal. Later holes are solved for first.

    A hole can be if it is called once, enters the drift linearly, and sees every variable that the rest does.
    """
    found = [node for rate in system.parts(skeleton).rates for node in walk(rate) if isinstance(node, Apply)]
    calls = list(dict.fromkeys(node for node in found if is_hole(node.name)))
    symbols: dict[Expr, Expr] = {called: Symbol(f"@{i}") for i, called in enumerate(calls)}
    meanings: dict[Expr, Expr] = {symbol: called for called, symbol in symbols.items()}
    variables = {column.name for column in bound.spec.inputs}
    solved: dict[Expr, Expr] = {}
    for one in bound.conserved:
        balance = conservation(one, system, skeleton)
        change = replaced(replaced(call("-", balance.subject, balance.value), solved), symbols)
        options = []
        for called in (one for one in calls[::-1] if [other.name for other in calls].count(one.name) == 1):
            name = f"@{calls.index(called)}"
            slope, rest = derivative(change, name), pruned(substitute(change, {name: ZERO}))
            needed = {x for part in (slope, rest) for x in inputs_of(replaced(part, meanings))} & variables
            is_open = not any(x.startswith("@") for x in inputs_of(slope)) and not _vanishes(slope)
            if is_open and set(map(Symbol, needed)) <= set(called.args):
                solution = replaced(pruned(call("/", call("neg", rest), slope)), meanings)
                options.append((not is_numeric(slope), called, solution))
        if options:
            _, called, solution = min(options, key=lambda option: option[0])
            solved = {old: replaced(expr, {called: solution}) for old, expr in solved.items()}
            solved[called] = solution
    return solved


def _vanishes(expr: Expr) -> bool:
    names = inputs_of(expr)
    point = dict(zip(names, np.random.default_rng(0).uniform(0.5, 1.5, len(names)), strict=True))
    return bool(
        abs(evaluate(expr, point)) <= _CANCELLED * max(abs(evaluate(node, point)) for node in walk(expr))
    )
