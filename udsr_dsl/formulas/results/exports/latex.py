"""A formula as LaTeX, for mathematics mode with amsmath."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby

from udsr_dsl.family import boxes as b
from udsr_dsl.family.symbols import GREEK_NAMES, Name
from udsr_dsl.formulas.results.exports.signature import Signature, printable
from udsr_dsl.formulas.results.exports.typesetting import ALL_DIGITS, STATED_DIGITS, Typesetter

_LINE = 64  # in the characters of `boxes.width`
_SIGNS = {b.EQUALS: "=", b.PLUS: "+", b.MINUS: "-", b.DOT: r"\cdot", b.TIMES: r"\times"}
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
}


def to_latex(signature: Signature, digits: int | None = None) -> str:
    """Comments say what each symbol is, and what was rounded."""
    setter = Typesetter(signature, digits)
    body = _equation(setter)
    if signature.params:
        body = f"\\begin{{gathered}}\n{body}\n\\\\[1ex]\n{_groups(signature, setter)}\n\\end{{gathered}}"
    quantities = (signature.target, *signature.inputs, *signature.params)
    comments = [f"{latex(setter.names[quantity.symbol])}: {quantity.meaning}" for quantity in quantities]
    if setter.has_rounded:
        which = "Numbers" if digits else f"Numbers of more than {STATED_DIGITS} digits"
        exact = f"--digits {ALL_DIGITS} gives the exact formula"
        comments.append(f"{which} are rounded to {digits or signature.digits} significant digits; {exact}.")
    return "".join(f"% {line}\n" for line in comments) + body + "\n"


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


def _groups(signature: Signature, setter: Typesetter) -> str:
    rows = [[_text(signature.group_header or ""), *(latex(setter.names[p.symbol]) for p in signature.params)]]
    rows += [[_text(label), *(latex(setter.number(x)) for x in xs)] for label, xs in signature.groups.items()]
    head, *lines = (" & ".join(cells) + r" \\" for cells in rows)
    return "\n".join(
        [
            rf"\begin{{array}}{{l{'r' * len(signature.params)}}}",
            head,
            r"\hline \rule{0pt}{2.8ex}",
            *lines,
            r"\end{array}",
        ]
    )


def _text(text: str) -> str:
    return rf"\text{{{''.join(_IN_TEXT.get(c, c) for c in printable(text))}}}"


def latex(box: b.Box) -> str:
    match box:
        case Name(letters, subscript):
            return _word(letters) + f"_{{{_word(subscript)}}}" * bool(subscript)
        case b.Digits(text):
            return text.replace("∞", r"\infty")
        case b.Sign(text):
            return " " if box == b.BESIDE else _SIGNS.get(box, text)
        case b.Function(name):
            return f"\\{name}" if name in _COMMANDS else rf"\operatorname{{{name}}}"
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
