"""A formula as Python code that builds its SymPy expression."""

from __future__ import annotations

import math

from udsr_dsl.expression.tree import number_name
from udsr_dsl.formulas.results.exports import python
from udsr_dsl.formulas.results.exports.code import ARITHMETIC, Dialect, code
from udsr_dsl.formulas.results.exports.signature import Signature

_CBRT = '''\
def _cbrt(u):
    """The real cube root. SymPy's own is complex for a negative number."""
    return sp.sign(u) * sp.Abs(u) ** sp.Rational(1, 3)
'''
_NAMES = {"abs": "sp.Abs", "cbrt": "_cbrt"}


def _number(value: float, among_numbers: bool) -> str:
    """Among themselves, Python's own integers would divide as floats."""
    if not math.isfinite(value):
        return "sp.oo" if value == math.inf else "sp.nan"
    if (text := number_name(value)).isdecimal():
        return f"sp.Integer({text})" if among_numbers else text
    return f"sp.Float({text}, 17)"


_DIALECT = Dialect(
    function=lambda name, _: None if name in ARITHMETIC else _NAMES.get(name, f"sp.{name}"),
    number=_number,
    pi="sp.pi",
)


def to_sympy(signature: Signature) -> str:
    names = python.names_for(signature, {"sp", "expression"})
    value = code(signature.expr, names, _DIALECT)
    parts = [f'"""{python.TITLE}"""', "import sympy as sp", *[f"\n{_CBRT}"] * ("_cbrt(" in value)]
    symbols = [
        f"{names[quantity.symbol]} = sp.Symbol({quantity.symbol!r})  # {quantity.meaning}"
        for quantity in (*signature.inputs, *signature.params)
    ]
    parts += ["\n".join(symbols)] * bool(symbols)
    if signature.params:
        use = f"# For a label of the column {signature.group_header!r}: expression.subs(GROUPS[label])"
        parts.append(f"{use}\n{python.group_table(signature, names)}")
    parts.append(f"# Gives {signature.target.meaning}.\n{python.statement('expression =', value, '')}")
    return "\n\n".join(parts) + "\n"
