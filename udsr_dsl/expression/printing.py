"""Formulas as text that SymPy and Python read back with the same order of operations."""

from __future__ import annotations

from collections.abc import Callable

from udsr_dsl.expression.operators import FUNCTIONS
from udsr_dsl.expression.records import spelled
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, parsed

_SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(5)
_INFIX = {"+": (" + ", _SUM), "-": (" - ", _SUM), "*": ("*", _PRODUCT), "/": ("/", _PRODUCT)}


def spelled_out(expr: Expr) -> Expr:
    """The same formula in the operators that are printed: no `square`, `cube` or `inv`."""
    if not isinstance(expr, Apply):
        return expr
    args = tuple(map(spelled_out, expr.args))
    if expr.name in ("square", "cube"):
        return call("^", args[0], Number(2 if expr.name == "square" else 3))
    return call("/", Number(1), args[0]) if expr.name == "inv" else Apply(expr.name, args)


def to_text(expr: Expr, digits: int | Callable[[float], str] | None = None) -> str:
    """Numbers are printed in full, unless `digits` limits their significant digits or writes them."""
    number = f"{{:.{digits}g}}".format if isinstance(digits, int) else digits or _in_full
    return _text(spelled_out(expr), number)[0]


def is_an_integer(value: float) -> bool:
    """A float above a trillion has so few places that a measured one is often whole by chance."""
    return float(value).is_integer() and abs(value) < 1e12


def _in_full(value: float) -> str:
    return str(int(value)) if is_an_integer(value) else repr(float(value))


def _text(expr: Expr, number: Callable[[float], str]) -> tuple[str, int]:
    """The text, and how tightly it binds."""

    def operand(arg: Expr, least: int, leading: bool = True) -> str:
        text, binding = _text(arg, number)
        return f"({text})" if binding < least or (text.startswith("-") and not leading) else text

    match expr:
        case Number(value):
            return number(value), _SIGN if value < 0 else _ATOM
        case Symbol(name):
            return name, _ATOM
        case Apply(name, (left, right)) if name in _INFIX:
            sign, binding = _INFIX[name]
            return operand(left, binding) + sign + operand(right, binding + 1, leading=False), binding
        case Apply("^", (base, exponent)):
            return f"{operand(base, _ATOM)}**{operand(exponent, _ATOM)}", _POWER
        case Apply("neg", (arg,)):
            return f"-{operand(arg, _PRODUCT, leading=False)}", _PRODUCT
    operands = [operand(arg, _SUM) for arg in expr.args]
    if expr.name not in FUNCTIONS:  # a def or a hole
        return f"{expr.name}({', '.join(operands)})", _ATOM
    spelling = FUNCTIONS[expr.name].spellings.sympy
    top = parsed(spelling)
    binding = _INFIX[top.name][1] if isinstance(top, Apply) and top.name in _INFIX else _ATOM
    return spelled(spelling, *operands), binding
