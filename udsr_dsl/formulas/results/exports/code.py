"""A formula in a programming language's spelling, with its operations in the order that `predict` has."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from udsr_dsl.expression.operators import FUNCTIONS
from udsr_dsl.expression.printing import spelled_out, to_text
from udsr_dsl.expression.records import Spellings, spelled
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, evaluate, is_numeric

_WIDTH = 96  # of a line of exported code


@dataclass(frozen=True)
class Dialect:
    """`function` picks a function's spelling, and `number` spells a magnitude.

    One learns which operands are made of numbers alone, and the other whether all beside the number are.
    """

    function: Callable[[Spellings, Sequence[bool]], str]
    number: Callable[[float, bool], str]
    pi: str
    power: str | None = None  # the spelling of a power, if it is not `**`


def code(expr: Expr, names: Mapping[str, str], dialect: Dialect) -> str:
    """Each leaf and call becomes a symbol that holds its code, and `to_text` places the brackets."""

    def translated(node: Expr, among_numbers: bool, exponent: bool = False) -> Expr:
        if isinstance(node, Symbol):
            return Symbol(dialect.pi if node == PI else names[node.name])
        if isinstance(node, Number):
            size = abs(float(node.value))
            whole = exponent and not dialect.power and size.is_integer() and size < 1e6
            text = Symbol(str(int(size)) if whole else dialect.number(size, among_numbers))
            return call("neg", text) if math.copysign(1, node.value) < 0 else text
        numeric = is_numeric(node)
        args = (translated(arg, numeric, (node.name, i) == ("^", 1)) for i, arg in enumerate(node.args))
        if node.name in FUNCTIONS:
            spelling = dialect.function(FUNCTIONS[node.name].spellings, [*map(is_numeric, node.args)])
            return Symbol(spelled(spelling, *map(to_text, args)))
        if node.name == "^" and dialect.power:
            return Symbol(spelled(dialect.power, *map(to_text, args)))
        return call(node.name, *args)

    return to_text(translated(_settled(spelled_out(expr)), is_numeric(expr)))


def _settled(expr: Expr) -> Expr:
    """Where NumPy makes an infinity or NaN of plain numbers, Python would raise an error or go complex."""
    if not isinstance(expr, Apply):
        return expr
    node = call(expr.name, *map(_settled, expr.args))
    if is_numeric(node):
        values = [float(evaluate(part, {})) for part in (node, *node.args)]
        if not all(map(math.isfinite, values)):
            return Number(values[0])
    return node


def wrapped(text: str, indent: str) -> str:
    """Indented lines, each after the first starting at a sign or an argument."""
    glued = text.replace(" + ", " +\0").replace(" - ", " -\0")
    lines = textwrap.wrap(glued, _WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return "\n".join(indent + line for line in lines).replace("\0", " ")
