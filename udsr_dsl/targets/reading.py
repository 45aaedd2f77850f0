"""A spec with several targets, bound to a table part by part. A blank target was not measured in that row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from udsr_dsl.data.complete import FEWEST_ROWS
from udsr_dsl.data.dataset import Dataset, read_dataset
from udsr_dsl.data.table import Table, read_table
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.expression.tree import Expr, Symbol, call, inputs_of, write_out
from udsr_dsl.formulas.preparation import passed_over
from udsr_dsl.language.binding.columns import check_table
from udsr_dsl.language.bound import BoundSpec, Equation
from udsr_dsl.language.checking.targets import parts_of
from udsr_dsl.language.spec import CheckedSpec, bind
from udsr_dsl.language.syntax.mentions import names_within
from udsr_dsl.language.syntax.nodes import Program
from udsr_dsl.targets.views import SomeRows


@dataclass(frozen=True)
class Part:
    """Targets that are fitted together. `alone` has the spec as each sees it, and `data` any rows of each."""

    program: Program
    spec: BoundSpec
    alone: tuple[BoundSpec, ...]
    data: tuple[Dataset, ...] = ()

    @property
    def targets(self) -> list[str]:
        return [equation.target.name for equation in self.spec.equations if equation.target]


def read_parts(spec: CheckedSpec, source: Any) -> list[Part]:
    table = None if source is None else read_table(source)
    if table:
        check_table(spec.program, table.columns)
    return [_part(replace(spec, program=program), table) for program in parts_of(spec.program)]


def _part(checked: CheckedSpec, table: Table | None) -> Part:
    spec = bind(checked, table.columns if table else None)
    alone = [replace(spec, equations=(equation,)) for equation in spec.equations]
    if table is None:
        return Part(checked.program, spec, tuple(alone))
    measured = [_measured(equation, table) for equation in spec.equations]
    alone = [_without_idle_gaps(one, table, rows) for one, rows in zip(alone, measured, strict=True)]
    data, notes = [], passed_over(checked, table)
    for one, rows in zip(alone, measured, strict=True):
        read = read_dataset(one, SomeRows(table, rows))
        data.append(replace(read, notes=(*read.notes, *notes), positions=rows[read.places]))
    return Part(checked.program, spec, tuple(alone), tuple(data))


def _measured(equation: Equation, table: Table) -> np.ndarray:
    target = equation.target
    assert target is not None
    rows = np.flatnonzero(~np.isnan(table.select([target.header], missing=True)[0]))
    if len(rows) < FEWEST_ROWS:
        message = f'the target "{target.header}" has a value in {len(rows)} of the rows of {table.name}'
        hint = f"its noise cannot be told from fewer than {FEWEST_ROWS}; measure more, or `ignore` it"
        raise DataError(Diagnostic("too-few-rows", message, target.span, hint))
    return rows


def _without_idle_gaps(spec: BoundSpec, table: Table, rows: np.ndarray) -> BoundSpec:
    """An input that only the other targets depend on may be blank where they were not measured."""
    if spec.equation.stated_model is None:
        return spec
    needed, columns = _needed(spec), table.select([x.header for x in spec.inputs], missing=True)
    whole = (
        x.name in needed or not np.isnan(cells[rows]).any()
        for x, cells in zip(spec.inputs, columns, strict=True)
    )
    inputs = tuple(x for x, stays in zip(spec.inputs, whole, strict=True) if stays)
    sigmas = {x.name: spec.input_sigmas[x.name] for x in inputs if x.name in spec.input_sigmas}
    return replace(spec, inputs=inputs, input_sigmas=sigmas)


def _needed(spec: BoundSpec) -> set[str]:
    """The names in its model, its guesses, the properties of its target, and the holdout."""
    formulas: list[Expr] = [spec.equation.model, *(guess.expr for guess in spec.guesses)]
    called = names_within(spec.equation.model)
    for hole in (hole for hole in spec.holes if hole.name in called and not hole.arguments):
        formulas += [write_out(term, hole.definitions) for token in hole.tokens for term in token.basis]
    for parts in (vars(one).values() for one in spec.properties):
        if not names_within(tuple(parts)).isdisjoint({spec.target.name, *(x for x in called if x[0] == "?")}):
            formulas += [x for x in parts if isinstance(x, Expr)]
            formulas += [
                Symbol(str(name)) for x in parts if isinstance(x, str | tuple) for name in np.ravel(x)
            ]
    if spec.holdout and spec.holdout.column:
        formulas.append(Symbol(spec.holdout.column))
    return set(inputs_of(call("", *formulas)))
