"""The lines of `data`, and a distinct name and printed symbol for each column."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from udsr_dsl.errors import fault
from udsr_dsl.expression.operators import FUNCTIONS
from udsr_dsl.language.bound import Column
from udsr_dsl.language.checking.scope import RESERVED, role_of
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.syntax.mentions import mentions, operators_named
from udsr_dsl.language.syntax.nodes import ColumnLine, Declaration, Program

# What SymPy's parser, or the code that `lambdify` writes, needs for itself. There `exp(1)` becomes `e`.
_UNSAFE_SYMBOLS = frozenset(
    {*keyword.kwlist, *RESERVED, "__debug__", "e", "arcsin", "arccos", "arctan"}
    | {"Abs", "sign", "Symbol", "Integer", "Float", "Rational", "Function"}
)
_ONLY_ONE = {
    "target": "fit each target in a run of its own, and `ignore` the others",
    "sigma": "a column has one `sigma`; write `sigma name of x` for the errors of another, or `ignore` it",
    "weight": "multiply them into one column",
    "group": "join the labels into one column",
}


def check_columns(program: Program, faults: Faults) -> None:
    by_header: dict[str, ColumnLine] = {}
    by_name: dict[str, ColumnLine] = {}
    single: dict[str, ColumnLine] = {}
    for line in program.columns:
        same_name = by_name.setdefault(line.name.text, line)
        same_header = by_header.setdefault(line.header, line)
        if same_name is not line and "ignore" not in (line.role, same_name.role):
            continue  # the scope reports a name declared twice
        if same_header is not line or same_name is not line:
            first = same_name if same_header is line else same_header
            what = f"`{line.name.text}`" if same_header is line else f'the column "{line.header}"'
            related = (f"first declared here, as {role_of(first).value}", first.span)
            faults.add(
                fault("duplicate", f"{what} is declared twice", line.span, "keep one of them", related)
            )
        elif line.role in _ONLY_ONE and (first := single.setdefault(_place(line, program), line)) is not line:
            related = (f"the first {line.role}", first.span)
            faults.add(
                fault("duplicate", f"a spec has one {line.role}", line.span, _ONLY_ONE[line.role], related)
            )


def _place(line: ColumnLine, program: Program) -> str:
    """What only one column may fill."""
    if line.role == "target" and program.family not in ("kernels", "matrices"):
        return f"target {line.name.text}"
    return (
        f"sigma of {subject}"
        if line.role == "sigma" and (subject := sigma_subject(line, program))
        else line.role
    )


def sigma_subject(line: ColumnLine, program: Program) -> str:
    """The name of the column whose errors a `sigma` holds: the target, unless it says otherwise."""
    return line.of.text if line.of else next((one.name.text for one in program.column_lines("target")), "")


def declared_columns(program: Program, role: str) -> list[Column]:
    lines = program.column_lines(role)
    return [Column(line.name.text, line.header, line.name.text, line.span) for line in lines]


def names_in(program: Program) -> set[str]:
    return {line.name.text for line in program.statements if isinstance(line, ColumnLine | Declaration)}


def assume_inputs(program: Program, fallback: Iterable[str]) -> list[Column]:
    """The names that only a column could explain, or else `fallback`."""
    known = names_in(program) | set(RESERVED) | program.unread | operators_named(program, for_certain=True)
    mentioned: dict[str, Column] = {}
    for (name, span), _ in mentions(program):
        if name.isidentifier() and name not in known:
            mentioned.setdefault(name, Column(name, name, name, span))
    names = distinct_names(list(fallback), str, RESERVED, known)
    return list(mentioned.values()) or [Column(name, name, name) for name in names]


def symbols_for(names: Sequence[str], operators: Collection[str] = ()) -> dict[str, str]:
    """The distinct, printable symbol of each column and param. None is a word that an operator prints as."""
    printed = {FUNCTIONS[name].spellings.sympy.partition("(")[0] for name in operators if name in FUNCTIONS}
    return dict(zip(names, distinct_names(names, printable, _UNSAFE_SYMBOLS | printed, ()), strict=True))


def distinct_names(
    wishes: Sequence[str], spell: Callable[[str], str], reserved: Collection[str], taken: Collection[str]
) -> list[str]:
    """A name for each wish. One that is already a free name keeps it, whatever stands before it."""
    bases = [name + "_" if name in reserved else name for name in map(spell, wishes)]
    kept = {wish for wish, base in zip(wishes, bases, strict=True) if wish == base and wish not in taken}
    used = {*kept, *taken}
    numbers: Counter[str] = Counter()
    names = []
    for wish, base in zip(wishes, bases, strict=True):
        name = base
        while wish not in kept and name in used:
            numbers[base] += 1
            name = f"{base.removesuffix('_')}_{numbers[base] + 1}"
        used.add(name)
        names.append(name)
    return names


def identifier(header: str) -> str:
    if header.isidentifier():
        return header
    characters = (c if f"_{c}".isidentifier() else " " for c in unicodedata.normalize("NFKC", header))
    name = "_".join("".join(characters).split())
    return name if name.isidentifier() else f"x_{name}".removesuffix("_")


def printable(name: str) -> str:
    # SymPy reads names with Python's `tokenize`, which stops at a combining accent.
    symbol = re.sub(r"\W", "_", unicodedata.normalize("NFKC", name))
    return symbol if symbol.isidentifier() else identifier(symbol)
