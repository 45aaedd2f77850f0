"""Levenberg-Marquardt on a program's parameters, with exact Jacobians."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.compiled import lanes as v
from udsr_dsl.compiled.jit import helper, keep_apart
from udsr_dsl.compiled.lanes import LANES, load, row_of, store
from udsr_dsl.fitting.machine import differentiate, dot, forward, loss, residuals
from udsr_dsl.fitting.workspace import TILE, Work, mark_dependents


@helper
def normal_equations(work: Work, sample: np.ndarray) -> None:
    """Fill the lower triangle of `work.normal` with J'J and `work.gradient` with J'r.

    A row whose derivative is not finite, such as sqrt at 0, adds nothing, and the parameter is marked stuck.
    """
    keep_apart()
    count, residual = work.count, row_of(work.spare, 1, 0)
    for j in range(count):
        work.gradient[j], work.stuck[j] = 0.0, False
        for k in range(j + 1):
            work.normal[j, k] = 0.0
    for start in range(0, sample.shape[1], TILE):
        width = min(TILE, sample.shape[1] - start)
        forward(work, sample, start, width, False)
        residuals(work, sample, start, width, residual)
        differentiate(work, sample, start, width)
        for j in range(count):
            column = row_of(work.jacobian, j, 0)
            if not dot(column, column, width) < math.inf:
                work.stuck[j] = True
                for r in range(0, width, LANES):
                    store(column, r, v.where(v.fabs(load(column, r)) < 1e150, load(column, r), 0.0))
            work.gradient[j] += dot(column, residual, width)
            for k in range(j + 1):
                work.normal[j, k] += dot(column, row_of(work.jacobian, k, 0), width)


@helper
def _damped_step(work: Work, damping: float) -> float:
    """Solve for `work.step` by Cholesky on the scaled equations, and return the gain that it predicts."""
    keep_apart()
    count, factor, scale, step = work.count, work.factor, work.scale, work.step
    for j in range(count):
        for k in range(j + 1):
            entry = work.normal[j, k] * scale[j] * scale[k] if k < j else 1.0 + damping
            for m in range(k):
                entry -= factor[j, m] * factor[k, m]
            factor[j, k] = entry / factor[k, k] if k < j else math.sqrt(max(entry, damping))
        entry = work.gradient[j] * scale[j]
        for m in range(j):
            entry -= factor[j, m] * step[m]
        step[j] = entry / factor[j, j]
    gain = 0.0
    for j in range(count - 1, -1, -1):
        for m in range(j + 1, count):
            step[j] -= factor[m, j] * step[m]
        step[j] /= factor[j, j]
        gain += step[j] * (work.gradient[j] * scale[j] + damping * step[j])
    return gain


@helper
def minimise(work: Work, sample: np.ndarray, steps: int, tolerance: float) -> float:
    """Improve the parameters that are not `work.fixed`, and return the loss.

    Columns are scaled to unit length at every step, so no parameter's magnitude matters. It stops after
    `steps` trials, or when the share of the loss that a step could still remove is below `tolerance`.
    """
    keep_apart()
    best = loss(work, sample)
    if work.count == 0 or best == math.inf:
        return best
    mark_dependents(work, -1)
    damping, moved = 1e-4, True
    for _ in range(steps):
        if moved:
            normal_equations(work, sample)
            for j in range(work.count):
                free = work.normal[j, j] > 0.0 and not work.fixed[j]
                work.scale[j] = 1.0 / math.sqrt(work.normal[j, j]) if free else 0.0
                work.previous[j] = work.parameters[j]
        # A damped step understates what is left in a narrow valley, so ask an almost undamped one.
        if moved and not _damped_step(work, tolerance) > tolerance * best:
            break
        promised = _damped_step(work, damping)
        for j in range(work.count):
            work.parameters[j] = work.previous[j] + work.step[j] * work.scale[j]
        trial = loss(work, sample)
        moved = trial < best
        if moved:
            ratio = (best - trial) / promised
            damping = max(1e-15, damping * (1e-3 if abs(ratio - 1.0) < 1e-3 else 0.2 if ratio > 0.5 else 1.0))
            best = trial
        else:
            for j in range(work.count):
                work.parameters[j] = work.previous[j]
            damping *= 30.0 if damping < 1e-2 else 6.0
            if damping > 1e12 or promised < 1e-16 * best:
                break
    return best
