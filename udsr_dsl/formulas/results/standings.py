"""What comparing the guesses of a spec returns, and its verdict in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from udsr_dsl.family.document import Block, Listing, Paragraph
from udsr_dsl.formulas.results.result import FORMAT, Model, entry_of
from udsr_dsl.formulas.results.summary import constants, fit_cells, fit_headings

_DECISIVE_BITS = math.log2(20)  # odds of 20 to 1
_FIT_BITS = 2**2 / 2 / math.log(2)  # two sigma; a fit that is no worse than by this is about as good
_SEARCHED_BITS = 6.0  # of fit and in all, since a search has many tries


@dataclass(frozen=True)
class Rival:
    """`bits` are those above the best guess, and `fit_bits` the part of them that its residuals take.

    `weight` is its probability, if one of the guesses is the law. What a search found has none.
    """

    name: str
    model: Model
    bits: float
    fit_bits: float
    weight: float | None

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **entry_of(self.model), "bits": self.bits, "weight": self.weight}


@dataclass(frozen=True)
class Comparison:
    """`ranking` is best first. `search` is what a run of the same spec chose, if one was asked for."""

    ranking: Sequence[Rival]
    search: Rival | None
    notes: Sequence[str]
    _is_explained: bool = field(repr=False)

    @property
    def verdict(self) -> str:
        return " ".join([*self._on_the_guesses(), *self._on_the_best()])

    def _on_the_guesses(self) -> Iterator[str]:
        best, *others = self.ranking
        alike = [one for one in others if one.fit_bits < _FIT_BITS]
        richer = [one for one in alike if len(one.model.constants) > len(best.model.constants)]
        tied = [one for one in others if one.bits < _DECISIVE_BITS or (one in alike and one not in richer)]
        if not others:
            yield f"{_names([best])} is the only guess that is ranked."
        elif tied:
            yield f"The data cannot tell {_names([best, *tied])} apart."
        else:
            yield f"The data favour {_names([best])}."
        if richer := [one for one in richer if one not in tied]:
            yield f"They neither need nor rule out the further numbers of {_names(richer)}."
        if beaten := [one for one in others if one not in (*tied, *richer)]:
            odds = f"{2 ** beaten[0].bits:,.0f}" if beaten[0].bits < math.log2(1e6) else "over a million"
            more = ", or longer" * (len(beaten) > 1 and odds[0].isdigit())
            yield f"The odds against {_names(beaten)} are {odds} to 1{more}."

    def _on_the_best(self) -> Iterator[str]:
        found, best = self.search, _names(self.ranking[:1])
        if not self._is_explained:
            yield f"Yet {best} leaves more than noise, so the law may be none of the guesses."
        if found and max(found.bits, found.fit_bits) < -_SEARCHED_BITS:
            yield f"The search found a better formula, by {-found.bits:.0f} bits: {found.model}."
        elif found:
            yield f"The search found nothing that fits decisively better than {best}."

    def to_dict(self) -> dict[str, Any]:
        """What `udsr compare --json` prints."""
        return {
            "format": FORMAT,
            "ranking": [rival.to_dict() for rival in self.ranking],
            "search": self.search and self.search.to_dict(),
            "verdict": self.verdict,
            "notes": list(self.notes),
        }

    def summary(self) -> list[Block]:
        """What `udsr compare` prints."""
        best = self.ranking[0].model
        headings = ["", "weight", "bits", *fit_headings(best)]
        rows = []
        for rival in filter(None, (*self.ranking, self.search)):
            model, weight = rival.model, "" if rival.weight is None else f"{rival.weight:.3f}"
            rows.append([rival.name, weight, f"{rival.bits:+.1f}", *fit_cells(model), str(model)])
        return [
            Listing([*headings, "formula (numbers rounded)"], rows, [0]),
            *[constants(best)] * bool(best.constants),
            *map(Paragraph, self.notes),
            Paragraph(self.verdict, strong=True),
        ]

    def __str__(self) -> str:
        return self.verdict


def _names(rivals: Sequence[Rival]) -> str:
    *first, last = (f"`{rival.name}`" for rival in rivals)
    return f"{', '.join(first)} and {last}" if first else last
