"""What a result keeps so that it can be reported without its spec or its data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from udsr_dsl.language.bound import BoundSpec


@dataclass(frozen=True)
class Legend:
    """The target's symbol and header, and the declared unit of each column that has one, by symbol."""

    target: str
    header: str
    units: Mapping[str, str]


def legend_of(spec: BoundSpec) -> Legend:
    units = {column.symbol: column.unit.text for column in (spec.target, *spec.inputs) if column.unit.text}
    return Legend(spec.target.symbol, spec.target.header, units)


@dataclass(frozen=True)
class Rows:
    """All `count` rows, or a random sample of very many, in the declared units and by symbol.

    `held` marks those held out. `groups` holds each row's position in `labels`.
    """

    count: int
    inputs: Mapping[str, np.ndarray]
    observed: np.ndarray
    held: np.ndarray
    sigma: np.ndarray | None
    groups: np.ndarray | None
    labels: tuple[str, ...]
    weights: np.ndarray | None = None  # those of a `weight` column
    outlying: np.ndarray | None = None  # marks the outliers, if there are any
    input_sigmas: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Prior:
    """A thing that the spec states, its file and line, and how the chosen formula is known to keep to it."""

    text: str
    place: str
    verified: str


@dataclass(frozen=True)
class Step:
    """A moment at which the search found a better fit. `loss` is 1 - R², and `size` counts tokens."""

    seconds: float
    evaluations: int
    loss: float
    size: int


@dataclass(frozen=True)
class Conditions:
    """In declared units. The inputs' stated `ranges`, and their `extents` in the fit, go by symbol.

    `sigmas` has the header of the errors of the target or of an input, by symbol, and what brings them into
    its unit. Noise that is relative to the target vanishes at `zero`. Older runs kept none of this.
    """

    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    extents: Mapping[str, Sequence[float]] = field(default_factory=dict)
    sigmas: Mapping[str, tuple[str, float]] = field(default_factory=dict)
    weight_header: str | None = None
    zero: float = 0.0


@dataclass(frozen=True)
class Evidence:
    """`noise` names the likelihood. `holdout` is that line of the spec, if it holds any rows out."""

    rows: Rows
    legend: Legend
    noise: str
    holdout: str | None
    priors: tuple[Prior, ...]
    course: tuple[Step, ...]
    conditions: Conditions = field(default_factory=Conditions)
    scatter: float = 0.0  # that of the result's `noise`
