"""What the commands need of a family of models. Each family is a module, imported on first use."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np

from udsr_dsl.errors import Span
from udsr_dsl.family.document import Block, Section
from udsr_dsl.family.record import Record
from udsr_dsl.family.request import Request
from udsr_dsl.language.spec import CheckedSpec

MODULES = {
    "formulas": "udsr_dsl.formulas.family",
    "kernels": "udsr_dsl.kernels.family",
    "matrices": "udsr_dsl.matrices.family",
}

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


class Family(Protocol):
    """A `source` is whatever `read_table` takes, or None where the data are optional.

    Each has its own class of result, with `to_dict()`, `predict(data)`, `stopped`, `evaluations` and `str`.
    """

    def search(self, spec: CheckedSpec, source: Any, request: Request) -> Any: ...

    def restate(self, spec: CheckedSpec, source: Any) -> str:
        """What `udsr check` prints."""

    def sample(
        self, spec: CheckedSpec, source: Any, count: int, rng: np.random.Generator
    ) -> Iterator[Drawn]: ...

    def explain(self, spec: CheckedSpec, source: Any, text: str) -> Judgement: ...

    def to_record(self, result: Any) -> Record:
        """All that predicting and reporting need, so that neither reads the data again."""

    def from_record(self, record: Record) -> Any: ...

    def tables(self, result: Any) -> Mapping[str, Columns]:
        """What a saved run also holds as CSV files, by their names without the suffix."""

    def predictions(self, result: Any, source: Any) -> Columns:
        """What `udsr predict` prints."""

    def summary(self, result: Any) -> Sequence[Block]:
        """What `udsr run` prints."""

    def sections(self, result: Any) -> Sequence[Section]:
        """What `udsr report` shows, besides the spec and the facts of the run."""


def family_named(name: str) -> Family:
    return cast(Family, import_module(MODULES[name]))


def family_of(spec: CheckedSpec) -> Family:
    return family_named(spec.program.family)
