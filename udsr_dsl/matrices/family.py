"""Matrix decompositions as a `Family`. The samplers are imported on first use."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from udsr_dsl.family.protocol import Columns
from udsr_dsl.family.request import Request
from udsr_dsl.language.binding.matrices import space_of
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.matrices.cells import Cells, cells_of, read_cells, table_of
from udsr_dsl.matrices.factors import factor_table, factors_of
from udsr_dsl.matrices.inspection import explain as explain
from udsr_dsl.matrices.inspection import restate as restate
from udsr_dsl.matrices.inspection import sample as sample
from udsr_dsl.matrices.result import MatrixResult
from udsr_dsl.matrices.result import from_record as from_record
from udsr_dsl.matrices.result import to_record as to_record
from udsr_dsl.matrices.summary import sections as sections
from udsr_dsl.matrices.summary import summary as summary


def search(spec: CheckedSpec, source: Any, request: Request) -> MatrixResult:
    cells = read_cells(spec.program, source)
    from udsr_dsl.matrices.engine import run
    from udsr_dsl.numerics.notice import compile_notice

    with compile_notice():
        return run(space_of(spec.program, Faults()), cells, request)


def _filled_table(result: MatrixResult, cells: Cells) -> Columns:
    labels = {} if cells.label_header is None else {cells.label_header: cells.labels}
    return {**labels, **dict(zip(cells.headers, result._filled(cells.values).T, strict=True))}


def predictions(result: MatrixResult, source: Any) -> Columns:
    table, label_header = table_of(source), result._cells.label_header
    return _filled_table(
        result, cells_of(table, result.columns, label_header if label_header in table.columns else None)
    )


def tables(result: MatrixResult) -> Mapping[str, Columns]:
    cells, scaling = result._cells, result._scaling
    scored = [{"level": level.level} | asdict(one) for level in result.levels for one in level.candidates]
    found: dict[str, Columns] = {
        "scaling": {"column": cells.headers, "centre": scaling.centres, "scale": scaling.scales}
    }
    if scored:
        found["scores"] = {key: [row[key] for row in scored] for key in scored[0]}
    if np.isnan(cells.values).any():
        found["filled"] = _filled_table(result, cells)
    for factor in factors_of(result._model):
        found[f"factor_{factor.name}"] = factor_table(factor, cells.labels, cells.headers)
    return found
