"""Scoring rows that a fit has not seen, without letting one misjudged variance or one outlier decide."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from udsr_dsl.matrices.model import TINY, Node
from udsr_dsl.matrices.predictive import noise_of_new_rows, predict_rows

_PARENT_SHARE = 0.01
_MOST_TRIES = 5
_FIRST_STEP = 0.1  # in the log of the noise variance
_CLOSE_ENOUGH = 0.03  # nats for each row


@dataclass(frozen=True)
class HeldOut:
    """The fields are the arguments of `predict_rows` that have their names."""

    rows: np.ndarray
    times: np.ndarray
    known: np.ndarray
    shifted: bool

    def densities(self, model: Node, parent: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """Each is mixed with a little of the `parent`'s, and they share the best noise at or above the fit's.

        In real data a fit of high rank leaves much less over than it will of a new row. Every structure gets
        this one free number, G included, so its price drops out of their differences.
        """
        noise, cells = noise_of_new_rows(model), max(1, int(np.count_nonzero(~np.isnan(self.rows))))
        tried: list[tuple[float, np.ndarray, float]] = []
        rise = 0.0
        while len(tried) < _MOST_TRIES:
            raised = noise * np.exp(rise)
            own, signals = predict_rows(model, raised, self.known, self.rows, self.times, rng, self.shifted)
            tried.append((rise, own, np.nansum((self.rows - signals) ** 2 / raised) + TINY))
            if len(tried) == 1:
                rise = max(_FIRST_STEP, np.log(tried[0][2] / cells))
                continue
            rise, freedom = _next_rise(tried[-2], tried[-1], cells)
            if min(freedom * (rise - other) ** 2 / 4 for other, *_ in tried) < _CLOSE_ENOUGH * len(self.rows):
                break
        options = [own for _, own, _ in tried]
        if parent is not None:
            least = parent + np.log(_PARENT_SHARE)
            options = [np.logaddexp(own + np.log1p(-_PARENT_SHARE), least) for own in options]
        return max(options, key=np.sum)


def _next_rise(
    earlier: tuple[float, np.ndarray, float], later: tuple[float, np.ndarray, float], cells: int
) -> tuple[float, float]:
    """The slope of the log density is half the misfit less the degrees of freedom, which two tries reveal."""
    (before, densities_before, misfit_before), (rise, densities, misfit) = earlier, later
    between = (misfit_before + 4 * np.sqrt(misfit_before * misfit) + misfit) / 6
    freedom = np.clip(between - 2 * (densities - densities_before).sum() / (rise - before), cells / 20, cells)
    return max(0.0, rise + np.log(misfit / freedom)), freedom
