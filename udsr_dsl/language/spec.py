"""Spec text to a checked spec: one with no fault that can be known without the data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from udsr_dsl.language.binding.assumed_inputs import assume_inputs
from udsr_dsl.language.binding.columns import declared_columns
from udsr_dsl.language.checking.resolution import resolve
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.syntax.nodes import Program
from udsr_dsl.language.syntax.sources import read_program, read_text

# No spec can write this name, so a trial against it proves nothing about a real column.
_STAND_IN = "those of the data"


@dataclass(frozen=True)
class CheckedSpec:
    program: Program
    path: Path | None = None


def read_spec(text: str, path: Path | None = None, saved: Mapping[str, str] | None = None) -> CheckedSpec:
    """`path` names the file in diagnostics, and its folder is where `use "file"` starts."""
    faults = Faults()
    program = read_program(text, path, faults, saved)
    if program.family != "formulas":
        # `binding.kernels` and `binding.matrices` each check a spec of their family.
        import_module(f"udsr_dsl.language.binding.{program.family}").check(program, faults)
        faults.raise_any()
        return CheckedSpec(program, path)
    # Without declared inputs the trial takes the fewest that any table for this spec must have.
    resolve(program, declared_columns(program, "input") or assume_inputs(program, [_STAND_IN]), faults)
    return CheckedSpec(program, path)


def load_spec(path: Path) -> CheckedSpec:
    return read_spec(read_text(path), path)
