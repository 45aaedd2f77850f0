"""What the commands need of a family of models. Each family is a module with these functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from udsr_dsl.errors import Span
from udsr_dsl.family.document import Block, Section
from udsr_dsl.family.record import Record
from udsr_dsl.family.request import Request
from udsr_dsl.family.result import SearchResult
from udsr_dsl.language.spec import CheckedSpec

Outcome = TypeVar("Outcome", bound=SearchResult)
Columns = Mapping[str, Sequence[Any] | np.ndarray]


@dataclass(frozen=True)
class Drawn:
    """A sample: its tokens in pre-order, and as a person would write it."""

    tokens: Sequence[str]
    text: str


@dataclass(frozen=True)
class Judgement:
    """A model is admitted if there is no objection. Each objection has the line that it comes from."""

    tokens: tuple[str, ...]
    objections: tuple[tuple[str, Span], ...]
    remarks: tuple[str, ...] = ()


class Family(Protocol[Outcome]):
    """A `source` is whatever `read_table` takes, or None where the data are optional."""

    def search(self, spec: CheckedSpec, source: Any, request: Request, /) -> Outcome: ...

    def restate(self, spec: CheckedSpec, source: Any) -> str:
        """What `udsr check` prints."""

    def sample(
        self, spec: CheckedSpec, source: Any, count: int, rng: np.random.Generator
    ) -> Iterator[Drawn]: ...

    def explain(self, spec: CheckedSpec, source: Any, text: str) -> Judgement: ...

    def to_record(self, result: Outcome) -> Record:
        """All that predicting and reporting need, so that neither reads the data again."""

    def from_record(self, record: Record) -> Outcome: ...

    def tables(self, result: Outcome) -> Mapping[str, Columns]:
        """What a saved run also holds as CSV files, by their names without the suffix."""

    def predictions(self, result: Outcome, source: Any, /) -> Columns:
        """What `udsr predict` prints."""

    def summary(self, result: Outcome) -> Sequence[Block]:
        """What `udsr run` prints."""

    def sections(self, result: Outcome) -> Sequence[Section]:
        """What `udsr report` shows, besides the spec and the facts of the run."""
