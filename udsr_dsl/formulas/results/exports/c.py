"""A formula as a C99 function of one row."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping

from udsr_dsl.family.symbols import in_ascii
from udsr_dsl.formulas.results.exports.code import Dialect, code, wrapped
from udsr_dsl.formulas.results.exports.signature import Signature
from udsr_dsl.language.checking.columns import distinct_names

# A parameter may hide a function that is not called, such as `gamma` or `y0`, but never a keyword or a macro.
_KEYWORDS = """
    alignas alignof asm auto bool break case char const constexpr continue default do double else enum extern
    false float for goto if inline int long nullptr register restrict return short signed sizeof static
    static_assert struct switch thread_local true typedef typeof typeof_unqual union unsigned void volatile
    while
"""
_MACROS = """
    I INFINITY MAXFLOAT NAN NULL DOMAIN OVERFLOW UNDERFLOW PLOSS SING TLOSS X_TLOSS complex errno i386 linux
    math_errhandling unix
"""
_RESERVED = frozenset({*_KEYWORDS.split(), *_MACROS.split(), "strcmp", "group", "groups", "row"})
# What C99 lacks. Its `fmin` and `fmax` would hide a NaN. The Bessel functions are POSIX's.
_HELPERS = {
    "j0": "double j0(double);",
    "j1": "double j1(double);",
    "sign": "static double sign(double u) { return u < 0 ? -1 : u > 0 ? 1 : fabs(u); }",
    "step": "static double step(double u) { return u < 0 ? 0 : u >= 0 ? 1 : u; }",
    "minimum": "static double minimum(double u, double v) { return u < v || isnan(u) ? u : v; }",
    "maximum": "static double maximum(double u, double v) { return u > v || isnan(u) ? u : v; }",
}
_MACRO_FAMILIES = re.compile(r"FP_|HUGE|MATH_|SNAN|M_(E|PI|LN|LOG|SQRT|[12]_[PS])")
# The places at which text would end a comment, seem to start one, or make a trigraph.
_SEAMS = re.compile(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)")


def _number(value: float) -> str:
    return repr(float(value)).replace("inf", "INFINITY").replace("nan", "NAN")


_DIALECT = Dialect(
    lambda spellings, _: spellings.c, lambda value, _: _number(value), repr(math.pi), "pow(u, v)"
)


def to_c(signature: Signature) -> str:
    called = re.findall(r"\w+(?=\()", code(signature.expr, dict.fromkeys(signature.symbols, "x"), _DIALECT))
    spelt = distinct_names(signature.symbols, _name, _RESERVED.union(called), ())
    names = dict(zip(signature.symbols, spelt, strict=True))
    arguments = [f"double {names[quantity.symbol]}" for quantity in signature.inputs]
    words = ["A formula exported by udsr.", "", *signature.arguments(names, "group")]
    parts, lookup = ["#include <math.h>"], []
    if signature.params:
        arguments.append("const char *group")
        words.append("Returns NaN for a label that was not in the fit. Labels are in UTF-8.")
        parts = ["#include <math.h>\n#include <string.h>", _table(signature, names)]
        lookup = _lookup(signature, names)
    parts += [helper for name, helper in _HELPERS.items() if name in called]
    value = wrapped(f"return\0{code(signature.expr, names, _DIALECT)};", " " * 8).lstrip()
    function = [f"double predict({', '.join(arguments) or 'void'})", "{", *lookup, f"    {value}", "}"]
    return "\n\n".join([*parts, "\n".join([_comment(words), *function])]) + "\n"


def _name(symbol: str) -> str:
    """Names that start with an underscore belong to the compiler."""
    name = re.sub(r"^_", "x_", in_ascii(symbol))
    return name + "_" if _MACRO_FAMILIES.match(name) else name


def _comment(lines: Iterable[str]) -> str:
    safe = (_SEAMS.sub(r"\\", line) for line in lines)
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in safe), " */"])


def _string(text: str) -> str:
    """An octal escape ends after three digits, whatever follows it."""
    octets = text.encode(errors="surrogatepass")
    return (
        '"'
        + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in octets)
        + '"'
    )


def _table(signature: Signature, names: Mapping[str, str]) -> str:
    rows = [
        f"    {{{_string(label)}, {{{', '.join(map(_number, values))}}}}},"
        for label, values in signature.groups.items()
    ]
    words = _comment(f"{names[param.symbol]}: {param.meaning}" for param in signature.params)
    start = (
        f"static const struct {{ const char *label; double values[{len(signature.params)}]; }} groups[] = {{"
    )
    return "\n".join([words, start, *rows, "};"])


def _lookup(signature: Signature, names: Mapping[str, str]) -> list[str]:
    return [
        "    int row = 0;",
        "    while (!group || strcmp(groups[row].label, group) != 0)",
        f"        if (++row == {len(signature.groups)})",
        "            return NAN;",
        *(
            f"    const double {names[param.symbol]} = groups[row].values[{i}];"
            for i, param in enumerate(signature.params)
        ),
    ]
