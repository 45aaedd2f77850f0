"""A formula as a Python module: a function of NumPy arrays or of torch tensors, or a SymPy expression."""

from __future__ import annotations

import keyword
import math
import textwrap
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from udsr_dsl.expression.operators import FUNCTIONS
from udsr_dsl.expression.records import OPERANDS, Spellings, spelled
from udsr_dsl.expression.tree import number_name
from udsr_dsl.formulas.results.exports.code import Dialect, code, wrapped
from udsr_dsl.formulas.results.exports.signature import Signature
from udsr_dsl.language.checking.columns import distinct_names

_TITLE = "A formula exported by udsr."
_RESERVED = frozenset({*keyword.kwlist, "__debug__", "GROUPS", "_by_group", "_cbrt"})
_AS_TENSOR = "torch.as_tensor({}, dtype=torch.float64)"
_ONE_LINE = 72  # the longest value that still fits after its indent and `return`

_BY_GROUP = '''\
def _by_group(param, group):
    """A param's value for a label, or a list of its values for several."""
    if hasattr(group, "tolist"):
        group = group.tolist()
    if isinstance(group, (list, tuple)):
        return [_by_group(param, label) for label in group]
    label = {label}
    if label not in GROUPS:
        raise ValueError(f"the group {{group!r}} was not in the fit")
    return GROUPS[label][param]'''

# What torch lacks, or has without a gradient, without NaN, or to only a few digits.
_TORCH_HELPERS = {
    "_cbrt": '''\
def _cbrt(u):
    """The real cube root."""
    return torch.sign(u) * torch.abs(u) ** (1 / 3)''',
    "_sign": """\
def _sign(u):
    return torch.where(torch.isnan(u), u, torch.sign(u))""",
    "_step": """\
def _step(u):
    return torch.where(torch.isnan(u), u, (u >= 0).to(u.dtype))""",
    "_gamma": """\
def _gamma(u):
    value = torch.exp(torch.lgamma(u))
    value = torch.where((u < 0) & (torch.floor(u) % 2 == 1), -value, value)
    return torch.where((u < 0) & (u == torch.floor(u)), torch.nan, value)""",
    "_bessel": '''\
def _bessel(n, u):
    """J_n by Bessel's integral near 0, and by Hankel's series beyond."""
    angles = (torch.arange(48, dtype=u.dtype, device=u.device) + 0.5) * (torch.pi / 48)
    phases = u[..., None] * torch.sin(angles)
    near = (torch.sin(angles) * torch.sin(phases) if n else torch.cos(phases)).mean(-1)
    x = torch.abs(u).clamp(min=30)
    total = term = torch.ones_like(x) + 0j
    for k in range(1, 18):
        term = term * 1j * (4 * n**2 - (2 * k - 1) ** 2) / (8 * k * x)
        total = total + term
    far = (total * torch.exp(1j * x) * (1 - 1j) * (-1j) ** n).real / torch.sqrt(torch.pi * x)
    return torch.where(torch.abs(u) < 30, near, far * torch.sign(u) ** n)''',
}
_SYMPY_CBRT = '''
def _cbrt(u):
    """The real cube root. SymPy's own is complex for a negative number."""
    return sp.sign(u) * sp.Abs(u) ** sp.Rational(1, 3)
'''


def to_numpy(signature: Signature) -> str:
    """SciPy supplies the special functions that NumPy lacks."""
    dialect = Dialect(lambda spellings, _: spellings.numpy, lambda value, _: _number(value, "np"), "np.pi")
    special = "scipy.special." in code(signature.expr, dict.fromkeys(signature.symbols, "x"), dialect)
    names = _names(signature, {"np", "group", *["scipy"] * special})
    value = code(signature.expr, names, dialect)
    result = _statement("return", value if names else f"np.float64({value})", " " * 8)
    body = f'    with np.errstate(all="ignore"):\n{result}'
    imports = "import numpy as np" + "\nimport scipy.special" * special
    return _module(signature, names, [imports], "np.asarray({}, dtype=np.float64)", body)


def to_torch(signature: Signature) -> str:
    dialect = Dialect(_torch_function, lambda value, _: _number(value, "math"), "math.pi")
    names = _names(signature, {"torch", "math", "group", *_TORCH_HELPERS})
    value = code(signature.expr, names, dialect)
    lines = []
    if signature.inputs:
        first = names[signature.inputs[0].symbol]
        lines = [f"    {names[p.symbol]} = {names[p.symbol]}.to({first}.device)" for p in signature.params]
    lines.append(_statement("return", value if names else _AS_TENSOR.format(value), "    "))
    helpers = [helper for name, helper in _TORCH_HELPERS.items() if f"{name}(" in value]
    preamble = ["import math\n\n" * ("math." in value) + "import torch", *helpers]
    return _module(signature, names, preamble, _AS_TENSOR, "\n".join(lines))


