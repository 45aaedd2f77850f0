"""From a checked spec and a table to a compiled space and its rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from udsr_dsl.data.dataset import Dataset, read_dataset
from udsr_dsl.data.table import Table, read_table
from udsr_dsl.errors import fault
from udsr_dsl.formulas.space.space import Space, compile_space
from udsr_dsl.language.binding.headers import find_header
from udsr_dsl.language.checking.columns import declared_columns
from udsr_dsl.language.faults import listing
from udsr_dsl.language.spec import CheckedSpec, bind


def prepare(spec: CheckedSpec, source: Any) -> tuple[Space, Dataset | None]:
    """Bind a spec to its data, if any, and compile its rules."""
    if source is None:
        return compile_space(bind(spec, None)), None
    table = read_table(source)
    bound = bind(spec, table.columns)
    data = read_dataset(bound, table)
    return compile_space(bound), replace(data, notes=(*data.notes, *passed_over(spec, table)))


def passed_over(spec: CheckedSpec, table: Table) -> list[str]:
    """A column that the user may expect among the automatic inputs is not dropped in silence."""
    columns = table.columns
    claimed = {find_header(line.header, columns) for line in spec.program.columns}
    headers = [header for header in columns if header not in claimed and table.is_doubtful(header)]
    if not headers or declared_columns(spec.program, "input"):
        return []
    return [f"Not used as inputs, being empty or more text than numbers: {listing(map(repr, headers))}."]


def searchable(spec: CheckedSpec, source: Any) -> Space:
    space = prepare(spec, source)[0]
    if not space.spec.holes:
        message, hint = "this model has no holes, so there is nothing to draw", "add one, such as `?f(x)`"
        raise fault("no-holes", message, space.spec.equation.model_span, hint)
    return space
