"""How much of its budget a run has spent. One evaluation is one simulation, with its sensitivities."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from udsr_dsl.family.request import INTERRUPTED, Request


class Meter:
    """`share` is the part of the limits that is open at present."""

    def __init__(self, request: Request, seconds: float = 0.0, evaluations: int = 0) -> None:
        self.request, self.evaluations, self.share = request, evaluations, 1.0
        self._start = time.perf_counter() - seconds

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @property
    def seconds_left(self) -> float:
        return self.share * (self.request.stop.seconds or math.inf) - self.seconds

    @property
    def evaluations_left(self) -> float:
        return self.share * (self.request.stop.evaluations or math.inf) - self.evaluations

    def excuse(self, seconds: float) -> None:
        """Loading and compiling are not search time."""
        self._start += seconds

    @property
    def reason(self) -> str | None:
        """Why the run must stop, if it must."""
        if self.request.interrupt.is_set():
            return INTERRUPTED
        return "time" if self.seconds_left <= 0 else "evaluations" if self.evaluations_left <= 0 else None

    def allowance(self, least: int) -> Callable[[], bool]:
        """A `spend` for work that the result needs, which gets so many simulations even past the limits."""
        until = self.evaluations + least
        return lambda: self.spend() or self.evaluations <= until

    def spend(self) -> bool:
        self.evaluations += 1
        return not self.reason
