"""Filling the empty cells of rows that the model was not fitted to."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from udsr_dsl.matrices.model import Node
from udsr_dsl.matrices.predictive import noise_of_new_rows, predict_rows

_ROUNDS = 25


def filled_rows(root: Node, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Where the model's rows follow each other in time, these are a stretch of time of their own."""
    empty, filled, noise = np.isnan(rows), rows.copy(), noise_of_new_rows(root)
    if not len(partial := np.flatnonzero(empty.any(axis=1))):
        return filled
    if not root.leftmost.is_chain:
        filled[partial] = predict_rows(root, noise, np.arange(len(root.value)), rows[partial], partial, rng)[
            1
        ]
        return np.where(empty, filled, rows)
    times = np.arange(len(rows))
    for column, gaps in zip(filled.T, empty.T, strict=True):
        column[gaps] = 0 if gaps.all() else np.interp(times[gaps], times[~gaps], column[~gaps])
    for _ in range(_ROUNDS):  # EM, whose fixed point is the conditional mean
        filled[partial] = predict_rows(
            replace(root, value=filled), noise, times, filled[partial], partial, rng
        )[1]
        filled = np.where(empty, filled, rows)
    return filled
