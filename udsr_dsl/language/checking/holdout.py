"""The `holdout` statement: which rows the search does not see."""

from __future__ import annotations

from collections.abc import Mapping

from udsr_dsl.errors import fault
from udsr_dsl.language.bound import Column, Holdout
from udsr_dsl.language.checking.definitions import Definitions
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.syntax.nodes import HoldoutLine, Program


def resolve_holdout(
    program: Program, columns: Mapping[str, Column], definitions: Definitions, faults: Faults
) -> Holdout | None:
    """The last `holdout` line's choice. `columns` holds the target and the inputs, by name."""
    line = next(reversed(program.each(HoldoutLine)), None)
    if line is None or not (line.share or line.labels or line.column):
        return None
    with faults.gathering():
        if line.by_group and not program.column_lines("group"):
            hint = "name the column of labels, as in `data { group run }`"
            raise fault("no-group", "rows are held out by group, but the data have none", line.span, hint)
        if line.column is None or line.range is None:
            return Holdout(line.text, line.span, line.share, line.by_group, line.labels)
        name, span = line.column
        if name not in columns:
            hint = suggest(name, columns, f"choose one of: {listing(columns)}")
            raise fault("unknown-name", f"`{name}` is not an input or the target", span, hint)
        return Holdout(
            line.text, line.span, column=name, range=definitions.interval(line.range, columns[name].unit)
        )
    return None
