"""The progress of `udsr pretrain`, on standard error."""

from __future__ import annotations

import statistics
import sys
import time

_LOG_SECONDS = 10.0
_FIGURES = {"sl": "log-likelihood above the priors", "rl": "best reward"}


class TrainingLog:
    """A line after the first step, the last, and every few seconds, with the mean figure since the last."""

    def __init__(self, objective: str, steps: int) -> None:
        self._label, self._steps = _FIGURES[objective], steps
        self._figures: list[float] = []
        self._shown: float | None = None

    def __call__(self, step: int, figure: float) -> None:
        self._figures.append(figure)
        now = time.monotonic()
        if self._shown is not None and now - self._shown < _LOG_SECONDS and step < self._steps:
            return
        line = f"step {step:,} of {self._steps:,}: {self._label} {statistics.fmean(self._figures):.3f}"
        if self._shown is None:
            line += " (resumed from the checkpoint)" * (step > 1)
        elif step < self._steps:
            line += f", {(now - self._shown) / len(self._figures) * (self._steps - step) / 60:.1f} min left"
        print(line, file=sys.stderr, flush=True)
        self._shown, self._figures = now, []
