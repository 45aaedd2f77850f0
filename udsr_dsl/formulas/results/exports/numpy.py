"""A formula as a Python function of NumPy arrays."""

from __future__ import annotations

from udsr_dsl.formulas.results.exports import python
from udsr_dsl.formulas.results.exports.code import ARITHMETIC, Dialect, code
from udsr_dsl.formulas.results.exports.signature import Signature

_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan"}
_DIALECT = Dialect(
    function=lambda name, _: None if name in ARITHMETIC else f"np.{_NAMES.get(name, name)}",
    number=lambda value, _: python.number(value, "np"),
    pi="np.pi",
)


def to_numpy(signature: Signature) -> str:
    names = python.names_for(signature, {"np", "group"})
    value = code(signature.expr, names, _DIALECT)
    result = python.statement("return", value if names else f"np.float64({value})", " " * 8)
    body = f'    with np.errstate(all="ignore"):\n{result}'
    return python.module(signature, names, ["import numpy as np"], "np.asarray({}, dtype=np.float64)", body)
