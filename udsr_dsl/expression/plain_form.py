"""A formula as a person would write it. Only numbers, signs and strokes move, so its shape stays."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce

from udsr_dsl.expression.operators import FUNCTIONS
from udsr_dsl.expression.printing import spelled_out
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, call, evaluate

_ONE = Number(1)
_LARGEST_WHOLE = 1e6  # a larger number is a measurement, whether or not it is whole
_GIVEN_DIGITS = 12  # at most, of a number that was written or that converts a unit
_MOST_DECADES = 150  # of the numbers in one product, which could overflow once they stand together


def plainly(expr: Expr) -> Expr:
    """`exp(-(-3)*t)` becomes `exp(3*t)`, `(1 + 1)*x**1` becomes `2*x`, and `1/2/x` becomes `1/(2*x)`."""
    return _plain(spelled_out(expr))


def _plain(expr: Expr) -> Expr:
    if not isinstance(expr, Apply):
        return expr
    match node := call(expr.name, *map(_plain, expr.args)):
        case Apply("+" | "-" as name, (left, right)):
            return _sum(left, right if name == "+" else _opposite(right))
        case Apply("*" | "/" | "neg", _):
            return _product(node)
        case Apply("^", (base, Number(1 | -1 as power))):
            return base if power == 1 else _product(call("/", _ONE, base))
        case Apply("^", (base, Number(2 | 3 as power))) if (exact := _fraction(base)) is not None:
            return _written(exact ** int(power))
        case Apply("^", (base, Number(power) as even)) if power % 2 == 0 and _is_negative(base):
            return call("^", _opposite(base), even)
        case Apply(name, (arg,)) if name in FUNCTIONS and FUNCTIONS[name].parity and _is_negative(arg):
            mirrored = call(name, _opposite(arg))
            return mirrored if FUNCTIONS[name].parity == 1 else call("neg", mirrored)
    return node


def _fraction(expr: Expr) -> Fraction | None:
    """Its value, if it is a whole number or a fraction of two. A const is neither."""
    match expr:
        case Number(value, dimension=None) if abs(value) < _LARGEST_WHOLE and value % 1 == 0:
            return Fraction(value)
        case Apply("/", (Number() as top, Number() as bottom)) if below := _fraction(bottom):
            return (above := _fraction(top)) and above / below
    return None


def _written(value: Fraction) -> Expr:
    top = Number(value.numerator)
    return top if value.denominator == 1 else call("/", top, Number(value.denominator))


def _is_negative(expr: Expr) -> bool:
    """Whether a term is printed with a leading minus."""
    match expr:
        case Apply("*" | "/", (left, _)):
            return _is_negative(left)
        case Apply(name, _):
            return name == "neg"
    return isinstance(expr, Number) and expr.value < 0


def _opposite(expr: Expr) -> Expr:
    """The sign goes into a leading number, if there is one."""

    def flipped(first: Expr) -> Expr:
        if isinstance(first, Number):
            return Number(-first.value + 0.0, first.span, first.dimension)
        return first.args[0] if isinstance(first, Apply) and first.name == "neg" else first

    return signed if (signed := _leading(expr, flipped)) != expr or expr == Number(0) else call("neg", expr)


def _sum(left: Expr, right: Expr) -> Expr:
    one, other = _fraction(left), _fraction(right)
    if one is not None and other is not None:
        return _written(one + other)
    if all(isinstance(term, Number) or _fraction(term) for term in (left, right)):
        return Number(float(evaluate(call("+", left, right), {})))
    if left == Number(0) or right == Number(0):
        return left if right == Number(0) else right
    if isinstance(left, Apply) and left.name == "neg" and not _is_negative(right):
        return call("-", right, left.args[0])
    return call("-", left, _opposite(right)) if _is_negative(right) else call("+", left, right)


def _product(expr: Expr) -> Expr:
    """The sign leads, then the whole numbers as one, then the other numbers, above and below the stroke."""
    whole, numbers = Fraction(1), list[tuple[Expr, int]]()

    def without_numbers(node: Expr, side: int) -> Expr:
        nonlocal whole
        match node:
            case Apply("neg", (arg,)):
                whole = -whole
                return without_numbers(arg, side)
            case Apply("*", (left, right)):
                return _times(without_numbers(left, side), without_numbers(right, side))
            case Apply("/", (left, right)):
                return _over(without_numbers(left, side), without_numbers(right, -side))
            case Number(value) if abs(value) == 1 or _fraction(node):
                whole *= Fraction(value) ** side
            case Number(value):
                whole *= -1 if value < 0 else 1
                numbers.append((Number(abs(value), node.span, node.dimension), side))
            case _ if node == PI:
                numbers.append((node, side))
            case _:
                return node
        return _ONE

    rest = without_numbers(expr, 1)
    if len(numbers) > 1 and sum(abs(math.log10(evaluate(n, {}) or 1)) for n, _ in numbers) > _MOST_DECADES:
        return expr
    above = _coefficient(abs(whole.numerator), [n for n, side in numbers if side > 0])
    below = _coefficient(whole.denominator, [n for n, side in numbers if side < 0])
    top, bottom = rest.args if isinstance(rest, Apply) and rest.name == "/" else (rest, _ONE)
    product = _over(_leading(top, partial(_times, above)), _leading(bottom, partial(_times, below)))
    return product if whole > 0 else _opposite(product)


def _coefficient(whole: int, numbers: list[Expr]) -> Expr:
    """Fitted numbers become one. Short ones and consts were given, and a reader may look for them."""
    plain = (n for n in numbers if isinstance(n, Number) and n.dimension is None)
    fitted = [n for n in plain if float(f"{n.value:.{_GIVEN_DIGITS}g}") != n.value]
    if len(fitted) > 1:
        numbers = [*(n for n in numbers if n not in fitted), Number(math.prod(n.value for n in fitted))]
    return reduce(_times, [Number(whole), *numbers])


def _leading(product: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """With its first factor changed."""
    if isinstance(product, Apply) and product.name in ("*", "/"):
        return call(product.name, _leading(product.args[0], change), product.args[1])
    return change(product)


def _times(left: Expr, right: Expr) -> Expr:
    match left, right:
        case (Number(1), kept) | (kept, Number(1)):
            return kept
        case (Apply("/", (Number(1), below)), above) | (above, Apply("/", (Number(1), below))):
            return _over(above, below)
        case _, Apply("*", (first, last)):
            return call("*", _times(left, first), last)
    return call("*", left, right)


def _over(above: Expr, below: Expr) -> Expr:
    match above, below:
        case _, Number(1):
            return above
        case _, Apply("/", (top, bottom)) if _ONE in (above, top):
            return _over(_times(above, bottom), top)
        case Apply("/", (top, bottom)), _:
            return call("/", top, _times(bottom, below))
    return call("/", above, below)


def cleared(expr: Expr, is_number: Callable[[Expr], bool]) -> Expr:
    """Without reciprocals in a denominator: `a/(1 + b/x)` becomes `a*x/(x + b)`. No number is repeated."""
    if not isinstance(expr, Apply):
        return expr
    node = call(expr.name, *(cleared(arg, is_number) for arg in expr.args))
    match spelled_out(node):
        case Apply("/", (above, Apply("+" | "-" as name, terms))):
            (one, under_one), (other, under_other) = (_reciprocal(term, is_number) for term in terms)
            common = _times(under_one, under_other)
            if common != _ONE and is_number(one) and is_number(other):
                below = call(name, _times(one, under_other), _times(other, under_one))
                return call("/", _times(above, common), below)
    return node


def _reciprocal(term: Expr, is_number: Callable[[Expr], bool]) -> tuple[Expr, Expr]:
    """A number and the power of a variable that it is divided by, or else the term and 1."""
    match _plain(term):
        case Apply("/", (above, below)) if is_number(above):
            match below:
                case Apply("*", (Number() as factor, variable)):
                    above, below = call("/", above, factor), variable
            base, exponent = below.args if isinstance(below, Apply) and below.name == "^" else (below, _ONE)
            if not isinstance(base, Apply) and not is_number(base) and isinstance(exponent, Number):
                return above, below
    return term, _ONE
