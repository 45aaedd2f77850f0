"""A benchmark problem: its known formula, and the rows that one run trains and is judged on."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from udsr_dsl.errors import fault
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import PI, Apply, Expr, Symbol, call
from udsr_dsl.language.faults import listing
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.parse_errors import parse_or_explain
from udsr_dsl.language.syntax.scanner import BREAK, scan

TARGET = "target"  # the header
_SPELLINGS = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "ln": "log", "Abs": "abs"}

Columns = dict[str, np.ndarray]
Splitter = Callable[[np.random.Generator], tuple[Columns, Columns]]  # draws rows to train and to test on


@dataclass(frozen=True)
class Problem:
    """`digest` changes with the data or the formula. `load` reads the data, which may be large."""

    name: str
    digest: str
    truth: Expr | None
    load: Callable[[], Splitter]


def read_truth(text: str, inputs: Collection[str]) -> Expr:
    """A formula of built-in operators and `inputs`. Any other text raises `SpecError`."""

    def checked(node: Expr) -> Expr:
        if isinstance(node, Symbol) and node != PI and node.name not in inputs:
            hint = f"they are: {listing(inputs)}"
            raise fault("unknown-name", f"`{node.name}` is not a column", None, hint)
        if not isinstance(node, Apply):
            return node
        name, args = _SPELLINGS.get(node.name, node.name), tuple(map(checked, node.args))
        if name == "cot" and len(args) == 1:
            return call("inv", call("tan", *args))
        if name not in OPERATORS or OPERATORS[name].arity != len(args):
            raise fault("unknown-name", f"there is no function `{name}` of {len(args)} operand(s)", None, "")
        return Apply(name, args)

    lexemes = [lexeme for lexeme in scan(text, "<formula>") if lexeme.kind != BREAK]
    if not lexemes:
        raise fault("syntax", "the formula is empty", None, "")
    return checked(notation.formula(parse_or_explain(lexemes, "formula").children[-1]))
