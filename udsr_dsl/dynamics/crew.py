"""Fits that do not depend on each other, on several threads or on a cluster."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from udsr_dsl.dynamics.fitting import Trial
from udsr_dsl.dynamics.meter import Meter
from udsr_dsl.family.request import Workers

Task = Callable[..., Trial | None]  # its last argument is told of each simulation, and says whether to go on


@dataclass(frozen=True)
class Crew:
    """Results come in order, and count as they are taken, so they do not depend on who works them out."""

    meter: Meter
    jobs: int
    workers: Workers | None

    def results(self, task: Task, calls: Iterator[tuple[Any, ...]]) -> Iterator[Trial | None]:
        meter = self.meter
        while batch := list(itertools.islice(calls, self._size())):
            run, done = partial(_counted, task, meter.seconds_left), {}
            if self.workers:
                done = dict(
                    self.workers.results(run, [(call,) for call in batch], lambda: bool(meter.reason))
                )
            if left := [k for k in range(len(batch)) if k not in done]:
                here = partial(run, is_over=lambda: bool(meter.reason))
                with ThreadPoolExecutor(self.jobs) as pool:
                    done |= zip(left, pool.map(here, [batch[k] for k in left]), strict=True)
            for _, (trial, simulations) in sorted(done.items()):
                meter.evaluations += simulations
                yield trial

    def _size(self) -> int:
        if self.workers and not self.workers.lost:
            with self.workers.watching():
                return max(1, self.workers.ready())
        return self.jobs


def _counted(
    task: Task, seconds: float, call: tuple[Any, ...], is_over: Callable[[], bool] = bool
) -> tuple[Trial | None, int]:
    ends, simulations = time.perf_counter() + seconds, itertools.count()

    def spend() -> bool:
        next(simulations)
        return time.perf_counter() < ends and not is_over()

    with np.errstate(all="ignore"):
        return task(*call, spend), next(simulations)