def _torch_function(spellings: Spellings, numeric: Sequence[bool]) -> str:
    """torch's functions take only tensors, so those of plain numbers come from `math` if it has them."""
    if all(numeric) and hasattr(math, spellings.c.removesuffix("(u)")):
        return f"math.{spellings.c}"
    operands = (_AS_TENSOR.format(x) if plain else x for x, plain in zip(OPERANDS, numeric, strict=False))
    return spelled(spellings.torch, *operands)


def to_sympy(signature: Signature) -> str:
    names = _names(signature, {"sp", "expression"})
    value = code(signature.expr, names, Dialect(_sympy_function, _sympy_number, "sp.pi"))
    parts = [f'"""{_TITLE}"""', "import sympy as sp", *[_SYMPY_CBRT] * ("_cbrt(" in value)]
    symbols = [
        f"{names[quantity.symbol]} = sp.Symbol({quantity.symbol!r})  # {quantity.meaning}"
        for quantity in (*signature.inputs, *signature.params)
    ]
    parts += ["\n".join(symbols)] * bool(symbols)
    if signature.params:
        use = f"# For a label of the column {signature.group_header!r}: expression.subs(GROUPS[label])"
        parts.append(f"{use}\n{_group_table(signature, names)}")
    parts.append(f"# Gives {signature.target.meaning}.\n{_statement('expression =', value, '')}")
    return "\n\n".join(parts) + "\n"


def _sympy_function(spellings: Spellings, _: Sequence[bool]) -> str:
    return "_cbrt(u)" if spellings is FUNCTIONS["cbrt"].spellings else f"sp.{spellings.sympy}"


def _sympy_number(value: float, among_numbers: bool) -> str:
    """Among themselves, Python's own integers would divide as floats."""
    if not math.isfinite(value):
        return "sp.oo" if value == math.inf else "sp.nan"
    if (text := number_name(value)).isdecimal():
        return f"sp.Integer({text})" if among_numbers else text
    return f"sp.Float({text}, 17)"


def _names(signature: Signature, reserved: Collection[str]) -> dict[str, str]:
    """Python reads a name in its NFKC form."""
    names = distinct_names(
        signature.symbols, lambda name: unicodedata.normalize("NFKC", name), {*_RESERVED, *reserved}, ()
    )
    return dict(zip(signature.symbols, names, strict=True))


def _number(value: float, library: str) -> str:
    return repr(value) if math.isfinite(value) else f"{library}.{value}"


def _statement(start: str, value: str, indent: str) -> str:
    if len(value) <= _ONE_LINE:
        return f"{indent}{start} {value}"
    return f"{indent}{start} (\n{wrapped(value, indent + '    ')}\n{indent})"


def _group_table(signature: Signature, keys: Mapping[str, str]) -> str:
    """`keys` holds the code for each param's key."""
    lines = [f"# {keys[param.symbol]}: {param.meaning}" for param in signature.params]
    lines.append("GROUPS = {")
    for label, values in signature.groups.items():
        pairs = (f"{keys[p.symbol]}: {float(x)!r}" for p, x in zip(signature.params, values, strict=True))
        lines.append(f"    {label!r}: {{{', '.join(pairs)}}},")
    return "\n".join([*lines, "}"])


def _module(
    signature: Signature, names: Mapping[str, str], preamble: Sequence[str], as_array: str, body: str
) -> str:
    """A module with the function `predict`. `as_array` is code with a place for what it converts."""
    inputs = [names[quantity.symbol] for quantity in signature.inputs]
    words = "\n".join(["The formula's value, in float64.", "", *signature.arguments(names, "group")])
    words = words.replace("\\", "\\\\").replace('"', '\\"')
    lines = [f"def predict({', '.join(inputs + ['group'] * bool(signature.params))}):"]
    lines.append(textwrap.indent(f'"""{words}\n"""', "    "))
    lines += [f"    {name} = {as_array.format(name)}" for name in inputs]
    for symbol in (param.symbol for param in signature.params):
        lines.append(f"    {names[symbol]} = {as_array.format(f'_by_group({symbol!r}, group)')}")
    parts = [*preamble, *_lookup(signature), "\n".join([*lines, body])]
    return f'"""{_TITLE}"""\n\n' + "\n\n\n".join(parts) + "\n"


def _lookup(signature: Signature) -> list[str]:
    """A label that is written as a number also answers to that number, as it does in `predict`."""
    if not signature.params:
        return []
    table = _group_table(signature, {param.symbol: repr(param.symbol) for param in signature.params})
    if not (numbered := _numbered(signature.groups)):
        return [table, _BY_GROUP.format(label="str(group)")]
    table += f"\n_NUMBERED = {numbered!r}"
    return [table, _BY_GROUP.format(label="_NUMBERED.get(group, str(group))")]


def _numbered(labels: Collection[str]) -> dict[float, str]:
    """Two labels for one number, such as 1.1 and 1.10, leave it to their text."""
    found: dict[float, list[str]] = {}
    for label in labels:
        if label.removeprefix("-").replace(".", "", 1).isdecimal() and math.isfinite(float(label)):
            found.setdefault(float(label), []).append(label)
    return {value: same[0] for value, same in found.items() if len(same) == 1}
