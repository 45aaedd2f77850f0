"""A result in words, tables and heat maps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from udsr_dsl.language.matrices import LEVELS
from udsr_dsl.matrix.factors import Factor, factors_of, row_order
from udsr_dsl.matrix.levels import LEAST_GAIN, Level
from udsr_dsl.matrix.result import MatrixResult
from udsr_dsl.results.document import Block, Listing, Paragraph, Plot, Section
from udsr_dsl.runs.request import INTERRUPTED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PRINTED, _REPORTED = 3, 10  # candidates of a level
_MOST_TICKS, _TICK_LENGTH = 30, 16
_REASONS = {
    "gain": f"no structure of the last level clearly gains {LEAST_GAIN:g} nat",
    "depth": f"it goes {LEVELS} levels deep",
    "grammar": "the grammar and the constraints allow nothing further",
    "time": "time was short, so fewer structures or folds were tried",
    "evaluations": "its evaluations were used up",
    INTERRUPTED: "it was interrupted",
}
_UNITS = {"M": "clusters", "B": "binary features"}
_SCORES = (
    "Scores are nats of log density for a held-out row or column, above that of plain noise (G), with "
    "standard errors. A gain is over the best of the earlier levels."
)


def summary(result: MatrixResult) -> list[Block]:
    return [*_headline(result), *_levels(result.levels, _PRINTED), *_closing(result)]


def _headline(result: MatrixResult) -> list[Block]:
    sizes = [
        f"{factor.size} {_UNITS[factor.kind]} of {factor.along}s"
        for factor in factors_of(result._model)
        if factor.kind in _UNITS
    ]
    if result._model.parts and all(part.kind not in "MBC" for part in result._model.parts):
        sizes.insert(0, f"rank {result._model.parts[0].value.shape[1]}")
    sizes.append(f"noise is {min(1, result._model.variance.item()):.1%} of the scaled matrix's mean square")
    return [
        Paragraph(f"{result.structure}: {result.name}", strong=True),
        Paragraph(f"{result._cells.extent}; {'; '.join(sizes)}."),
    ]


def _levels(levels: Sequence[Level], most: int) -> list[Block]:
    rows, strong = [], []
    for level in levels:
        for rank, one in enumerate(level.candidates):
            if one.structure == level.accepted:
                strong.append(len(rows))
            elif rank >= most:
                continue
            mark = (
                " (accepted)" if one.structure == level.accepted else "" if one.admitted else " (only a step)"
            )
            scores = (f"{one.score:.1f} ± {one.score_error:.1f}", f"{one.gain:+.2f} ± {one.gain_error:.2f}")
            rows.append((str(level.level), *scores, str(one.folds), f"{one.structure}  {one.name}{mark}"))
    return (
        [Listing(("level", "score", "gain", "folds", "structure"), rows, strong), Paragraph(_SCORES)]
        if rows
        else []
    )


def _closing(result: MatrixResult) -> list[Block]:
    effort = f"{result.evaluations:,} structures in {result.seconds:.1f} s, seed {result.seed}"
    return [
        *map(Paragraph, result.notes),
        Paragraph(f"{effort}. The search ended because {_REASONS[result.stopped]}."),
    ]


def sections(result: MatrixResult) -> list[Section]:
    cells, model = result._cells, result._model
    orders = {"row": row_order(model), "column": row_order(model.transposed)}
    names = {"row": cells.labels, "column": cells.headers}

    def heat_map(caption: str, values: np.ndarray, along: str, across: str, limit: float | None) -> Plot:
        ticks = []
        for axis, side in enumerate((along, across)):
            order = orders.get(side, np.arange(values.shape[axis]))
            values = values.take(order, axis)
            ticks.append((side, [names[side][i] if side in names else str(i + 1) for i in order]))
        return Plot(caption, partial(_draw_heat_map, values, ticks, limit), (4.0, 3.6))

    def factor_map(factor: Factor) -> Plot:
        caption = f"The factor {factor.name} ({factor.kind}), with a line for each {factor.along}."
        limit = None if factor.kind in _UNITS else _limit(factor.values)
        return heat_map(caption, factor.values, factor.along, factor.across, limit)

    data = result._scaling.applied(cells.values)
    maps = [
        heat_map(
            "The scaled data, reordered by the structure. Empty cells are grey.",
            data,
            "row",
            "column",
            _limit(data),
        )
    ]
    if model.parts:
        maps.append(
            heat_map(
                "The fitted structure without its noise, in the same order.",
                model.signal(),
                "row",
                "column",
                _limit(data),
            )
        )
    found = [
        Section("Structure", [*_headline(result), *maps, *_closing(result)]),
        Section("Levels of the search", _levels(result.levels, _REPORTED)),
        Section("Factors", list(map(factor_map, factors_of(model)))),
    ]
    return [section for section in found if section.blocks]


def _limit(values: np.ndarray) -> float:
    return float(np.nanquantile(np.abs(values), 0.99)) or 1.0


def _draw_heat_map(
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
