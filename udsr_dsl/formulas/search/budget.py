"""How far a search may go."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    """`ends` is on the clock of `time.perf_counter`. Time is also up as soon as any of `recalls` is set."""

    ends: float = math.inf
    evaluations: float = math.inf
    recalls: tuple[threading.Event, ...] = ()

    @property
    def deadline(self) -> float:
        return -math.inf if any(recall.is_set() for recall in self.recalls) else self.ends
