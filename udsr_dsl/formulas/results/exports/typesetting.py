"""A formula laid out as a paper would have it. Only signs and the order of factors move."""

from __future__ import annotations

import math
from decimal import Decimal
from functools import partial, reduce

from udsr_dsl.expression.chains import factors
from udsr_dsl.expression.operators import FUNCTIONS, OPERATORS
from udsr_dsl.expression.printing import spelled_out
from udsr_dsl.expression.tree import (
    PI,
    Apply,
    Expr,
    Number,
    Symbol,
    call,
    inputs_of,
    is_call,
    is_numeric,
    parsed,
    walk,
)
from udsr_dsl.family import boxes as b
from udsr_dsl.family.boxes import Box, row
from udsr_dsl.family.digits import power_of_ten, quoted, shortest
from udsr_dsl.family.symbols import Name, typeset_names
from udsr_dsl.formulas.results.exports.signature import Signature

_WIDEST_EXPONENT = 16  # in the characters of `boxes.width`; past it, exp(...) reads better than a power of e
SNAPPED_DIGITS = 4  # which tell one plain number from another, such as 1/3 or pi
_PI = Name("π")


def number(value: Decimal) -> Box:
    """Very large and very small numbers get a power of ten."""
    if value.is_nan():
        return Name("NaN")
    if value < 0:
        return row(b.MINUS, number(-value))
    if value.is_infinite():
        return b.Digits("∞")
    if not value or not (power := power_of_ten(value)):
        return b.Digits(f"{value:f}")
    mantissa = f"{value.scaleb(-power):f}"
    return _ten_to(power) if mantissa == "1" else row(b.Digits(mantissa), b.TIMES, _ten_to(power))


def _ten_to(power: int) -> Box:
    return b.Power(b.Digits("10"), number(Decimal(power)))


def measurement(value: float, error: float | None) -> Box:
    """`value ± error`, with one power of ten for both."""
    middle, spread = quoted(value, error)
    if not spread:
        return number(middle)
    if middle.as_tuple().exponent != spread.as_tuple().exponent:  # the error is that of rounding
        return row(number(middle), b.PLUS_MINUS, number(spread))
    power = power_of_ten(max(abs(middle), spread))
    ours, theirs = (b.Digits(f"{abs(x).scaleb(-power):f}") for x in (middle, spread))
    both = row(*[b.MINUS] * (middle < 0), ours, b.PLUS_MINUS, theirs)
    return row(b.Fence(both), b.TIMES, _ten_to(power)) if power else both


