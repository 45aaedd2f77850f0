"""A system as a Python module: a right-hand side for `scipy.integrate.solve_ivp`, or equations in SymPy."""

from __future__ import annotations

import keyword
import math
import pprint
import unicodedata
from collections.abc import Iterator, Mapping

from udsr_dsl.dynamics.exports.sheet import Sheet
from udsr_dsl.expression.tree import Expr, inputs_of
from udsr_dsl.formulas.results.exports.code import Dialect, code
from udsr_dsl.formulas.results.exports.signature import printable
from udsr_dsl.language.checking.columns import distinct_names

_RESERVED = {
    *keyword.kwlist,
    "__debug__",
    "np",
    "scipy",
    "sp",
    "group",
    "state",
    "callable",
    "rhs",
    "observed",
}
_RESERVED |= {"STATES", "TARGETS", "T0", "Y0", "STARTS", "GROUPS", "INPUTS", "_input", "equations"}
_NUMPY = Dialect(
    lambda spellings, _: spellings.numpy, lambda x, _: repr(x) if math.isfinite(x) else f"np.{x}", "np.pi"
)
_INPUT = '''\
def _input(given, name, group, t):
    """A number, a function of the time, or else the record of the fit, held from each time to the next."""
    if given is None:
        times, values = INPUTS[group][name]
        return np.asarray(values)[np.maximum(np.searchsorted(times, t, side="right") - 1, 0)]
    return given(t) if callable(given) else given'''


def _names(sheet: Sheet) -> dict[str, str]:
    setting = sheet.setting
    columns = (setting.reading.time, *setting.states, *setting.reading.inputs)
    symbols = [*(column.symbol for column in columns), *setting.symbols.values()]
    names = distinct_names(
        symbols, lambda x: unicodedata.normalize("NFKC", x).replace("'", "_dot"), _RESERVED, ()
    )
    return dict(zip(symbols, names, strict=True))


def _assigned(name: str, value: object) -> str:
    text = pprint.pformat(value, width=96 - len(name), compact=True, sort_dicts=False)
    return f"{name} = " + text.replace("\n", "\n" + " " * (len(name) + 3))


def to_numpy(sheet: Sheet) -> str:
    setting, names, labels = sheet.setting, _names(sheet), sheet.setting.courses.labels
    functions = [_function(sheet, names, "rhs", "The rates of STATES", sheet.rates)]
    functions += [_function(sheet, names, "observed", "The values of TARGETS", sheet.targets)] * bool(
        sheet.targets
    )
    columns = (setting.reading.time, *setting.states, *sheet.inputs, *setting.targets)
    lines = [
        f"# {printable(one.symbol)} is in {printable(one.unit.text)}." for one in columns if one.unit.text
    ]
    lines += [
        _assigned("STATES", list(sheet.rates)),
        *[_assigned("TARGETS", list(sheet.targets))] * bool(sheet.targets),
    ]
    lines += [_assigned(name, value) for name, value in zip(("T0", "Y0"), sheet.start(0), strict=True)]
    if setting.reading.group:
        lines.append(_assigned("STARTS", {label: sheet.start(i) for i, label in enumerate(labels)}))
    lines += [_assigned(names[symbol], value) for symbol, value in sheet.params(None).items()]
    if sheet.params(labels[0]):
        lines.append(_assigned("GROUPS", {label: sheet.params(label) for label in labels}))
    if sheet.inputs:
        records = ({one.symbol: sheet.record(one, i) for one in sheet.inputs} for i in range(len(labels)))
        lines.append(_assigned("INPUTS", dict(zip(labels, records, strict=True))))
    title = '"""Differential equations exported by udsr: scipy.integrate.solve_ivp(rhs, (T0, end), Y0)."""'
    imports = "import numpy as np" + "\nimport scipy.special" * any("scipy.special." in x for x in functions)
    head = "\n\n".join([title, imports, "\n".join(lines)])
    return "\n\n\n".join([head, *functions, *[_INPUT] * bool(sheet.inputs)]) + "\n"


def _function(
    sheet: Sheet, names: Mapping[str, str], name: str, about: str, exprs: Mapping[str, Expr]
) -> str:
    label, time = sheet.setting.courses.labels[0], names[sheet.setting.reading.time.symbol]
    arguments = [time, "state", *(f"{names[one.symbol]}=None" for one in sheet.inputs)]
    arguments += [f"group={label!r}"] * bool(sheet.inputs or sheet.params(label))
    about += ". An input is a number or a function of the time" * bool(sheet.inputs)

    def lines() -> Iterator[str]:
        used = {symbol for expr in exprs.values() for symbol in inputs_of(expr)}
        yield f'"""{about}."""'
        yield f"[{', '.join(names[symbol] for symbol in sheet.rates)}] = np.asarray(state, dtype=np.float64)"
        for symbol in (one.symbol for one in sheet.inputs if one.symbol in used):
            yield f"{names[symbol]} = _input({names[symbol]}, {symbol!r}, str(group), {time})"
        yield from (f"{names[x]} = GROUPS[str(group)][{x!r}]" for x in sheet.params(label) if x in used)
        yield "return np.array(np.broadcast_arrays("
        yield from (f"    {code(expr, names, _NUMPY)}," for expr in exprs.values())
        yield "))"

    return "\n    ".join([f"def {name}({', '.join(arguments)}):", *lines()])


def to_sympy(sheet: Sheet) -> str:
    """SymPy writes each expression itself, so that it reads back as it is."""
    import sympy as sp

    from udsr_dsl.expression.symbolic import to_sympy

    entries = [f"    {left!r}: {sp.srepr(to_sympy(right))}," for left, right in sheet.law.printed.items()]
    labels = sheet.setting.courses.labels
    groups = [_assigned("GROUPS", {x: sheet.params(x) for x in labels})] * bool(sheet.params(labels[0]))
    lines = ['"""Differential equations exported by udsr."""', "from sympy import *  # noqa: F403", *groups]
    return "\n\n".join([*lines, "\n".join(["equations = {", *entries, "}"])]) + "\n"
