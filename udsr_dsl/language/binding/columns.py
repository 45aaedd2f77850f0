"""Matching the lines of `data` to a table's headers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from udsr_dsl.errors import DataError, Diagnostic, closest, fault
from udsr_dsl.language.binding.headers import case_remark, find_header
from udsr_dsl.language.bound import Column
from udsr_dsl.language.checking.columns import (
    declared_columns,
    distinct_names,
    identifier,
    names_in,
    printable,
)
from udsr_dsl.language.checking.scope import RESERVED, role_of
from udsr_dsl.language.faults import listing
from udsr_dsl.language.limits import MAX_FAULTS
from udsr_dsl.language.syntax.nodes import ColumnLine, Declaration, Program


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
    by_name = {printable(identifier(header)): header for header in table}
    match = by_name.get(printable(line.header)) or closest(line.header, table)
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


def _clash(line: Declaration) -> Diagnostic:
    name, span = line.name
    hint = (
        f"rename it here, leave the column out with `data {{ ignore {name} }}`, "
        f'or list the inputs and rename the column: `input {name}_ = "{name}"`'
    )
    return Diagnostic(
        "name-clash", f"`{name}` is {role_of(line).value} and also a column of the data", span, hint
    )
