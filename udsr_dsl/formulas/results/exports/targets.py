"""The forms that a formula can be exported in."""

from __future__ import annotations

from typing import Literal, get_args

from udsr_dsl.errors import fault
from udsr_dsl.family.digits import ALL_DIGITS
from udsr_dsl.formulas.results.exports.c import to_c
from udsr_dsl.formulas.results.exports.latex import to_latex
from udsr_dsl.formulas.results.exports.python import to_numpy, to_sympy, to_torch
from udsr_dsl.formulas.results.exports.signature import Signature

Target = Literal["latex", "sympy", "numpy", "torch", "c"]

_CODE = {"sympy": to_sympy, "numpy": to_numpy, "torch": to_torch, "c": to_c}


def export(signature: Signature, to: str, digits: int | None) -> str:
    if to not in get_args(Target):
        hint = f"choose one of: {', '.join(get_args(Target))}"
        raise fault("bad-option", f"a formula cannot be exported to {to!r:.40}", hint=hint)
    if digits is None:
        return to_latex(signature) if to == "latex" else _CODE[to](signature)
    if to != "latex":
        hint = "leave it out: code keeps every digit"
        raise fault("not-applicable", "digits can be chosen only for latex", hint=hint)
    if digits not in range(1, ALL_DIGITS + 1):
        message = f"digits must be a whole number from 1 to {ALL_DIGITS}, not {digits!r:.40}"
        raise fault("bad-option", message)
    return to_latex(signature, int(digits))
