"""Other ways to write a formula, by SymPy. Each rewrite is bounded by the formula's size, not by a clock."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.simplify.fu import TR8, TR2i, TR10i

from udsr_dsl.expression.operators import CHOICES, JUMPS
from udsr_dsl.expression.symbolic import NotAFormula, from_sympy, to_sympy
from udsr_dsl.expression.tree import (
    PI,
    Apply,
    Expr,
    Number,
    Symbol,
    evaluate,
    inputs_of,
    is_call,
    size,
    walk,
    with_numbers,
)
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless, new_number
from udsr_dsl.formulas.results.power_groups import PowerGroups

_LARGEST_FORMULA = 150  # nodes; SymPy would take seconds over a larger one
_MOST_TERMS = 40  # after multiplying out
_HIGHEST_POWER = 12  # of a sum that is multiplied out
_FARTHEST_PEAK = 400  # b**2/a, which puts a peak 14 standard deviations from 0
_MOST_WAVES = 4  # sines and cosines; a product of n of them is a sum of 2**(n - 1)


def rewrites(formula: Formula, hole: str, positive: Collection[str]) -> Iterator[Formula]:
    """Other bodies for one hole, equal wherever the symbols in `positive` are.

    Nameless numbers merge. Params and known numbers stay.
    """
    body = formula.bodies[hole]
    merging = {name: x for name, x in formula.values.items() if is_nameless(name)}
    if size(body) > _LARGEST_FORMULA or _has_wild_number(with_numbers(body, merging)):
        return
    known: dict[Any, Expr] = {}

    def leaf(node: Number | Symbol) -> Any:
        if isinstance(node, Symbol) and node.name in groups.bases:
            return groups.bases[node.name]
        if isinstance(node, Symbol) and node.name in merging:
            return sp.Float(merging[node.name], 17)
        if isinstance(node, Symbol):
            symbol = sp.Symbol(node.name, real=True, positive=node.name in positive or None)
        elif not node.dimension and abs(node.value) < 1e6 and (n := _fraction(node.value)) == node.value:
            return sp.Rational(n.numerator, n.denominator)
        else:
            symbol = sp.Symbol(f"{node.value!r} {node.dimension}", real=True, positive=node.value > 0 or None)
        known[symbol] = node
        return symbol

    seen, groups = set(), PowerGroups(lambda base: to_sympy(base, leaf, intact=True))
    for form in _forms(to_sympy(groups.hidden(body), leaf, intact=True)):
        form = groups.settled(form, _nodes)
        known |= {name: from_sympy(product, known.__getitem__) for name, product in groups.products.items()}
        if form not in seen and (written := _read_back(form, known, formula, hole)):
            yield written
        seen.add(form)


def _fraction(value: float) -> Fraction:
    return Fraction(value).limit_denominator(12)


def _read_back(form: Any, known: dict[Any, Expr], formula: Formula, hole: str) -> Formula | None:
    values = dict(formula.values)
    try:
        body = from_sympy(form, lambda atom: known.get(atom) or new_number(values, float(atom)))
    except NotAFormula:
        return None
    body = _with_signed_numbers(body, values, values.keys() - formula.values.keys())
    return replace(formula, values=values, bodies={**formula.bodies, hole: body}).trimmed()


def _with_signed_numbers(expr: Expr, values: dict[str, float], fresh: Collection[str]) -> Expr:
    """A term that is subtracted becomes one that is added, so that its coefficient shows its sign."""
    if not isinstance(expr, Apply):
        return expr
    if expr.name in JUMPS | CHOICES:  # in `step(x - c)`, the number is the threshold itself
        return expr
    args = tuple(_with_signed_numbers(arg, values, fresh) for arg in expr.args)
    lead = args[-1]
    while is_call(lead, "*", "/"):
        lead = lead.args[0]
    if expr.name == "-" and isinstance(lead, Symbol) and lead.name in fresh:
        values[lead.name] *= -1
        return Apply("+", args)
    return Apply(expr.name, args)


def _has_wild_number(expr: Expr) -> bool:
    """SymPy would try to compute a tower such as exp(exp(exp(9))) to full precision."""
    numeric = (node for node in walk(expr) if isinstance(node, Apply) and not inputs_of(node))
    return not all(abs(evaluate(node, {})) < 1e300 for node in numeric)


def _forms(expr: Any) -> Iterator[Any]:
    """Each recipe is applied to the whole formula and to the argument of every function and root."""
    plain = _gathered(expr)
    peaked = _gathered(plain.replace(sp.exp, _as_a_peak))
    if peaked != plain and peaked.count(sp.Float) <= plain.count(sp.Float):
        yield peaked
    yield plain
    if not plain.is_finite and plain.has(sp.nan, sp.zoo, sp.oo):
        return
    for recipe in (_multiplied_out, _common_factors, _one_fraction, _merged_logs_and_powers, _merged_angles):
        yield _gathered(_best_by_parts(plain, recipe))


def _as_a_peak(exponent: Any) -> Any:
    """exp(a*x - b*x**2) is a multiple of exp(-b*(x - m)**2), which shows where it peaks."""
    symbols = exponent.free_symbols
    if len(symbols) == 1 and _terms(exponent) <= _MOST_TERMS and (parabola := exponent.as_poly(*symbols)):
        match parabola.all_coeffs():
            case [a, b, c] if (
                a.is_negative and a.is_Float and b.is_Float and b and b**2 < -a * _FARTHEST_PEAK
            ):
                return sp.exp(a * (parabola.gen + b / (2 * a)) ** 2) * sp.exp(c - b**2 / (4 * a))
    return sp.exp(exponent)


@lru_cache(maxsize=2_000)  # the formulas of a front share many parts
def _best_by_parts(expr: Any, recipe: Callable[[Any], Any]) -> Any:
    if not expr.args:
        return expr
    expr = expr.func(*(_best_by_parts(arg, recipe) for arg in expr.args))
    if not (expr.is_Add or expr.is_Mul) or _terms(expr) > _MOST_TERMS:
        return expr
    return expr if (other := recipe(expr)) == expr else min(expr, other, key=_nodes)


def _multiplied_out(expr: Any) -> Any:
    return sp.expand(expr, power_exp=False, log=False)


def _common_factors(expr: Any) -> Any:
    return sp.factor_terms(sp.expand_mul(expr), clear=False)


def _one_fraction(expr: Any) -> Any:
    joined = sp.together(expr)
    if joined.has(sp.Float) or _terms(joined) > _MOST_TERMS:
        return joined
    # As opaque symbols, functions and roots keep the factorisation purely polynomial.
    opaque = [atom for atom in sp.preorder_traversal(joined) if atom.is_Function or _is_root(atom)]
    stand_ins = {atom: sp.Symbol(f"part {i}") for i, atom in enumerate(dict.fromkeys(opaque))}
    return sp.factor(joined.xreplace(stand_ins)).xreplace(
        {symbol: atom for atom, symbol in stand_ins.items()}
    )


def _merged_logs_and_powers(expr: Any) -> Any:
    if expr.is_Add and expr.count(sp.log) > 1 and not expr.has(sp.Float):
        expr = sp.logcombine(expr)
    elif expr.is_Mul and len(expr.args) == 2 and expr.args[0].is_Rational and expr.args[1].func is sp.log:
        expr = sp.logcombine(expr, force=True)  # its argument is positive wherever it is defined
    return sp.powsimp(expr)


def _merged_angles(expr: Any) -> Any:
    """`sin(x)*cos(x)` is `sin(2*x)/2`, `sin(x)/cos(x)` is `tan(x)`, and `1 - 2*sin(x)**2` is `cos(2*x)`."""
    if not 0 < sum(map(expr.count, (sp.sin, sp.cos))) <= _MOST_WAVES:
        return expr
    return min(sp.expand_mul(TR8(expr)), TR2i(expr), TR10i(expr), key=_nodes)


def _is_root(expr: Any) -> bool:
    return bool(expr.is_Pow and not expr.exp.is_Integer)


def _gathered(expr: Any) -> Any:
    """Merge all numbers beside a fitted one into it, and read exp(a*log(x)) as x**a."""
    if not expr.args:
        return expr
    args = [_gathered(arg) for arg in expr.args]
    numbers = [arg for arg in args if arg.is_number]
    if any(number.has(sp.Float) for number in numbers) and (expr.is_Add or expr.is_Mul or numbers == args):
        args = [arg.evalf(17) if arg.is_number else arg for arg in args]
    if expr.func is sp.exp:
        logs = [factor for factor in sp.Mul.make_args(args[0]) if factor.func is sp.log]
        if len(logs) == 1:
            return logs[0].args[0] ** (args[0] / logs[0])
    if expr.is_Pow and args[0].is_Pow and args[0].exp.is_Float and args[0].exp % 1:  # so its base is positive
        return args[0].base ** (args[0].exp * args[1])
    return expr.func(*args)


def _nodes(expr: Any) -> int:
    try:
        return size(from_sympy(expr, lambda _: PI))
    except NotAFormula:
        return 1 << 30


def _terms(expr: Any) -> float:
    """A bound on the terms that multiplying out can give, anywhere in the expression."""
    counts = [_terms(arg) for arg in expr.args]
    if expr.is_Add:
        return sum(counts)
    if expr.is_Pow and expr.exp.is_Rational:
        return counts[0] ** math.ceil(abs(expr.exp)) if abs(expr.exp) <= _HIGHEST_POWER else math.inf
    return math.prod(counts) if max(counts, default=1) <= _MOST_TERMS else math.inf
