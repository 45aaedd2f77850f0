"""The formulas of the operators' records, as compiled functions of lanes.

They are written out as source and compiled as one function, since numba takes many times longer over a chain
of closures. Nothing of a user's reaches this source.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from udsr_dsl.expression.operators import FUNCTIONS, OPERATORS
from udsr_dsl.expression.records import spelled
from udsr_dsl.expression.tree import Apply, Expr, Symbol, evaluate, is_numeric
from udsr_dsl.numerics import elementary, lanes
from udsr_dsl.numerics.jit import inlined

_CALLED = re.compile(r"\w+(?=\()")
_LANE = re.compile(r"\b(u|v|y|called|above)\b")
_C_LIBRARY = {
    f"c_{name}": lanes.from_c_library(name, record.arity)
    for record in FUNCTIONS.values()
    for name in _CALLED.findall(record.spellings.c)
    if record.lanes is None
}
_WORDS = (
    vars(lanes) | vars(elementary) | _C_LIBRARY | {"inf": math.inf, "nan": math.nan, "__name__": __name__}
)


def value_code(name: str) -> str:
    """An operator's value, from the lanes `u` and `v`."""
    return OPERATORS[name].lanes or _CALLED.sub(r"c_\g<0>", FUNCTIONS[name].spellings.c)


def formula_code(expr: Expr) -> str:
    if is_numeric(expr):
        return repr(float(evaluate(expr, {})))
    match expr:
        case Symbol(name):
            return name
        case Apply("/", (above, Apply("abs", (below,)))) if above == below:  # a fit must get past a kink
            return f"copysign(1.0, {formula_code(above)})"
    assert isinstance(expr, Apply)
    return spelled(value_code(expr.name), *(f"({formula_code(arg)})" for arg in expr.args))


def value_function(name: str) -> Any:
    """An operator of one operand, as a helper."""
    code = value_code(name)
    return _WORDS.get(code.removesuffix("(u)")) or _defined(f"_{name}", "u", f"    return {code}")


def switch(name: str, parameters: str, cases: Mapping[int, str]) -> Any:
    """A helper of `case` and these lanes. It gives the value of that case's code, or NaN if it has none."""
    lines = [
        f"    if case == {case}: return {code if _LANE.search(code) else f'spread({code})'}"
        for case, code in cases.items()
    ]
    return _defined(name, f"case, {parameters}", *lines, "    return spread(nan)")


def loops(name: str, rows: str, cases: Mapping[int, str], words: Mapping[str, Any]) -> Any:
    """A helper of `case`, these float32 rows, `out` and a width, with a loop of its own for each case.

    `words` stand in for the functions of `elementary`.
    """
    lines = []
    for case, code in cases.items():
        loaded = _LANE.sub(r"load(\1, r)", code)
        lines += [
            f"    if case == {case}:",
            "        r = 0",
            "        while r < width:",
            f"            store(out, r, {loaded})",
            "            r += LANES_32",
            "        return",
        ]
    return _defined(name, f"case, {rows}, out, width", *lines, words=words)


def _defined(name: str, parameters: str, *lines: str, words: Mapping[str, Any] = {}) -> Any:
    """Compiled kernels are linked by name, so each function needs its own."""
    found: dict[str, Any] = {}
    exec("\n".join([f"def {name}({parameters}):", *lines]), {**_WORDS, **words}, found)
    return inlined(found[name])
