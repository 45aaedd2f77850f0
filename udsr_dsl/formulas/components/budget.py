"""How far a search may go, and why it stopped."""

from __future__ import annotations

import math
import threading
import time
from dataclasses import dataclass
from typing import Literal

Reason = Literal["exact", "exhausted", "noise", "time", "evaluations"]
DECISIVE = ("exact", "exhausted", "noise")  # reasons that hold for every island, the strongest first


class Finished(Exception):
    """Ends a search from within a turn."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class OutOfTime(Exception):
    """Gives up work that is of no use unfinished."""


def check_clock(deadline: float) -> None:
    if time.perf_counter() >= deadline:
        raise OutOfTime


@dataclass(frozen=True)
class Budget:
    """`ends` is on the clock of `time.perf_counter`. Time is also up once any of `interrupts` is set."""

    ends: float = math.inf
    evaluations: float = math.inf
    interrupts: tuple[threading.Event, ...] = ()

    @property
    def deadline(self) -> float:
        return -math.inf if any(interrupt.is_set() for interrupt in self.interrupts) else self.ends

    @property
    def out_of_time(self) -> bool:
        return time.perf_counter() >= self.deadline
