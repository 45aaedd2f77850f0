"""Pictures of the data and the factors, with rows and columns in the order that shows the structure."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from udsr_dsl.family.document import Plot
from udsr_dsl.matrices.cells import Cells
from udsr_dsl.matrices.factors import Factor
from udsr_dsl.matrices.model import Node
from udsr_dsl.matrices.scaling import Scaling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZE = (4.0, 3.6)
_MOST_TICKS, _TICK_LENGTH = 30, 16
_POWER_ROUNDS = 20
_KINDS = {"M": "probabilities of clusters", "B": "probabilities of features"}


class HeatMaps:
    def __init__(self, cells: Cells, model: Node) -> None:
        self._cells, self._model = cells, model
        self._orders = {"row": _row_order(model), "column": _row_order(model.transposed)}
        self._names = {"row": cells.labels, "column": cells.headers}

    def of_data(self, scaling: Scaling) -> list[Plot]:
        data = scaling.applied(self._cells.values)
        pictures = {"The scaled data, reordered by the structure. Empty cells are grey.": data}
        if self._model.parts:
            pictures["The fitted structure without its noise, in the same order."] = self._model.signal()
        return [self._plot(*picture, ("row", "column"), _limit(data)) for picture in pictures.items()]

    def of_factor(self, factor: Factor) -> Plot:
        caption = f"Factor {factor.name}: {_KINDS.get(factor.kind, 'values')} for each {factor.along}."
        limit = None if factor.kind in _KINDS else _limit(factor.values)
        return self._plot(caption, factor.values, (factor.along, factor.across), limit)

    def _plot(self, caption: str, values: np.ndarray, sides: tuple[str, str], limit: float | None) -> Plot:
        ticks = []
        for axis, side in enumerate(sides):
            order = self._orders.get(side, np.arange(values.shape[axis]))
            values = values.take(order, axis)
            ticks.append((side, [self._names[side][i] if side in self._names else str(i + 1) for i in order]))
        return Plot(caption, partial(_draw, values, ticks, limit), _SIZE)


def _row_order(root: Node) -> np.ndarray:
    """By cluster, bits, strongest sparse component or the main direction. Time keeps its order."""
    node = root.leftmost
    if node is root or node.is_chain:
        return np.arange(len(root.value))
    if node.kind == "B":
        return np.lexsort(-node.value.round().T[np.argsort(node.value.sum(axis=0))])
    signal = root.signal()
    along = signal[:, (signal**2).sum(axis=0).argmax()]
    for _ in range(_POWER_ROUNDS):
        along = signal @ (along @ signal) / (np.linalg.norm(along) or 1)
    return np.lexsort([along] if node.kind == "G" else [along, np.abs(node.value).argmax(axis=1)])


def _limit(values: np.ndarray) -> float:
    return float(np.nanquantile(np.abs(values), 0.99)) or 1.0


def _draw(
    values: np.ndarray, ticks: Sequence[tuple[str, Sequence[str]]], limit: float | None, figure: Figure
) -> None:
    """Without a `limit`, the values are probabilities."""
    axes = figure.subplots()
    axes.set_facecolor("0.6")
    axes.grid(False)
    colours, low, high = ("Blues", 0.0, 1.0) if limit is None else ("RdBu_r", -limit, limit)
    image = axes.imshow(values, colours, aspect="auto", interpolation="nearest", vmin=low, vmax=high)
    figure.colorbar(image, ax=axes)
    for axis, (side, labels), turn in zip((axes.yaxis, axes.xaxis), ticks, (0, 90), strict=True):
        shown = [label[:_TICK_LENGTH] for label in labels] if len(labels) <= _MOST_TICKS else []
        axis.set_ticks(range(len(shown)), shown, rotation=turn, fontsize=6)
        axis.set_label_text(f"{len(labels):,} {side}{'s' * (len(labels) > 1)}")