class Typesetter:
    """With `digits` every number is rounded to them. Without, each has those that the signature gives it."""

    def __init__(self, signature: Signature, digits: int | None = None, in_symbols: bool = False) -> None:
        self._signature, self._digits = signature, digits
        self._expr = signature.symbolic.expr if in_symbols and signature.symbolic else signature.expr
        listed = [entry.symbol for entry in signature.table]
        self.names = typeset_names(
            [signature.target.symbol, *signature.symbols, *inputs_of(self._expr), *listed]
        )
        self.has_rounded = False

    def equation(self) -> list[Box]:
        """The left side with its `=`, and then the `terms`."""
        return [row(self.names[self._signature.target.symbol], b.EQUALS), *self.terms()]

    def terms(self) -> list[Box]:
        """Each after the first starts with its sign, so a line may break before it."""
        return self._terms(spelled_out(self._expr))

    def part(self, text: str) -> Box | None:
        """A printed piece of the formula, unless it has a function that is printed under another name."""
        expr = parsed(text)
        calls = (node for node in walk(expr) if isinstance(node, Apply))
        is_ours = all(one.name in OPERATORS and len(one.args) == OPERATORS[one.name].arity for one in calls)
        return self._whole(expr, False) if is_ours and self.names.keys() >= {*inputs_of(expr)} else None

    def number(self, value: float) -> Box:
        shown = shortest(value, self._digits) if self._digits else self._signature.rounded(value)
        self.has_rounded |= shown != shortest(value)
        return number(shown)

    def _terms(self, expr: Expr, small: bool = False) -> list[Box]:
        """What is `small` stands in an exponent."""
        terms: list[Box] = []
        for negative, summand in _summands(expr):
            term = _with_ratios_outside(summand)
            box = (
                self._product(term, small)
                if negative or terms or is_call(term, "*")
                else self._one(term, small)
            )
            terms.append(row(b.MINUS if negative else b.PLUS, box) if negative or terms else box)
        return terms

    def _whole(self, expr: Expr, small: bool) -> Box:
        return row(*self._terms(expr, small))

    def _product(self, expr: Expr, small: bool) -> Box:
        parts = sorted(factors(expr), key=lambda f: (not isinstance(f, Number), not _is_coefficient(f)))
        items: list[Box] = []
        for i, factor in enumerate(parts):
            box = self._one(factor, small)
            if is_call(factor, "+", "-") or (small and len(parts) > 1 and is_call(factor, "/")):
                box = box if isinstance(box, b.Fraction) else b.Fence(box)
            if i:  # 2 beside 3 would read as 23, and beside a fraction as a mixed number
                mixed = isinstance(box, b.Fraction) and is_numeric(parts[i - 1])
                items.append(b.DOT if mixed or _starts_with_digit(box) else b.BESIDE)
            items.append(box)
        return row(*items)

    def _one(self, expr: Expr, small: bool) -> Box:
        """A sum, or a factor without a sign of its own."""
        match expr:
            case Number(value):
                return self.number(value)
            case Symbol(name) if expr != PI:
                return self.names[name]
            case Symbol():
                return self.number(math.pi) if _PI in self.names.values() else _PI
            case Apply("+" | "-", _):
                return self._whole(expr, small)
            case Apply("/", (Apply("/", (above, one)), other)):
                return self._one(call("/", above, call("*", one, other)), small)
            case Apply("/", (above, below)):
                return self._quotient(above, below, small)
            case Apply("^", (base, exponent)):
                return self._power(base, exponent, small)
            case Apply("sqrt" | "cbrt" as name, (arg,)):
                return b.Root(self._whole(arg, small), name == "cbrt")
            case Apply("abs", (arg,)):
                return b.Fence(self._whole(arg, small), "||")
            case Apply("exp", (arg,)) if not small and Name("e") not in self.names.values():
                exponent_box = self._whole(arg, True)
                if not b.is_tall(exponent_box) and b.width(exponent_box) <= _WIDEST_EXPONENT:
                    return b.Euler() if arg == Number(1) else b.Power(b.Euler(), exponent_box)
        assert isinstance(expr, Apply)
        first, *rest = (self._whole(arg, small) for arg in expr.args)
        operands = row(first, *(part for operand in rest for part in (b.COMMA, operand)))
        return row(b.Function(*FUNCTIONS[expr.name].spellings.typeset.split("_")), b.Fence(operands))

    def _quotient(self, above: Expr, below: Expr, small: bool) -> Box:
        top, bottom = self._whole(above, small), self._whole(below, small)
        if small and not is_call(above, "+", "-") and isinstance(bottom, Name | b.Digits):
            return row(top, b.SLASH, bottom)
        return b.Fraction(top, bottom)

    def _power(self, base: Expr, exponent: Expr, small: bool) -> Box:
        box, raised = self._whole(base, small), self._whole(exponent, True)
        if (
            is_call(base, "sin", "cos", "tan", "cot", "sinh", "cosh", "tanh")
            and isinstance(raised, b.Digits)
            and raised.text.isdecimal()
        ):
            assert isinstance(box, b.Row)
            return row(b.Power(box.items[0], raised), box.items[1])
        return b.Power(box if isinstance(box, Name | b.Digits | b.Fence) else b.Fence(box), raised)


def _is_coefficient(expr: Expr) -> bool:
    return is_numeric(expr) and not is_call(expr, "+", "-")


def _summands(expr: Expr) -> list[tuple[bool, Expr]]:
    """Each term without its sign, after whether that is a minus. A subtracted sum stays one term."""
    if not is_call(expr, "+", "-"):
        negative, term = _unsigned(expr)
        return _summands(term) if not negative and is_call(term, "+", "-") else [(negative, term)]
    left, right = expr.args
    return _summands(left) + _summands(right if expr.name == "+" else call("neg", right))


def _unsigned(expr: Expr) -> tuple[bool, Expr]:
    match expr:
        case Number(value):
            return value < 0, Number(abs(value))
        case Apply("neg", (arg,)):
            negative, rest = _unsigned(arg)
            return not negative, rest
        case Apply("*" | "/" as name, args):
            (one, left), (other, right) = map(_unsigned, args)
            return one != other, call(name, left, right)
    return False, expr


def _with_ratios_outside(term: Expr) -> Expr:
    """A power of a ratio stands beside a fraction, not on top of it."""
    if not is_call(term, "/"):
        return term
    above, below = term.args
    ratios = [x for x in factors(above) if is_call(x, "^") and is_call(x.args[0], "/")]
    rest = [factor for factor in factors(above) if factor not in ratios]
    times = partial(call, "*")
    return reduce(times, [call("/", reduce(times, rest), below), *ratios]) if rest else term


def _starts_with_digit(box: Box) -> bool:
    match box:
        case b.Row((first, *_)) | b.Power(first, _):
            return _starts_with_digit(first)
    return isinstance(box, b.Digits)
