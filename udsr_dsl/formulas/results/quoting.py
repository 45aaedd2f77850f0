"""What a paper needs beyond a formula's text: the formula in symbols, and the digits of each number."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from udsr_dsl.expression.tree import Expr, Number, Symbol, exchanged, inputs_of, substitute
from udsr_dsl.family.digits import digits_for
from udsr_dsl.formulas.fitting.formula import is_nameless
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.results.exports.signature import Entry, Symbolic
from udsr_dsl.formulas.results.finishing import Member
from udsr_dsl.formulas.results.keeping import printed_like
from udsr_dsl.formulas.results.result import Constant
from udsr_dsl.formulas.space.printed import demands_of
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.units.system import describe

_FEWEST_DIGITS = 2  # of a number in a formula, so that one within its error of 0 does not vanish
_MOST_CHI2 = 0.1  # that rounding may add: a third of a standard error


def symbolic(member: Member, constants: Sequence[Constant], problem: Problem) -> Symbolic:
    """The nameless numbers of an exact fit are no measurements, and stay in the formula."""
    spec, formula = problem.spec, member.fit.formula
    params = {param.name: param for param in spec.params}
    unnamed = (constant for constant in constants if constant.name not in params)
    nameless = dict(zip(filter(is_nameless, formula.values), unnamed, strict=True))
    is_exact = member.loss <= problem.likelihood.floor
    names: dict[str, Expr] = {
        name: Number(formula.values[name]) if is_exact else Symbol(constant.name)
        for name, constant in nameless.items()
    }
    symbols = {c.name: params[c.name].symbol if c.name in params else c.name for c in constants}
    given = _consts(spec, {*symbols.values(), *(column.symbol for column in spec.inputs)})

    def const(node: Expr) -> Expr | None:
        is_const = isinstance(node, Number) and (node, node.span) in given
        return Symbol(given[node, node.span].symbol) if is_const else None

    expr = printed_like(member, substitute(exchanged(formula.expr, const), names), spec)
    errors = {name: constant.error for name, constant in nameless.items()}
    errors |= {c.name: c.error and c.error * params[c.name].unit.scale for c in constants if c.name in params}
    used = inputs_of(expr)
    return Symbolic(
        expr,
        {name: symbol for name, symbol in symbols.items() if symbol in used},
        tuple(entry for entry in given.values() if entry.symbol in used),
        {} if is_exact else _digits(member, errors, problem),
    )


def _consts(spec: BoundSpec, taken: set[str]) -> dict[tuple[Expr, object], Entry]:
    """Each is known by where it was written. Its value is in working units, as the formula has it."""
    entries: dict[tuple[Expr, object], Entry] = {}
    for name, definition in spec.definitions.items():
        body = definition.body
        if isinstance(body, Number) and body.span and body.dimension is not None and name not in taken:
            unit = describe(body.dimension, spec.units)
            entries.setdefault((body, body.span), Entry(name, body.value, None, unit, "given"))
    return entries


def _digits(member: Member, errors: Mapping[str, float | None], problem: Problem) -> dict[float, int]:
    """Those of each number's error, and more where numbers make up for each other so that the fit would move.

    `member.digits` are known to keep the rules and the required properties, so then none has fewer.
    """
    formula, trial, holes = member.fit.formula, problem.trial, problem.spec.holes
    has_rules = any(hole.grammar or any(any(demands_of(rule)) for rule in hole.rules) for hole in holes)
    fewest = member.digits if has_rules or member.verdicts else _FEWEST_DIGITS
    called_for = {
        name: max(fewest, digits_for(value, error))
        for name, value in formula.values.items()
        if (error := errors[name])
    }
    allowed = trial.loss(formula) * (1 + _MOST_CHI2 / trial.data.rows)
    for extra in range(member.digits):
        digits = {name: min(n + extra, max(n, member.digits)) for name, n in called_for.items()}
        if trial.loss(formula.rounded(digits)) <= allowed:
            break
    params = [param for param in problem.spec.params if param.name in digits]
    declared = {abs(p.unit.declared(formula.values[p.name])): digits[p.name] for p in params}
    return declared | {abs(formula.values[name]): n for name, n in digits.items()}
