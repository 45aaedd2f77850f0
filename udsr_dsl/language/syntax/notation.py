"""Parse trees to numbers, formulas, units, settings and bases, which share the notation of arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.records import ARITHMETIC
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, number_name, walk
from udsr_dsl.language.faults import listing, suggest
from udsr_dsl.language.limits import MAX_POWER, MAX_TERMS
from udsr_dsl.language.syntax.nodes import (
    STANDING_LINEAR,
    Basis,
    Combination,
    Const,
    Entry,
    Fourier,
    Interval,
    Linear,
    Monomials,
    Terms,
    UnitText,
    Value,
    Word,
)
from udsr_dsl.language.syntax.parser import Node
from udsr_dsl.language.syntax.scanner import HOLE, NAME, NUMBER, STRING, covering

DEFAULT_DEGREE = 3

_BASIS_FORMS = (
    "a basis is a list such as `[1, x]`, `monomials(...)`, `fourier(...)`, or a `+` or `*` of bases"
)


def unquoted(node: Node) -> str:
    return node.text[1:-1].replace('""', '"')


def word(node: Node) -> Word:
    if node.kind in (NUMBER, "number"):
        return Word(number_name(number(node)), node.span)
    return Word("^" if node.text == "**" else node.text, node.span)


def number(node: Node) -> float:
    """The value of a literal with an optional sign."""
    *signs, digits = node.children if node.kind in ("number", "unary") else (node,)
    if digits.kind != NUMBER:
        raise fault("bad-number", "expected a number", node.span, "write it in digits, such as 3 or 1e-4")
    value = float(digits.text)
    if math.isinf(value):
        raise fault("bad-number", "this number is too large", node.span, "numbers end near 1.8e308")
    return -value if signs and signs[0].text == "-" else value


def whole_number(node: Node, what: str, low: int, high: int) -> int:
    value = number(node)
    if not value.is_integer() or not low <= value <= high:
        message = f"{what} cannot be {number_name(value)}"
        raise fault("bad-number", message, node.span, f"give a whole number from {low:,} to {high:,}")
    return int(value)


def ordered(low: int, high: int, span: Span) -> tuple[int, int]:
    if low > high:
        raise fault("bad-number", "this range is empty", span, f"put the lower end first: `{high}..{low}`")
    return low, high


def through(first: Node, last: Node) -> Span:
    return covering(first.span, last.span)


def written(node: Node) -> str:
    """The node's text, with single spaces."""
    return " ".join(node.span.text.split())


def formula(node: Node, fitted: Callable[[Node], Expr] | None = None) -> Expr:
    """A minus sign directly on a number is part of that number. `fitted` reads CONST and LINEAR."""
    head = node.children[0] if node.kind == "call" else node
    if fitted and head.kind == NAME and head.text in ("CONST", "LINEAR"):
        return fitted(node)
    if head.kind == HOLE and head.text.startswith(STANDING_LINEAR):
        raise fault("reserved-name", f"`{head.text}` is reserved", head.span, "choose another name")
    if node.kind in (NAME, HOLE):
        return Symbol(node.text, node.span)
    if node.kind == "unit_sign":
        return Symbol("".join(child.text for child in node.children), node.span)
    if node.kind == NUMBER or (node.kind == "unary" and node.children[1].kind == NUMBER):
        return Number(number(node), node.span)
    if node.kind == "unary":
        sign, operand = node.children[0], formula(node.children[1], fitted)
        return Apply("neg", (operand,), sign.span) if sign.text == "-" else operand
    if node.kind == "binary":
        left, operator, right = node.children
        return Apply(word(operator).text, (formula(left, fitted), formula(right, fitted)), operator.span)
    if node.kind == "call":
        return Apply(head.text, tuple(formula(argument, fitted) for argument in node.children[1:]), head.span)
    if node.kind == "list":
        hint = "group with `( )`; square brackets make a basis"
        raise fault("bad-formula", "a list cannot stand in a formula", node.span, hint)
    raise fault("bad-formula", "a setting cannot stand here", node.span, "give the value without a name")


def text_of(expr: Expr) -> str:
    """A formula as a spec would write it."""

    def marked(node: Expr) -> Expr:
        # The printer spells a function for SymPy, unless it does not know the name.
        if not isinstance(node, Apply):
            return node
        return Apply("#" * (node.name not in ARITHMETIC) + node.name, tuple(map(marked, node.args)))

    return to_text(marked(expr)).replace("#", "").replace("**", "^")


def value(node: Node) -> Value:
    return Value(formula(node), node.span)


def interval(node: Node) -> Interval:
    """Of a node that ends in the two ends of a range."""
    low, high = node.children[-2:]
    return Interval(value(low), value(high), node.span if node.kind == "interval" else through(low, high))


def unit(node: Node) -> UnitText:
    if not node.children:
        return UnitText(None, "?", node.span)
    expr = formula(node.children[0])
    for part in walk(expr):
        match part:
            case Apply("/", (Apply("^") | Apply("*" | "/", (_, Apply("^"))), Number())):
                hint = "put a fractional power in parentheses, as in `m^(1/2)`, and any factor first"
                raise fault("bad-unit", "this divides the unit by a number", node.span, hint)
    return UnitText(expr, "".join(node.span.text.split()), node.span)


