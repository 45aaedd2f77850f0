"""Formulas to SymPy and back. SymPy objects are built directly; no text is parsed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import sympy as sp

from udsr_dsl.expression.operators import CHOICES, FUNCTIONS, JUMPS
from udsr_dsl.expression.printing import is_an_integer, spelled_out
from udsr_dsl.expression.records import ARITHMETIC, OPERANDS
from udsr_dsl.expression.spellings import as_operator
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, fold, parsed


class NotAFormula(Exception):
    """A SymPy expression holds something that our operators cannot state, such as the imaginary unit."""


def plain_leaf(leaf: Number | Symbol) -> Any:
    if isinstance(leaf, Symbol):
        return sp.Symbol(leaf.name)
    return sp.Integer(int(leaf.value)) if is_an_integer(leaf.value) else sp.Float(leaf.value, 17)


def _applied(name: str, args: Sequence[Any], intact: bool) -> Any:
    if name in ARITHMETIC:
        return ARITHMETIC[name](*args)
    if intact and name == "log10":
        return sp.Function(name, real=True)(*args)
    if name in JUMPS | CHOICES and any(arg is sp.nan or arg.is_extended_real is False for arg in args):
        return sp.nan  # SymPy refuses to compare it
    return fold(
        parsed(FUNCTIONS[name].spellings.sympy),
        lambda leaf: args[OPERANDS.index(leaf.name)] if isinstance(leaf, Symbol) else plain_leaf(leaf),
        lambda node, inner: (ARITHMETIC.get(node.name) or getattr(sp, node.name))(*inner),
    )


def to_sympy(expr: Expr, leaf: Callable[[Number | Symbol], Any] = plain_leaf, intact: bool = False) -> Any:
    """SymPy takes `log10` for a quotient of logarithms. If `intact`, it is a function unknown there."""

    def build(node: Expr) -> Any:
        if isinstance(node, Apply):
            return _applied(node.name, [*map(build, node.args)], intact)
        return sp.pi if node == PI else leaf(node)

    return build(spelled_out(expr))


def from_sympy(expr: Any, leaf: Callable[[Any], Expr]) -> Expr:
    """Written with differences, quotients and roots. `leaf` reads symbols and floats."""
    if expr.is_Symbol or expr.is_Float:
        return leaf(expr)
    if expr.is_Integer:
        return Number(float(expr))
    if expr is sp.pi or expr is sp.E:
        return PI if expr is sp.pi else call("exp", Number(1))
    if expr.is_Add:
        terms = sorted(expr.as_ordered_terms(), key=_is_negative)
        total = from_sympy(terms[0], leaf)
        for term in terms[1:]:
            negative = _is_negative(term)
            total = call("-" if negative else "+", total, from_sympy(-term if negative else term, leaf))
        return total
    if expr.is_Mul or expr.is_Rational or (expr.is_Pow and _is_negative(expr.exp)):
        return _quotient(expr, leaf)
    if expr.is_Pow:
        base = from_sympy(expr.base, leaf)
        return call("sqrt", base) if expr.exp is sp.S.Half else call("^", base, from_sympy(expr.exp, leaf))
    name = expr.func.__name__
    if isinstance(expr, sp.Min | sp.Max):  # which take any number of operands; a number reads best last
        operands = (from_sympy(arg, leaf) for arg in sorted(expr.args, key=lambda arg: arg.is_number))
        return reduce(lambda a, b: as_operator(call(name, a, b)), operands)
    if (called := as_operator(call(name, *(from_sympy(arg, leaf) for arg in expr.args)))).name in FUNCTIONS:
        return called
    raise NotAFormula


def _is_negative(expr: Any) -> bool:
    return bool(expr.as_coeff_Mul()[0].is_negative)


def _quotient(expr: Any, leaf: Callable[[Any], Expr]) -> Expr:
    number, rest = expr.as_coeff_Mul()
    top, bottom = ([sp.Integer(number.p)], [sp.Integer(number.q)]) if number.is_Rational else ([number], [])
    for factor in rest.as_ordered_factors():
        if factor.is_Pow and _is_negative(factor.exp):
            bottom.append(sp.Pow(factor.base, -factor.exp))
        else:
            top.append(factor)
    negated = top[0] is sp.S.NegativeOne and rest is not sp.S.One and len(top) > 1

    def product(factors: list[Any]) -> Expr:
        parts = [from_sympy(factor, leaf) for factor in factors if factor is not sp.S.One]
        return reduce(lambda a, b: call("*", a, b), parts) if parts else Number(1)

    above, below = product(top[negated:]), product(bottom)
    quotient = above if below == Number(1) else call("/", above, below)
    return call("neg", quotient) if negated else quotient
