"""What the search learnt at each level. Scores are in nats: half that of a row plus half that of a column."""

from __future__ import annotations

from dataclasses import dataclass

LEAST_GAIN = 1.0
LEAST_ERRORS = 2.0  # standard errors in a gain over anything but G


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
