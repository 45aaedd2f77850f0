"""What a search has to show so far. A new search can start from it, in this process or in another."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from udsr_dsl.formulas.components.archive import Finalist
from udsr_dsl.formulas.components.decomposition import Decomposition


@dataclass(frozen=True)
class SearchState:
    """The first three are an archive's. `bits` is the shortest description, as of `improved_at` evaluations.

    Components keep their own state in `counters` and `arrays`, under the names that a checkpoint stores.
    """

    front: tuple[Finalist, ...] = ()
    contenders: tuple[Finalist, ...] = ()
    misshapen: tuple[float, tuple[int, ...]] = (math.inf, ())
    evaluations: int = 0
    bits: float = math.inf
    improved_at: int = 0
    counters: Mapping[str, int] = field(default_factory=dict)
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    decomposition: Decomposition | None = None
    notes: tuple[str, ...] = ()

    def with_counters(self, **counters: int) -> SearchState:
        return replace(self, counters={**self.counters, **counters})
