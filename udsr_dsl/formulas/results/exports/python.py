"""What the exported Python modules have in common."""

from __future__ import annotations

import keyword
import math
import textwrap
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from udsr_dsl.formulas.results.exports.code import wrapped
from udsr_dsl.formulas.results.exports.signature import Signature
from udsr_dsl.language.binding.columns import distinct_names

TITLE = "A formula exported by udsr."
_RESERVED = frozenset({*keyword.kwlist, "__debug__", "GROUPS", "_by_group", "_cbrt"})
_ONE_LINE = 72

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


def names_for(signature: Signature, reserved: Collection[str]) -> dict[str, str]:
    """Python reads a name in its NFKC form."""
    names = distinct_names(
        signature.symbols, lambda name: unicodedata.normalize("NFKC", name), {*_RESERVED, *reserved}, ()
    )
    return dict(zip(signature.symbols, names, strict=True))


def number(value: float, library: str) -> str:
    return repr(value) if math.isfinite(value) else f"{library}.{value}"


def statement(start: str, value: str, indent: str) -> str:
    if len(value) <= _ONE_LINE:
        return f"{indent}{start} {value}"
    return f"{indent}{start} (\n{wrapped(value, indent + '    ')}\n{indent})"


def group_table(signature: Signature, keys: Mapping[str, str]) -> str:
    """`keys` holds the code for each param's key."""
    lines = [f"# {keys[param.symbol]}: {param.meaning}" for param in signature.params]
    lines.append("GROUPS = {")
    for label, values in signature.groups.items():
        pairs = (f"{keys[p.symbol]}: {float(x)!r}" for p, x in zip(signature.params, values, strict=True))
        lines.append(f"    {label!r}: {{{', '.join(pairs)}}},")
    return "\n".join([*lines, "}"])


def module(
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
    return f'"""{TITLE}"""\n\n' + "\n\n\n".join(parts) + "\n"


def _lookup(signature: Signature) -> list[str]:
    """A label that is written as a number also answers to that number, as it does in `predict`."""
    if not signature.params:
        return []
    table = group_table(signature, {param.symbol: repr(param.symbol) for param in signature.params})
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