def arguments(call: Node, known: Collection[str]) -> tuple[list[Node], dict[str, Node]]:
    """The plain arguments of a call, and its `name = value` settings by name."""
    owner, *given = call.children
    settings: dict[str, Node] = {}
    for setting in (node for node in given if node.kind == "setting"):
        name = setting.children[0]
        if name.text not in known:
            hint = suggest(name.text, known, f"its settings are: {listing(known)}")
            raise fault("unknown-setting", f"`{owner.text}` has no setting `{name.text}`", name.span, hint)
        if name.text in settings:
            raise fault("duplicate", f"`{name.text}` is set twice", name.span, "keep one of the two")
        settings[name.text] = setting
    return [node for node in given if node.kind != "setting"], settings


def value_of(setting: Node) -> Node:
    name, value, *rest = setting.children
    if rest:
        span = covering(value.span, rest[0].span)
        raise fault("bad-setting", f"`{name.text}` takes one value, not a range", span, "give one value")
    return value


def basis(node: Node) -> Basis:
    if node.kind == NAME:
        return word(node)
    if node.kind == "list":
        return Terms(tuple(map(formula, node.children)), node.span)
    if node.kind == "binary" and node.children[1].text in ("+", "*"):
        left, operator, right = node.children
        return Combination(operator.text, basis(left), basis(right), node.span)
    builders: dict[str, Callable[[Node], Basis]] = {"monomials": _monomials, "fourier": _fourier}
    name = node.children[0].text if node.kind == "call" else ""
    if name not in builders:
        raise fault("bad-basis", "this is not a basis", node.span, suggest(name, builders, _BASIS_FORMS))
    return builders[name](node)


def _monomials(call: Node) -> Monomials:
    variables, settings = arguments(call, ("degree", "powers"))
    hint = "write `monomials(inputs, degree = 3)` or `monomials(x, y, powers = -2..2)`"
    if not variables:
        raise fault("bad-basis", "`monomials` needs at least one variable", call.span, hint)
    if len(settings) > 1:
        raise fault("bad-basis", "`monomials` takes `degree` or `powers`, not both", call.span, hint)
    for variable in variables:
        if variable.kind == NUMBER:
            raise fault("bad-basis", "a number is not a variable of `monomials`", variable.span, hint)
    degree, powers = DEFAULT_DEGREE, None
    if "degree" in settings:
        degree = whole_number(value_of(settings["degree"]), "`degree`", 0, MAX_POWER)
    if "powers" in settings:
        ends = [
            whole_number(end, "a power", -MAX_POWER, MAX_POWER) for end in settings["powers"].children[1:]
        ]
        powers = ordered(ends[0], ends[-1], settings["powers"].span)
    return Monomials(tuple(map(formula, variables)), degree, powers, call.span)


def _fourier(call: Node) -> Fourier:
    variables, settings = arguments(call, ("period", "order"))
    if len(variables) != 1 or len(settings) != 2 or value_of(settings["period"]).kind == STRING:
        hint = "write `fourier(t, period = 12, order = 3)`"
        raise fault("bad-basis", "`fourier` takes one variable, a `period` and an `order`", call.span, hint)
    order = whole_number(value_of(settings["order"]), "`order`", 1, (MAX_TERMS - 1) // 2)
    return Fourier(formula(variables[0]), formula(value_of(settings["period"])), order, call.span)


def entry(node: Node) -> Entry:
    """A token of a library, or the CONST or LINEAR of a model or a grammar."""
    if node.kind != "call":
        return bare_linear(node.span) if node.text == "LINEAR" else word(node)
    name = node.children[0]
    if name.text == "LINEAR":
        return _linear(node)
    if name.text != "CONST":
        hint = "list an operator by its name alone, and declare a fixed expression as a `feature`"
        if name.text not in OPERATORS:
            hint = suggest(name.text, ("CONST", "LINEAR"), hint)
        raise fault("bad-setting", f"`{name.text}` takes no arguments in the library", node.span, hint)
    plain, settings = arguments(node, ("range",))
    if plain:
        hint = "write `CONST` for a fitted number, or declare a known one with `const`"
        raise fault("bad-setting", "`CONST` takes no value", plain[0].span, hint)
    return Const(_range(settings["range"]), node.span) if settings else word(name)


def bare_linear(span: Span) -> Linear:
    return Linear(Monomials((Symbol("inputs", span),), DEFAULT_DEGREE, None, span), None, True, span)


def _linear(call: Node) -> Linear:
    plain, settings = arguments(call, ("terms", "range"))
    if len(plain) > 1:
        hint = "join bases with `+`, and limit the terms as in `LINEAR(b, terms = 3)`"
        raise fault("bad-setting", "`LINEAR` takes one basis", plain[1].span, hint)
    limit = (
        whole_number(value_of(settings["terms"]), "`terms`", 1, MAX_TERMS) if "terms" in settings else None
    )
    terms = basis(plain[0]) if plain else bare_linear(call.span).basis
    return Linear(terms, limit, False, call.span, _range(settings["range"]) if "range" in settings else None)


def _range(setting: Node) -> Interval:
    if len(setting.children) < 3:
        hint = "write both ends, as in `range = 0..1` or `range = 0..inf`"
        raise fault("bad-setting", "`range` takes a range", setting.span, hint)
    return interval(setting)
