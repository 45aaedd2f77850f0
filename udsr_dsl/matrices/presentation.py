"""A result in words, tables and heat maps, for a terminal and for a report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from udsr_dsl.family.document import Block, Code, Listing, Paragraph, Plot, Section
from udsr_dsl.family.request import INTERRUPTED
from udsr_dsl.language.binding.matrices import LEVELS
from udsr_dsl.matrices.levels import LEAST_GAIN, Level
from udsr_dsl.matrices.model import Node
from udsr_dsl.matrices.result import MatrixResult, factors_of
from udsr_dsl.matrices.spectrum import spectrum_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZE = (4.0, 3.6)  # of a heat map, in inches
_MOST_TICKS, _TICK_LENGTH = 30, 16  # labels, and characters of each, that fit beside it
_POWER_ROUNDS = 20  # towards the main direction, which only orders the rows
_PROBABILITIES = {"M": "probabilities of clusters", "B": "probabilities of features"}
_PRINTED, _REPORTED = 3, 10  # candidates of a level
_REASONS = {
    "gain": f"no structure of the last level clearly gains {LEAST_GAIN:g} nat",
    "depth": f"it goes {LEVELS} levels deep",
    "grammar": "the grammar and the constraints allow nothing further",
    "time": "time was short, so fewer structures or folds were tried",
    "evaluations": "its evaluations were used up",
    INTERRUPTED: "it was interrupted",
}
_UNITS = {"M": "cluster", "B": "binary feature"}
_SCORES = (
    "Scores are nats of log density for a held-out row or column, above that of plain noise (G), with "
    "standard errors. A gain is over the best of the earlier levels."
)


def summary(result: MatrixResult) -> list[Block]:
    return [*_headline(result), *_levels(result.levels, _PRINTED), *_closing(result)]


def _headline(result: MatrixResult) -> list[Block]:
    sizes = [
        f"{factor.size} {_UNITS[factor.kind]}{'s' * (factor.size != 1)} of {factor.along}s"
        for factor in factors_of(result._model)
        if factor.kind in _UNITS
    ]
    if result._model.parts and all(part.kind not in "MBC" for part in result._model.parts):
        sizes.insert(0, f"rank {_rank(result)}")
    sizes.append(f"noise is {min(1, result._model.variance.item()):.1%} of the scaled matrix's mean square")
    return [
        Paragraph(f"{result.structure}: {result.name}", strong=True),
        Paragraph(f"{result._cells.extent}; {'; '.join(sizes)}."),
    ]


def _rank(result: MatrixResult) -> int:
    """The directions that the cells which are not empty could show. The factors may hold some more."""
    model, seen = result._model, 1 - np.isnan(result._cells.values).mean()
    detectable = np.sqrt(model.variance.item() / seen) * model.value.size**0.25
    return max(1, int((spectrum_of(model.signal()).values > detectable).sum()))


def _levels(levels: Sequence[Level], most: int) -> list[Block]:
    rows: list[tuple[str, ...]] = []
    strong = []
    for level in levels:
        for rank, one in enumerate(level.candidates):
            mark = "" if one.admitted else "; only a step"
            if one.structure == level.accepted:
                mark = "; accepted"
                strong.append(len(rows))
            elif rank >= most:
                continue
            scores = (f"{one.score:.1f} ± {one.score_error:.1f}", f"{one.gain:+.2f} ± {one.gain_error:.2f}")
            rows.append((str(level.level), *scores, str(one.folds), Code(one.structure), one.name + mark))
    headings = ("level", "score", "gain", "folds", "structure", "in words")
    return [Listing(headings, rows, strong, prose=2), Paragraph(_SCORES)] if rows else []


def _closing(result: MatrixResult) -> list[Block]:
    effort = f"{result.evaluations:,} structures in {result.seconds:.1f} s, seed {result.seed}"
    return [
        *map(Paragraph, result.notes),
        Paragraph(f"{effort}. The search ended because {_REASONS[result.stopped]}."),
    ]


def sections(result: MatrixResult) -> list[Section]:
    """Heat maps have their rows and columns in the order that shows the structure."""
    model, cells = result._model, result._cells
    orders = {"row": _row_order(model), "column": _row_order(model.transposed)}

    def heat_map(caption: str, values: np.ndarray, sides: tuple[str, str], limit: float | None) -> Plot:
        ticks = []
        for axis, side in enumerate(sides):
            names = cells.names(side, values.shape[axis])
            order = orders.get(side, np.arange(len(names)))
            values = values.take(order, axis)
            ticks.append((side, [names[i] for i in order]))
        return Plot(caption, lambda figure: _draw(values, ticks, limit, figure), _SIZE)

    data, factors = result._scaling.applied(cells.values), []
    pictures = {"The scaled data, reordered by the structure. Empty cells are grey.": data}
    if model.parts:
        pictures["The fitted structure without its noise, in the same order."] = model.signal()
    maps = [heat_map(*picture, ("row", "column"), _limit(data)) for picture in pictures.items()]
    for name, kind, along, across, values in factors_of(model):
        caption = f"Factor {name}: {_PROBABILITIES.get(kind, 'values')} for each {along}."
        limit = None if kind in _PROBABILITIES else _limit(values)
        factors.append(heat_map(caption, values, (along, across), limit))
    found = [
        Section("Structure", [*_headline(result), *maps, *_closing(result)]),
        Section("Levels of the search", _levels(result.levels, _REPORTED)),
        Section("Factors", factors),
    ]
    return [section for section in found if section.blocks]


def _row_order(root: Node) -> np.ndarray:
    """By cluster, bits, strongest sparse component or the main direction. Time keeps its order."""
    node = root.leftmost
    if node is root or node.is_walk:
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
