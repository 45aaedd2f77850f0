"""What the search reports of each level: its candidates, their names in words, and the choice among them.

Scores are in nats: half that of a row plus half that of a column.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from udsr_dsl.language.matrix_forms import SCALED, Form

LEAST_GAIN = 1.0  # that a level must add; less would find weaker structure, and more that is only luck
# Each scale shows through one draw only, so their dependence is worth little, however plain it is.
# Independent scales have gained up to 0.2 by it.
LEAST_FOR_SCALES, _ERRORS_FOR_SCALES = 0.25, 3.0
_LEAST_FOR_BITS = 0.25  # that bits must gain over clusters, which they can always imitate

_USUAL = {
    "G": "no structure",
    "GG+G": "low rank",
    "MG+G": "clustering",
    "GM'+G": "clustering of columns",
    "BG+G": "binary features",
    "GB'+G": "binary features of columns",
    "CG+G": "random walk",
    "GC'+G": "random walk across columns",
    "M(GM'+G)+G": "co-clustering",
    "B(GB'+G)+G": "binary matrix factorisation",
    "(CG+G)G+G": "linear dynamical system",
    "G(GC'+G)+G": "linear dynamical system across columns",
    "(exp(G).*G)G+G": "sparse coding",
    "G(exp(G).*G)+G": "sparse coding of columns",
    "(exp(GG+G).*G)G+G": "sparse coding with dependent scales",
    "G(exp(GG+G).*G)+G": "sparse coding of columns with dependent scales",
    "(MG+G)(GM'+G)+G": "clustered tensor factorisation",
}
_TWINS = {
    "(MG+G)M'+G": "M(GM'+G)+G",
    "(BG+G)B'+G": "B(GB'+G)+G",
    "C(GG+G)+G": "(CG+G)G+G",
    "(GG+G)C'+G": "G(GC'+G)+G",
}
_BESIDE = {"M": "centres", "B": "weights", "C": "steps"}


@dataclass(frozen=True)
class Candidate:
    """`score` is over G and `gain` over the best structure of earlier levels, each with its standard error.

    One that is not `admitted` by the constraints is only a step towards others.
    """

    structure: str
    name: str
    parent: str
    score: float
    score_error: float
    gain: float
    gain_error: float
    folds: int
    admitted: bool


@dataclass(frozen=True)
class Level:
    """The best candidates come first. `accepted` is the one that became the answer, if any did."""

    level: int
    accepted: str | None
    candidates: tuple[Candidate, ...]


def usual_twin(structure: str) -> str | None:
    """The customary spelling of a product of three that differs from it only in where the inner noise is."""
    return _TWINS.get(structure)


def links_scales(structure: str, answer: str) -> bool:
    """Whether it is the answer but for a low rank in its scales."""
    return structure != answer and structure.replace("exp(GG+G)", "exp(G)") == answer


def shows_linked_scales(one: Candidate, answer: str) -> bool:
    least = max(LEAST_FOR_SCALES, _ERRORS_FOR_SCALES * one.gain_error)
    return links_scales(one.structure, answer) and one.gain > least


def name_of(form: Form) -> str:
    if name := _USUAL.get(usual_twin(str(form)) or str(form)):
        return name
    if form.kind == SCALED:
        return "sparse" + f" (scales: {name_of(form.parts[0])})" * bool(form.parts[0].parts)
    details = [
        f"{_BESIDE.get(other.kind[0], f'{side} factors')}: {name_of(part)}"
        for side, part, other in zip(("row", "column"), form.parts, form.parts[::-1], strict=True)
        if part.parts
    ]
    return f"{name_of(form.outline)} ({'; '.join(details)})"


def chosen(ranked: Sequence[Candidate]) -> Candidate:
    """The first, unless a plainer way to say the same is about as good.

    A few clusters can also be written as bits, and a product of three with its brackets either way.
    """

    def close(structure: str | None, rival: Candidate, margin: float) -> Candidate:
        return next(
            (one for one in ranked if one.structure == structure and one.gain > rival.gain - margin), rival
        )

    best = close(ranked[0].structure.replace("B", "M"), ranked[0], _LEAST_FOR_BITS)
    return close(usual_twin(best.structure), best, LEAST_GAIN)
