"""The fitted factors as labelled tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from udsr_dsl.family.protocol import Columns
from udsr_dsl.language.matrix_forms import SCALED, SUM
from udsr_dsl.matrices.model import Node

_USED = 0.5  # expected members of a cluster or feature that counts


@dataclass(frozen=True)
class Factor:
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
        axes = (rows, columns)
        if node.kind == SUM and node.parts[1 - position].kind != "C":
            axes = ("component", columns) if position else (rows, "component")
        if part.kind != "C":
            kind = {SUM: "sum", SCALED: "sparse"}.get(part.kind, part.kind)
            if axes == ("component", "column") or (kind in "MB" and position == 1):
                yield Factor(own, kind, axes[1], axes[0], part.value.T)
            else:
                yield Factor(own, kind, *axes, part.value)
            yield from factors_of(part, own, *axes)


def factor_table(factor: Factor, labels: Sequence[str], headers: Sequence[str]) -> Columns:
    """An M is given as each row's likeliest cluster, beside the probabilities."""

    def names(axis: str, count: int) -> Sequence[str]:
        return {"row": labels, "column": headers}.get(axis) or [str(i + 1) for i in range(count)]

    count, size = factor.values.shape
    across = names(factor.across, size)
    key = factor.along + "_" * (1 + max(map(len, across))) * (factor.along in across)
    table: dict[str, np.ndarray | list[str]] = {key: list(names(factor.along, count))}
    if factor.kind == "M":
        table["cluster"] = factor.values.argmax(axis=1) + 1
    return table | dict(zip(across, factor.values.T, strict=True))
