"""What the search learnt at each level. Scores are in nats: half that of a row plus half that of a column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from udsr_dsl.matrices.names import usual_twin

LEAST_GAIN = 1.0
_LEAST_FOR_BITS = 0.25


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
