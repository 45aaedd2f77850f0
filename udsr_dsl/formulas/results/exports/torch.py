"""A formula as a differentiable function of torch tensors."""

from __future__ import annotations

from udsr_dsl.formulas.results.exports import python
from udsr_dsl.formulas.results.exports.code import ARITHMETIC, Dialect, code
from udsr_dsl.formulas.results.exports.signature import Signature

_CBRT = '''\
def _cbrt(u):
    """The real cube root."""
    return torch.sign(u) * torch.abs(u) ** (1 / 3)'''


def _function(name: str, of_numbers: bool) -> str | None:
    """torch's functions take only tensors."""
    if name in ARITHMETIC:
        return None
    if of_numbers:
        return "math.fabs" if name == "abs" else f"math.{name}"
    return "_cbrt" if name == "cbrt" else f"torch.{name}"


_DIALECT = Dialect(_function, lambda value, _: python.number(value, "math"), "math.pi")


def to_torch(signature: Signature) -> str:
    names = python.names_for(signature, {"torch", "math", "group"})
    value = code(signature.expr, names, _DIALECT)
    lines = []
    if signature.inputs:
        first = names[signature.inputs[0].symbol]
        lines = [f"    {names[p.symbol]} = {names[p.symbol]}.to({first}.device)" for p in signature.params]
    as_tensor = "torch.as_tensor({}, dtype=torch.float64)"
    lines.append(python.statement("return", value if names else as_tensor.format(value), "    "))
    preamble = ["import math\n\n" * ("math." in value) + "import torch", *[_CBRT] * ("_cbrt(" in value)]
    return python.module(signature, names, preamble, as_tensor, "\n".join(lines))
