"""Products that are raised to a measured power, such as a Reynolds number, kept whole while SymPy works."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import sympy as sp

from udsr_dsl.expression.tree import Apply, Expr, Symbol, evaluate, is_numeric

_MOST_GROUPS = 4  # in one product, since every way to shift their exponents is tried
_MONOMIAL = ("*", "/", "inv", "square", "cube", "sqrt")


class PowerGroups:
    """SymPy would spread an exponent over the factors, and so make several fitted numbers of one."""

    def __init__(self, to_sympy: Callable[[Expr], Any]) -> None:
        self._to_sympy = to_sympy
        self.products: dict[Any, Any] = {}  # by the symbol that stands for each
        self.bases: dict[str, Any] = {}  # what each name that `hidden` gives is to SymPy

    def hidden(self, expr: Expr, in_exponent: bool = False) -> Expr:
        """With a symbol for the base of each `base**c` and `exp(c*log(base))`."""
        match expr:
            case Apply("^", (base, exponent)) if _is_monomial(base) and not _is_round(exponent):
                return Apply("^", (self._named(base), self.hidden(exponent)))
            case Apply("log", (base,)) if in_exponent and _is_monomial(base):
                return Apply("log", (self._named(base),))
            case Apply(name, args):
                inside = name == "exp" or (in_exponent and name in ("+", "-", "*", "/", "neg"))
                return Apply(name, tuple(self.hidden(arg, inside) for arg in args))
        return expr

    def _named(self, base: Expr) -> Expr:
        number, product = self._to_sympy(base).as_coeff_Mul()
        if not (number.is_positive and product.is_Mul) or product.has(sp.Float):
            return base
        self.bases[name := f"({len(self.bases)})"] = number * self._symbol(product)
        return Symbol(name)

    def _symbol(self, product: Any) -> Any:
        self.products[symbol := sp.Symbol(f"({product})", positive=True)] = product
        return symbol

    def settled(self, expr: Any, nodes: Callable[[Any], int]) -> Any:
        """Groups trade whole powers with the factors beside them, and a ratio has a positive exponent.

        That makes `k/D*Re**0.8*Pr**0.4` of `rho*v*cp*Re**-0.2*Pr**-0.6`.
        """
        if not self.products or not expr.args:
            return expr
        expr = expr.func(*(self.settled(arg, nodes) if expr.is_Add else arg for arg in expr.args))
        powers = [factor.as_base_exp() for factor in sp.Mul.make_args(expr)]
        groups = [(self.products[base], x) for base, x in powers if base in self.products and x.is_number]
        if not 0 < len(groups) <= _MOST_GROUPS:
            return expr
        rest = sp.Mul(*(base**x for base, x in powers if not (base in self.products and x.is_number)))

        def beside(shifts: tuple[int, ...]) -> Any:
            return rest / sp.Mul(*(group**shift for (group, _), shift in zip(groups, shifts, strict=True)))

        shifts = min(itertools.product((0, 1, -1), repeat=len(groups)), key=lambda one: nodes(beside(one)))
        raised = (self._raised(group, x + shift) for (group, x), shift in zip(groups, shifts, strict=True))
        return sp.Mul(beside(shifts), *raised)

    def _raised(self, product: Any, exponent: Any) -> Any:
        if exponent.is_Rational and exponent.q == 1:
            return product**exponent
        above, below = sp.fraction(product)
        sign = -1 if above == 1 or (exponent < 0 and below != 1) else 1
        return self._symbol(product**sign) ** (sign * exponent)


def _is_monomial(expr: Expr) -> bool:
    match expr:
        case Apply("^", (base, exponent)):
            return _is_monomial(base) and _is_round(exponent)
        case Apply(name, args):
            return name in _MONOMIAL and all(map(_is_monomial, args))
    return True


def _is_round(exponent: Expr) -> bool:
    return is_numeric(exponent) and evaluate(exponent, {}) % 0.5 == 0
