"""From a checked spec and a table to a compiled space and its rows."""

from __future__ import annotations

from typing import Any

from udsr_dsl.data.dataset import Dataset, read_dataset
from udsr_dsl.data.table import read_table
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.language.binding import bind
from udsr_dsl.language.columns import declared_columns
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.space.space import Space, compile_space


def prepare(spec: CheckedSpec, source: Any) -> tuple[Space, Dataset | None]:
    """Bind a spec to its data, if any, and compile its rules."""
    if source is None:
        return compile_space(bind(spec, None)), None
    groups = declared_columns(spec.program, "group")
    table = read_table(source, groups[0].header if groups else None)
    bound = bind(spec, table.columns)
    data = read_dataset(bound, table)
    return compile_space(bound), data


def searchable(spec: CheckedSpec, source: Any) -> Space:
    space = prepare(spec, source)[0]
    if not space.spec.holes:
        message, hint = "this model has no holes, so there is nothing to draw", "add one, such as `?f(x)`"
        raise SpecError(Diagnostic("no-holes", message, space.spec.model_span, hint))
    return space
