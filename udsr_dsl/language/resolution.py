"""A program and its inputs to a bound spec. Checking a spec and binding it both come through here."""

from __future__ import annotations

from collections.abc import Sequence

from udsr_dsl.language.bound import BoundSpec, Column, Hole
from udsr_dsl.language.columns import check_columns, declared_columns, with_symbols
from udsr_dsl.language.constraints import merge_rules
from udsr_dsl.language.declarations import resolve_declarations
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.library import merge_library
from udsr_dsl.language.pipeline import merge_pipeline
from udsr_dsl.language.stop import merge_stop
from udsr_dsl.language.syntax import Program


def resolve(program: Program, inputs: Sequence[Column], faults: Faults) -> BoundSpec:
    """Raises with the faults found here and any that `faults` already holds."""
    check_columns(program, faults)
    declared = resolve_declarations(program, [column.name for column in inputs], faults)
    tokens, library_span = merge_library(program, declared, faults)
    rules = merge_rules(program, declared.scope, {token.name for token in tokens}, faults)
    pipeline = merge_pipeline(program, faults)
    stop = merge_stop(program, faults)
    faults.raise_any()
    columns = with_symbols([*inputs, *declared_columns(program, "target")])
    return BoundSpec(
        target=columns[-1] if len(columns) > len(inputs) else None,
        inputs=tuple(columns[: len(inputs)]),
        holes=(Hole("?", tokens, declared.definitions.written, rules, library_span),),
        definitions=declared.definitions.written,
        pipeline=pipeline,
        stop=stop,
    )
