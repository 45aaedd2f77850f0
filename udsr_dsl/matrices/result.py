"""The outcome of a search over matrix decompositions, and how a saved run keeps it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.family.record import Record
from udsr_dsl.language.matrix_forms import SCALED, SUM
from udsr_dsl.matrices.cells import Cells, cells_of, table_of
from udsr_dsl.matrices.factors import factors_of
from udsr_dsl.matrices.filling import filled_rows
from udsr_dsl.matrices.levels import Candidate, Level
from udsr_dsl.matrices.model import Node
from udsr_dsl.matrices.scaling import Scaling

_FACTS = ("structure", "name", "evaluations", "seconds", "seed", "stopped")


@dataclass(frozen=True, eq=False)
class MatrixResult:
    """`structure` is written as `M(GM'+G)+G`, and `name` says it in words."""

    structure: str
    name: str
    levels: tuple[Level, ...] = field(repr=False)
    evaluations: int
    seconds: float
    seed: int
    stopped: str
    notes: tuple[str, ...] = field(repr=False)
    _cells: Cells = field(repr=False)
    _scaling: Scaling = field(repr=False)
    _model: Node = field(repr=False)

    def __str__(self) -> str:
        return f"{self.structure} ({self.name})"

    @property
    def columns(self) -> tuple[str, ...]:
        """The headers of the matrix, in the order of `predict`."""
        return self._cells.headers

    @property
    def factors(self) -> dict[str, np.ndarray]:
        """The posterior means, as the saved tables hold them."""
        return {factor.name: factor.values.copy() for factor in factors_of(self._model)}

    def predict(self, data: Any) -> np.ndarray:
        """The matrix in `data` with its empty cells filled in: the fitted one, or new rows of its columns."""
        if isinstance(data, np.ndarray) and data.ndim == 2 and data.shape[1] != len(self.columns):
            message = f"the array has {data.shape[1]:,} columns, and the fitted matrix {len(self.columns):,}"
            raise DataError(
                Diagnostic("other-shape", message, hint="give the fitted columns, in their order")
            )
        return self._filled(cells_of(table_of(data), self.columns, None).values)

    def _filled(self, values: np.ndarray) -> np.ndarray:
        standard = self._model.value if self._model.parts else self._model.signal()
        if not np.array_equal(values, self._cells.values, equal_nan=True):
            standard = filled_rows(
                self._model, self._scaling.applied(values), np.random.default_rng(self.seed)
            )
        return np.where(np.isnan(values), self._scaling.undone(standard), values)

    def to_dict(self) -> dict[str, Any]:
        """What `udsr run --json` prints."""
        factors = [
            {"name": factor.name, "kind": factor.kind, "along": factor.along, "size": factor.size}
            for factor in factors_of(self._model)
        ]
        return {
            "format": 1,
            **{fact: getattr(self, fact) for fact in _FACTS},
            "shape": list(self._cells.values.shape),
            "empty_cells": int(np.isnan(self._cells.values).sum()),
            "noise_share": self._model.variance.item(),
            "factors": factors,
            "levels": [
                asdict(level) | {"candidates": list(map(asdict, level.candidates))} for level in self.levels
            ],
            "notes": list(self.notes),
        }


def to_record(result: MatrixResult) -> Record:
    """The nodes of the model are listed in pre-order."""
    cells, nodes = result._cells, list(result._model.nodes())
    fields = {fact: getattr(result, fact) for fact in (*_FACTS, "notes")} | {
        "levels": list(map(asdict, result.levels)),
        "headers": cells.headers,
        "label_header": cells.label_header,
        "labels": cells.labels,
        "nodes": [node.kind for node in nodes],
    }
    arrays = {"cells": cells.values, "centres": result._scaling.centres, "scales": result._scaling.scales}
    for position, node in enumerate(nodes):
        arrays |= {f"{position}.value": node.value, f"{position}.log_variance": node.log_variance}
    return Record(fields, arrays)


def from_record(record: Record) -> MatrixResult:
    fields, arrays = record.fields, record.arrays

    def node(listed: Iterator[tuple[int, str]]) -> Node:
        position, kind = next(listed)
        parts = tuple(node(listed) for _ in range({SUM: 2, SCALED: 1}.get(kind, 0)))
        return Node(kind, arrays[f"{position}.value"], arrays[f"{position}.log_variance"], parts)

    levels = [
        Level(level["level"], level["accepted"], tuple(Candidate(**one) for one in level["candidates"]))
        for level in fields["levels"]
    ]
    return MatrixResult(
        **{fact: fields[fact] for fact in _FACTS},
        levels=tuple(levels),
        notes=tuple(fields["notes"]),
        _cells=Cells(
            arrays["cells"], tuple(fields["headers"]), fields["label_header"], tuple(fields["labels"])
        ),
        _scaling=Scaling(arrays["centres"], arrays["scales"]),
        _model=node(enumerate(fields["nodes"])),
    )
