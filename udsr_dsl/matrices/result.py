"""The outcome of a search over matrix decompositions: its factors, its tables, and how a run saves it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.family.protocol import Columns
from udsr_dsl.family.record import Record
from udsr_dsl.language.matrix_forms import SCALED, SUM
from udsr_dsl.matrices.cells import Cells, cells_of, table_of
from udsr_dsl.matrices.levels import Candidate, Level
from udsr_dsl.matrices.model import Node
from udsr_dsl.matrices.predictive import filled_rows
from udsr_dsl.matrices.scaling import Scaling

_FACTS = ("structure", "name", "evaluations", "seconds", "seed", "stopped")
_USED = 0.5  # expected members of a cluster or feature that counts: one, when rounded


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
            hint = "give the fitted columns, in their order"
            raise DataError(Diagnostic("other-shape", message, hint=hint))
        return self._filled(cells_of(table_of(data), self.columns, None).values)

    def _filled(self, values: np.ndarray) -> np.ndarray:
        standard = self._model.value if self._model.parts else self._model.signal()
        if not np.array_equal(values, self._cells.values, equal_nan=True):
            rng = np.random.default_rng(self.seed)
            standard = filled_rows(self._model, self._scaling.applied(values), rng)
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


class Factor(NamedTuple):
    """`values` has a row for each row or column of the data (`along`), or for each `component`.

    A factor of the columns is transposed to that end, and so is any M' or B'. M and B hold probabilities.
    """

    name: str
    kind: str
    along: str
    across: str
    values: np.ndarray

    @property
    def size(self) -> int:
        """Its latent dimension, less the clusters or features that ended up empty."""
        return int((self.values.sum(axis=0) > _USED).sum()) if self.kind in "MB" else self.values.shape[1]


def factors_of(node: Node, name: str = "", rows: str = "row", columns: str = "column") -> Iterator[Factor]:
    """Each is named by the way to it, as `left`, `right_left` or `left_scales`."""
    for position, part in enumerate(node.parts):
        own = f"{name}_{'scales' if node.kind == SCALED else ('left', 'right')[position]}".lstrip("_")
        axes = node.axes_of_part(position, rows, columns, "component")
        if part.kind != "C":
            kind = {SUM: "sum", SCALED: "sparse"}.get(part.kind, part.kind)
            if axes == ("component", "column") or (kind in "MB" and position == 1):
                yield Factor(own, kind, axes[1], axes[0], part.value.T)
            else:
                yield Factor(own, kind, *axes, part.value)
            yield from factors_of(part, own, *axes)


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

    headers, labels = tuple(fields["headers"]), tuple(fields["labels"])
    levels = [
        Level(level["level"], level["accepted"], tuple(Candidate(**one) for one in level["candidates"]))
        for level in fields["levels"]
    ]
    return MatrixResult(
        **{fact: fields[fact] for fact in _FACTS},
        levels=tuple(levels),
        notes=tuple(fields["notes"]),
        _cells=Cells(arrays["cells"], headers, fields["label_header"], labels),
        _scaling=Scaling(arrays["centres"], arrays["scales"]),
        _model=node(enumerate(fields["nodes"])),
    )


def predictions(result: MatrixResult, source: Any) -> Columns:
    table, label_header = table_of(source), result._cells.label_header
    cells = cells_of(table, result.columns, label_header if label_header in table.columns else None)
    return _filled_table(result, cells)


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
        found[f"factor_{factor.name}"] = _factor_table(factor, cells)
    return found


def _filled_table(result: MatrixResult, cells: Cells) -> Columns:
    labels = {} if cells.label_header is None else {cells.label_header: cells.labels}
    return {**labels, **dict(zip(cells.headers, result._filled(cells.values).T, strict=True))}


def _factor_table(factor: Factor, cells: Cells) -> Columns:
    """An M is given as each row's likeliest cluster, beside the probabilities."""
    along, across = map(cells.names, (factor.along, factor.across), factor.values.shape)
    key = factor.along + "_" * (1 + max(map(len, across))) * (factor.along in across)
    likeliest = {"cluster": factor.values.argmax(axis=1) + 1} if factor.kind == "M" else {}
    return {key: along, **likeliest, **dict(zip(across, factor.values.T, strict=True))}
