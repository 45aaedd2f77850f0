"""A result in words and tables, for a terminal and for a report."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from udsr_dsl.family.document import Block, Code, Listing, Paragraph, Section
from udsr_dsl.family.request import INTERRUPTED
from udsr_dsl.language.binding.matrices import LEVELS
from udsr_dsl.matrices.factors import factors_of
from udsr_dsl.matrices.heat_maps import HeatMaps
from udsr_dsl.matrices.levels import LEAST_GAIN, Level
from udsr_dsl.matrices.result import MatrixResult
from udsr_dsl.matrices.spectrum import spectrum_of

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
    maps = HeatMaps(result._cells, result._model)
    found = [
        Section("Structure", [*_headline(result), *maps.of_data(result._scaling), *_closing(result)]),
        Section("Levels of the search", _levels(result.levels, _REPORTED)),
        Section("Factors", list(map(maps.of_factor, factors_of(result._model)))),
    ]
    return [section for section in found if section.blocks]
