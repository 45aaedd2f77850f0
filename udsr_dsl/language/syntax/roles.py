"""Giving a role to a column that the caller supplies, whatever the spec says of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from udsr_dsl.language.syntax.nodes import ColumnLine, Program, Statement, Word


def with_column(program: Program, role: str, header: str) -> Program:
    """The spec's own column of that role keeps its name and unit. Otherwise `header` is the name too."""

    def moved(lines: Sequence[Statement]) -> tuple[Statement, ...]:
        return tuple(
            line._replace(header=header) if isinstance(line, ColumnLine) and line.role == role else line
            for line in lines
        )

    if any(line.role == role for line in program.columns):
        return replace(program, inherited=moved(program.inherited), own=moved(program.own))
    return replace(
        program, own=(*program.own, ColumnLine(role, Word(header, program.start), header, program.start))
    )
