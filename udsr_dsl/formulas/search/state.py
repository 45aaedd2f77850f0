"""What a search has to show so far. A new search can start from it, in this process or in another."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from udsr_dsl.formulas.search.archive import Finalist
from udsr_dsl.formulas.search.decomposition import Decomposition


@dataclass(frozen=True)
class Standing:
    """The first three are an archive's, and `controller` holds the state of the network and its optimiser.

    `bits` is the shortest description, which last shortened after `improved_at` evaluations. `settle` last
    looked at the residuals after `settled_at`. `powers` has had so many rounds, and has or has not
    reached the front.
    """

    front: tuple[Finalist, ...] = ()
    contenders: tuple[Finalist, ...] = ()
    misshapen: tuple[float, tuple[int, ...]] = (math.inf, ())
    evaluations: int = 0
    bits: float = math.inf
    improved_at: int = 0
    settled_at: int = 0
    powers_rounds: int = 0
    powers_admitted: bool = False
    controller: Mapping[str, np.ndarray] = field(default_factory=dict)
    decomposition: Decomposition | None = None
    notes: tuple[str, ...] = ()
