"""The `data` block: matching its lines to a table's headers, and naming the columns."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from udsr_dsl.errors import DataError, Diagnostic, closest, fault
from udsr_dsl.language.binding.headers import case_remark, find_header
from udsr_dsl.language.bound import Column
from udsr_dsl.language.checking.scope import RESERVED, role_of
from udsr_dsl.language.faults import Faults, listing
from udsr_dsl.language.limits import MAX_FAULTS
from udsr_dsl.language.syntax.nodes import ColumnLine, Declaration, Program

# What SymPy's parser, or the code that `lambdify` writes, needs for itself. There `exp(1)` becomes `e`.
_UNSAFE_SYMBOLS = frozenset(
    {*keyword.kwlist, *RESERVED, "__debug__", "e", "arcsin", "arccos", "arctan"}
    | {"Abs", "sign", "Symbol", "Integer", "Float", "Rational", "Function"}
)
_ONLY_ONE = {
    "target": "fit each target in a run of its own, and `ignore` the others",
    "sigma": "`sigma` is the standard deviation of the target; `ignore` the others",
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
        elif line.role in _ONLY_ONE and single.setdefault(line.role, line) is not line:
            related = (f"the first {line.role}", single[line.role].span)
            faults.add(
                fault("duplicate", f"a spec has one {line.role}", line.span, _ONLY_ONE[line.role], related)
            )


def declared_columns(program: Program, role: str) -> list[Column]:
    lines = [line for line in program.columns if line.role == role]
    return [Column(line.name.text, line.header, line.name.text, line.span) for line in lines]


def check_table(program: Program, table: Mapping[str, bool]) -> None:
    """The spec must name a target, and the table have every column that the spec names."""
    if not declared_columns(program, "target"):
        hint = f"add a line such as `data {{ target y }}`. The columns are: {_quoted(table)}"
        raise fault("no-target", "the spec does not say which column to predict", program.start, hint)
    if missing := [line for line in program.columns if find_header(line.header, table) is None]:
        raise DataError(*(_missing(line, table) for line in missing[:MAX_FAULTS]))


def _quoted(headers: Iterable[str]) -> str:
    return listing(f'"{header}"' for header in headers)


def _missing(line: ColumnLine, table: Mapping[str, bool]) -> Diagnostic:
    hint = f"The columns are: {_quoted(table)}"
    by_name = {_symbol(identifier(header)): header for header in table}
    match = by_name.get(_symbol(line.header)) or closest(line.header, table)
    if match is not None:
        plain = match.isidentifier() and match not in RESERVED and line.name.text == line.header
        mended = match if plain else f"{line.name.text} = {quoted_header(match)}"
        hint = f"did you mean `{line.role} {mended}`{case_remark(line.header, match)}? {hint}"
    return Diagnostic("missing-column", f'the data have no column "{line.header}"', line.span, hint)


def quoted_header(header: str) -> str:
    return '"' + header.replace('"', '""') + '"'


def automatic_inputs(program: Program, table: Mapping[str, bool]) -> list[Column]:
    """Every numeric column without a role."""
    claimed = {find_header(line.header, table) for line in program.columns}
    headers = [header for header, numeric in table.items() if numeric and header not in claimed]
    if not headers:
        hint = "a search needs a numeric column besides the target"
        if others := [header for header in table if header not in claimed]:
            hint = f"these columns are not numeric: {_quoted(others)}. Name one with `input` to see why"
        span = declared_columns(program, "target")[0].span
        raise DataError(Diagnostic("no-input", "no column is left to be an input", span, hint))
    if clashes := [line for line in program.declarations if line.name.text in headers]:
        raise DataError(*map(_clash, clashes[:MAX_FAULTS]))
    names = distinct_names(headers, identifier, RESERVED, names_in(program))
    return [Column(name, header, name) for name, header in zip(names, headers, strict=True)]


def names_in(program: Program) -> set[str]:
    return {line.name.text for line in program.statements if isinstance(line, ColumnLine | Declaration)}


def _clash(line: Declaration) -> Diagnostic:
    name, span = line.name
    hint = (
        f"rename it here, leave the column out with `data {{ ignore {name} }}`, "
        f'or list the inputs and rename the column: `input {name}_ = "{name}"`'
    )
    return Diagnostic(
        "name-clash", f"`{name}` is {role_of(line).value} and also a column of the data", span, hint
    )


def symbols_for(names: Sequence[str]) -> dict[str, str]:
    """The distinct, printable symbol of each column and param."""
    return dict(zip(names, distinct_names(names, _symbol, _UNSAFE_SYMBOLS, ()), strict=True))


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


def _symbol(name: str) -> str:
    # SymPy reads names with Python's `tokenize`, which stops at a combining accent.
    symbol = re.sub(r"\W", "_", unicodedata.normalize("NFKC", name))
    return symbol if symbol.isidentifier() else identifier(symbol)
