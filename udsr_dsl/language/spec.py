"""The three stages of the language. Each imports only the ones before it.

1. `syntax` turns text into a `Program`: statements as written.
2. `checking` finds every fault that can be known without the data, which leaves a `CheckedSpec`.
3. `binding` matches that to the columns of a table, which gives a `BoundSpec`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from udsr_dsl.errors import fault
from udsr_dsl.language.binding import dynamics, kernels, matrices
from udsr_dsl.language.binding.assumed_inputs import inputs_without_table
from udsr_dsl.language.binding.columns import automatic_inputs, check_table
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.language.checking import resolution, targets
from udsr_dsl.language.checking.columns import declared_columns
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.syntax.nodes import Program
from udsr_dsl.language.syntax.sources import read_program, read_text

_CHECKS = {
    "formulas": resolution.check,
    "kernels": kernels.check,
    "matrices": matrices.check,
    "dynamics": dynamics.check,
    targets.FAMILY: targets.check,
}


@dataclass(frozen=True)
class CheckedSpec:
    program: Program
    path: Path | None = None


def load_spec(path: Path) -> CheckedSpec:
    return read_spec(read_text(path), path)


def read_spec(text: str, path: Path | None = None, saved: Mapping[str, str] | None = None) -> CheckedSpec:
    """`path` names the file in diagnostics, and its folder is where `use "file"` starts."""
    faults = Faults()
    program = targets.with_its_family(read_program(text, path, faults, saved))
    _CHECKS[program.family](program, faults)
    faults.raise_any()
    return CheckedSpec(program, path)


def bind(spec: CheckedSpec, columns: Mapping[str, bool] | None) -> BoundSpec:
    """For formulas. `columns` maps each header of the table, in order, to whether the column is numeric.

    A declared column that is not numeric passes: whoever reads its cells can name the one at fault.
    """
    program, faults = spec.program, Faults()
    if program.family == targets.FAMILY:
        span, hint = program.column_lines("target")[1].span, "keep one, and `ignore` the others"
        raise fault("not-applicable", "this command takes a spec with one target", span, hint)
    inputs = declared_columns(program, "input")
    if columns is not None:
        check_table(program, columns)
        inputs = inputs or automatic_inputs(program, columns)
    bound = resolution.resolve(program, inputs or inputs_without_table(program, faults), faults)
    return replace(bound, assumed_inputs=not inputs)
