"""Spec text to a checked spec: one with no fault that can be known without the data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from udsr_dsl.language.assumed_inputs import assume_inputs
from udsr_dsl.language.columns import declared_columns
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.resolution import resolve
from udsr_dsl.language.sources import read_program, read_text
from udsr_dsl.language.syntax import Program

# No spec can write this name, so a trial against it proves nothing about a real column.
_STAND_IN = "those of the data"


@dataclass(frozen=True)
class CheckedSpec:
    program: Program


def read_spec(text: str, path: Path | None = None) -> CheckedSpec:
    """`path` names the file in diagnostics, and its folder is where `use "file"` starts."""
    faults = Faults()
    program = read_program(text, path, faults)
    # Without declared inputs the trial takes the fewest that any table for this spec must have.
    resolve(program, declared_columns(program, "input") or assume_inputs(program, [_STAND_IN]), faults)
    return CheckedSpec(program)


def load_spec(path: Path) -> CheckedSpec:
    return read_spec(read_text(path), path)
