"""What it takes to simulate, print and export a fitted system, without its spec or its table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from udsr_dsl.dynamics.courses import Courses, Reading
from udsr_dsl.dynamics.system import System
from udsr_dsl.expression.tree import Expr
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.language.bound import Column


@dataclass(frozen=True)
class Setting:
    """What the systems of one result share. `states` are the system's, and `measured` its outputs.

    `courses` are the fitted ones, and `outliers` is a mask of their cells. `symbols` are those of the params.
    """

    system: System
    reading: Reading
    states: tuple[Column, ...]
    measured: tuple[Column, ...]
    symbols: Mapping[str, str]
    noise: str
    courses: Courses
    outliers: np.ndarray

    @property
    def targets(self) -> list[Column]:
        return [column for column in self.measured if column.name not in self.system.states]

    @property
    def predicted(self) -> list[Column]:
        return [*(column for column in self.states if not column.name.endswith("'")), *self.targets]


@dataclass(frozen=True)
class Law:
    """`formula` is in working units, and `covariance` is that of all its numbers, where the data see them.

    `errors` is the noise on each measured column, at the value 1 if it grows with the value. `printed` has
    each right side in declared units, and `named` the same with symbols for the params.
    """

    formula: Formula
    covariance: np.ndarray
    errors: np.ndarray
    freedom: int
    printed: Mapping[str, Expr]
    named: Mapping[str, Expr]


class Bands(NamedTuple):
    """Each is `[row, column]`. A hidden state has no measurement, so its two intervals are the same."""

    prediction: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    law_lower: np.ndarray
    law_upper: np.ndarray
