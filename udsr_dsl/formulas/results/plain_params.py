"""Without a model a param means what its place makes of it, so each is given its plainest.

That is A*exp(-t), and not exp(-t - A), exp(-t)/A or -A*exp(-t).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from udsr_dsl.expression.chains import CHAINS, PRODUCT, chain_parts, chained, factors
from udsr_dsl.expression.spellings import pruned
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, inputs_of, size, substitute
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless, new_number
from udsr_dsl.formulas.fitting.refitter import Refitter

SAME_LOSS = 1e-6  # the relative difference up to which two formulas fit equally
_LARGEST, _STEPS = 40, 30  # nodes of a formula whose every place is tried, and steps of each fit
_NEGATIVE = 0.5  # of a step, so that a sign decides only between equal places


def params_in(formula: Formula) -> list[str]:
    """Those that the search has placed."""
    placed = {name for body in formula.bodies.values() for name in inputs_of(body)}
    return sorted(
        name for name in (*formula.groups, *formula.values) if name in placed and not is_nameless(name)
    )


def awkwardness(formula: Formula) -> float:
    """The steps between each param and a plain factor or term."""
    total = 0.0
    for name in params_in(formula):
        steps = [step for body in formula.bodies.values() for step in _steps(body, Symbol(name))]
        values = formula.groups.get(name) or (formula.values[name],)
        total += sum(steps) + len(steps) - 1 + _NEGATIVE * (max(values) < 0)
    return total


def _steps(expr: Expr, param: Symbol) -> Iterator[int]:
    """For each occurrence: the functions, divisions and minus signs above it, and any number beside it."""
    if not isinstance(expr, Apply):
        yield from [0] * (expr == param)
        return
    chain = CHAINS.get(expr.name)
    parts = list(chain_parts(expr, chain)) if chain else [(True, arg) for arg in expr.args]
    has_number = bool(chain) and not all(_varies(part) for _, part in parts)
    for inverted, part in parts:
        yield from (step + inverted + (has_number and part == param) for step in _steps(part, param))


def in_order(formula: Formula) -> Formula:
    """In each product the numbers lead, and then the params."""
    params = set(map(Symbol, params_in(formula)))

    def ordered(expr: Expr) -> Expr:
        if not isinstance(expr, Apply):
            return expr
        if expr.name != "*":
            return Apply(expr.name, tuple(map(ordered, expr.args)), expr.span)
        parts = sorted(map(ordered, factors(expr)), key=lambda x: (_varies(x), x not in params))
        return reduce(partial(call, "*"), parts)

    return replace(formula, bodies={hole: ordered(body) for hole, body in formula.bodies.items()}).trimmed()


def plainer_forms(formula: Formula, name: str, refitter: Refitter) -> Iterator[Formula]:
    """Formulas that fit as well with the param as a factor or a term of some part, the plainest first.

    Where it stood there is a 0, a 1 or a fitted number, which snapping can then remove.
    """
    (hole, body), param = next(iter(formula.bodies.items())), Symbol(name)
    if size(body) > _LARGEST or not awkwardness(formula):
        return
    allowed = max(refitter.likelihood.floor, refitter.refit(formula, steps=0).loss * (1 + SAME_LOSS))
    values, known, now = dict(formula.values), refitter.unknown(formula, name), awkwardness(formula)
    usual = float(np.median(formula.groups.get(name) or formula.values[name]))
    rests = [pruned(substitute(body, {name: x})) for x in (Number(1), Number(0), new_number(values, usual))]
    forms = []
    for placed in dict.fromkeys(form for rest in rests for form in _placings(rest, param)):
        for start in np.clip([1.0, -1.0], known.lower, known.upper).tolist():
            groups = {n: (start,) * len(x) if n == name else x for n, x in formula.groups.items()}
            numbers = {n: start if n == name else x for n, x in values.items()}
            forms.append(replace(formula, bodies={hole: placed}, values=numbers, groups=groups).trimmed())
    for form in sorted(forms, key=lambda form: (awkwardness(form), size(form.expr))):
        if awkwardness(form) < now:
            fit = refitter.improve(form, _STEPS)
            if fit.loss <= allowed:
                yield fit.formula


def _placings(expr: Expr, param: Symbol) -> Iterator[Expr]:
    """A number may also give way to the param, and a minus sign go into it."""
    yield from (call("*", param, expr), call("+", expr, param))
    if not _varies(expr):
        yield param
    match expr:
        case Apply("neg", (arg,)):
            yield call("*", param, arg)
        case Apply("-", (left, right)):
            yield from (call("+", left, call("*", param, right)), call("*", param, call("-", right, left)))
    if isinstance(expr, Apply):
        if expr.name in ("*", "/"):
            varying = [(inverted, x) for inverted, x in chain_parts(expr, PRODUCT) if _varies(x)]
            yield chained([(False, param), *varying], PRODUCT)
        for i, arg in enumerate(expr.args):
            for placed in _placings(arg, param):
                yield call(expr.name, *expr.args[:i], placed, *expr.args[i + 1 :])


def _varies(expr: Expr) -> bool:
    return not all(map(is_nameless, inputs_of(expr)))
