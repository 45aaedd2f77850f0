"""The fitted factors as labelled tables, and the order of rows that shows their structure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from udsr_dsl.family import Columns
from udsr_dsl.language.matrix_forms import SCALED, SUM
from udsr_dsl.matrix.model import Node

_POWER_ROUNDS = 20
_USED = 0.5  # expected members of a cluster or feature that counts


@dataclass(frozen=True)
class Factor:
    """`values` has a row for each row or column of the data (`along`), or for each `component`.

    A right factor is transposed, to that end. M and B hold probabilities.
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
            turned = axes[0] == "component" and (
                axes[1] != "component" or (part.kind in "MB" and position == 1)
            )
            yield Factor(own, kind, *(axes[::-1] if turned else axes), part.value.T if turned else part.value)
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


def row_order(root: Node) -> np.ndarray:
    """By cluster, bits, strongest sparse component or the main direction. Time keeps its order."""
    node = root
    while node.kind == SUM and not node.is_chain:
        node = node.parts[0]
    if node is root or node.is_chain:
        return np.arange(len(root.value))
    if node.kind == "B":
        return np.lexsort(-node.value.round().T[np.argsort(node.value.sum(axis=0))])
    signal = root.signal()
    along = signal[:, (signal**2).sum(axis=0).argmax()]
    for _ in range(_POWER_ROUNDS):
        along = signal @ (along @ signal) / (np.linalg.norm(along) or 1)
    return np.lexsort([along] if node.kind == "G" else [along, np.abs(node.value).argmax(axis=1)])
