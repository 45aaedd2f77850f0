"""What an initialiser knows besides the matrix that it decomposes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.language.matrix_forms import SUM
from udsr_dsl.matrices.model import Node


@dataclass(frozen=True)
class Setting:
    """`rows` and `columns` are the matrix's places in the whole table, or None along a latent dimension.

    Once `hurried`, any valid start will do.
    """

    rows: np.ndarray | None
    columns: np.ndarray | None
    least_noise: float
    rng: np.random.Generator
    hurried: Callable[[], bool]

    @property
    def transposed(self) -> Setting:
        return replace(self, rows=self.columns, columns=self.rows)

    def of_part(self, node: Node, position: int) -> Setting:
        inner = replace(self, least_noise=0.0)
        if node.kind != SUM or node.parts[1 - position].kind == "C":
            return inner
        return replace(inner, rows=None) if position else replace(inner, columns=None)
