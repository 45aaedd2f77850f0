"""A formula as LaTeX, for mathematics mode with amsmath."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from udsr_dsl.family import boxes as b
from udsr_dsl.family.digits import ALL_DIGITS, shortest
from udsr_dsl.family.symbols import GREEK_NAMES, Name
from udsr_dsl.formulas.results.exports.signature import Signature, printable
from udsr_dsl.formulas.results.exports.typesetting import SNAPPED_DIGITS, Typesetter, measurement, number

_LINE = 64  # in the characters of `boxes.width`
_SIGNS = {b.EQUALS: "=", b.PLUS: "+", b.MINUS: "-", b.PLUS_MINUS: r"\pm", b.DOT: r"\cdot", b.TIMES: r"\times"}
# The functions that LaTeX has a command for.
_COMMANDS = frozenset(
    {"exp", "ln", "sin", "cos", "tan", "cot", "sinh", "cosh", "tanh", "arcsin", "arccos", "arctan"}
    | {"log", "min", "max"}
)
_IN_TEXT = {c: rf"\{c}" for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    **{letter: rf"\ensuremath{{\{name}}}" for letter, name in GREEK_NAMES.items()},
    "\N{MICRO SIGN}": r"\ensuremath{\mu}",
    "\N{OHM SIGN}": r"\ensuremath{\Omega}",
    "\N{ANGSTROM SIGN}": r"\AA{}",
    "°": r"\ensuremath{{}^{\circ}}",
    "²": r"\ensuremath{{}^{2}}",
    "³": r"\ensuremath{{}^{3}}",
}
_UNIT_PART = re.compile(
    r"\s*(?:\^|\*\*)\s*(?P<power>\([-\d./]+\)|-?[\d.]+)"
    r"|(?P<times>\s*[*·]\s*|\s+)|(?P<plain>[A-Za-z]+|[\d./()-])|."
)
_MICRO = re.compile(r"u([A-Zmsgl]|mol|Pa|rad|eV)")
_IN_UNITS = {"degC": r"{}^{\circ}C", "degF": r"{}^{\circ}F", "ohm": r"\Omega{}", "percent": r"\%"}


def to_latex(signature: Signature, digits: int | None = None) -> str:
    """In symbols, with tables of their values, or with `digits` in numbers. Comments explain the symbols."""
    setter = Typesetter(signature, digits, in_symbols=not digits)
    parts = [_equation(setter)]
    parts += _groups(signature, setter) if digits else tables(signature, setter)
    quantities = (signature.target, *signature.inputs, *signature.params)
    comments = [f"{latex(setter.names[quantity.symbol])}: {quantity.meaning}" for quantity in quantities]
    exact = f"--digits {ALL_DIGITS} gives the exact formula"
    if digits and setter.has_rounded:
        comments.append(f"Numbers are rounded to {digits} significant digits; {exact}.")
    elif not digits and (signature.snapped or any(entry.error for entry in signature.table)):
        comments.append(f"Each error is one standard error, and its value is rounded to match; {exact}.")
    elif setter.has_rounded:
        comments.append(f"Long numbers are rounded to {signature.digits} significant digits; {exact}.")
    return "".join(f"% {line}\n" for line in comments) + stacked(parts) + "\n"


def stacked(parts: Sequence[str]) -> str:
    """One above the other. Mathematics mode takes no blank line."""
    body = "\n\\\\[1ex]\n".join(part.strip() for part in parts)
    return f"\\begin{{gathered}}\n{body}\n\\end{{gathered}}" if len(parts) > 1 else body


def for_notebook(signature: Signature) -> str:
    """Symbols and numbers only, since each notebook has its own idea of how text is escaped."""
    return rf"$\displaystyle {' '.join(_equation(Typesetter(signature)).splitlines())}$"


def _equation(setter: Typesetter) -> str:
    left, *terms = setter.equation()
    lines: list[list[b.Box]] = [[]]
    for term in terms:
        if lines[-1] and sum(map(b.width, [*lines[-1], term])) > _LINE:
            lines.append([])
        lines[-1].append(term)
    if len(lines) == 1:
        return f"{latex(left)} {_row(terms)}"
    first, *rest = map(_row, lines)
    broken = " \\\\\n".join([f"{latex(left)}{{}} & {first}", *(f"& {line}" for line in rest)])
    return f"\\begin{{aligned}}\n{broken}\n\\end{{aligned}}"


def tables(signature: Signature, setter: Typesetter) -> Iterator[str]:
    """Those of the shared numbers, of the groups, and of the numbers that were snapped."""
    rows, groups, headings = [], dict[str, list[str]](), dict[str, str]()
    for entry in signature.table:
        symbol, unit = latex(setter.names[entry.symbol]), _unit(entry.unit)
        value = latex(measurement(entry.value, entry.error))
        remark = entry.remark and _text(f"({entry.remark})")
        if entry.group is None:
            rows.append([symbol, value, unit, remark or ""])
        else:
            headings[symbol] = symbol + rf"\ ({unit})" * bool(unit)
            groups.setdefault(entry.group, []).append(value + rf"\ {remark}" * bool(remark))
    if rows:
        yield _array([_text("constant"), _text("value"), _text("unit"), ""], rows)
    if groups:
        rows = [[_text(label), *values] for label, values in groups.items()]
        yield _array([_text(signature.group_header or ""), *headings.values()], rows)
    if signature.snapped:
        rows = [
            [
                _text(f"{one.role} of ")
                + (latex(box) if (box := setter.part(one.part)) else _text(one.part)),
                latex(number(shortest(one.value, SNAPPED_DIGITS))),
                latex(measurement(one.free_value, one.error)),
            ]
            for one in signature.snapped
        ]
        yield _array(list(map(_text, ["snapped number", "value", "fitted freely"])), rows, "[1ex]")


def _groups(signature: Signature, setter: Typesetter) -> Iterator[str]:
    headings = [
        _text(signature.group_header or ""),
        *(latex(setter.names[p.symbol]) for p in signature.params),
    ]
    rows = [[_text(label), *(latex(setter.number(x)) for x in xs)] for label, xs in signature.groups.items()]
    if rows:
        yield _array(headings, rows)


def _array(headings: Sequence[str], rows: Sequence[Sequence[str]], gap: str = "") -> str:
    """A column with nothing in it is left out."""
    columns = [i for i in range(len(headings)) if any(row[i] for row in rows)]
    head, *lines = (" & ".join(cells[i] for i in columns) + rf" \\{gap}" for cells in (headings, *rows))
    opening = rf"\begin{{array}}{{{'l' * len(columns)}}}"
    return "\n".join([opening, head, r"\hline \rule{0pt}{2.8ex}", *lines, r"\end{array}"])


def _unit(unit: str | None) -> str:
    """`W/(m^2*K)` becomes `\\mathrm{W/(m^{2}\\,K)}`."""

    def part(match: re.Match[str]) -> str:
        if match["power"]:
            return f"^{{{match['power'].strip('()')}}}"
        if match["times"]:
            return r"\,"
        if _MICRO.fullmatch(match[0]):
            return rf"\mu {match[0][1:]}"
        return _IN_UNITS.get(match[0]) or (match[0] if match["plain"] else _text(match[0]))

    return "" if unit in (None, "", "1") else rf"\mathrm{{{_UNIT_PART.sub(part, unit or '')}}}"


def _text(text: str) -> str:
    return rf"\text{{{''.join(_IN_TEXT.get(c, c) for c in printable(text))}}}"


def latex(box: b.Box) -> str:
    match box:
        case Name(letters, subscript):
            return _word(letters) + f"_{{{_word(subscript)}}}" * bool(subscript)
        case b.Digits(text):
            return text.replace("∞", r"\infty")
        case b.Sign(text):
            return {b.BESIDE: " ", b.COMMA: ", ", **_SIGNS}.get(box, text)
        case b.Function(name, subscript):
            word = f"\\{name}" if name in _COMMANDS else rf"\operatorname{{{name}}}"
            return (_word(name) if len(name) == 1 else word) + f"_{{{subscript}}}" * bool(subscript)
        case b.Row(items):
            return _row(items)
        case b.Fraction(above, below):
            return rf"\frac{{{latex(above)}}}{{{latex(below)}}}"
        case b.Power(base, exponent):
            return f"{latex(base)}^{{{latex(exponent)}}}"
        case b.Root(inner, cubic):
            return rf"\sqrt{'[3]' * cubic}{{{latex(inner)}}}"
        case b.Fence(inner, ends) if b.is_tall(inner) or ends == "||":
            return rf"\left{ends[0]}{latex(inner)}\right{ends[1]}"
        case b.Fence(inner, _):
            return f"({latex(inner)})"
    return r"\mathrm{e}"


def _row(items: Sequence[b.Box]) -> str:
    """A thin space parts factors where a word or a power of ten would run on, or brackets seem a call."""
    parts: list[b.Box] = []
    for item in items:
        is_term = parts and isinstance(item, b.Row) and item.items[0] in (b.PLUS, b.MINUS)
        parts += item.items if is_term and isinstance(item, b.Row) else [item]
    texts = list(map(latex, parts))
    for i, part in enumerate(parts):
        if part == b.BESIDE and (any(map(_is_worded, texts[i - 1 : i + 2])) or texts[i + 1][0] == "("):
            texts[i] = r"\,"
        elif part in _SIGNS and i:
            texts[i] = f" {texts[i]} "
    return "".join(texts).strip()


def _is_worded(factor: str) -> bool:
    return factor.startswith((r"\mathrm", r"\text")) or bool(re.match(r"[\d.]+ \\times", factor))


def _word(letters: str) -> str:
    """Greek letters are commands, and other scripts are text."""

    def script(letter: str) -> str:
        return letter if letter in GREEK_NAMES else "latin" if letter.isascii() else "other"

    parts = []
    for kind, group in groupby(letters, script):
        run = "".join(group)
        if kind in GREEK_NAMES:
            parts += [f"\\{GREEK_NAMES[kind]}"] * len(run)
        elif kind == "other":
            parts.append(_text(run))
        else:
            is_word = run == "_" or (len(run) > 1 and not run.isdecimal())
            parts.append(r"\mathrm{" + run.replace("_", r"\_") + "}" if is_word else run)
    return " ".join(parts)
