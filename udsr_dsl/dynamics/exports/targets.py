"""The forms that a system can be exported in."""

from __future__ import annotations

from udsr_dsl.dynamics.exports.python import to_numpy, to_sympy
from udsr_dsl.dynamics.exports.sbml import to_sbml
from udsr_dsl.dynamics.exports.sheet import Sheet
from udsr_dsl.dynamics.exports.typeset import to_latex
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.family.digits import ALL_DIGITS

_EXACT = {"numpy": to_numpy, "sympy": to_sympy, "sbml": to_sbml}


def export(sheet: Sheet, to: str, digits: int | None) -> str:
    if to not in (*_EXACT, "latex"):
        hint = f"choose one of: {', '.join(_EXACT)}, latex"
        raise SpecError(Diagnostic("bad-option", f"a system cannot be exported to {to!r:.40}", hint=hint))
    if digits is not None and (to != "latex" or digits not in range(1, ALL_DIGITS + 1)):
        message = f"digits can be chosen only for latex, as a whole number from 1 to {ALL_DIGITS}"
        raise SpecError(Diagnostic("bad-option", message))
    return to_latex(sheet, digits and int(digits)) if to == "latex" else _EXACT[to](sheet)
