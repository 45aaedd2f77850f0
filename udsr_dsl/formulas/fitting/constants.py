"""Levenberg-Marquardt on a program's parameters, with exact Jacobians, bounds and variable projection."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.formulas.fitting.interpreter import (
    LEAST_NOISE,
    differentiate,
    forward,
    loss,
    residuals,
    with_priors,
)
from udsr_dsl.formulas.fitting.workspace import (
    GROUP,
    LINEAR,
    PARAMETER,
    TILE,
    Work,
    group_end,
    in_slot,
    mark_dependents,
    slot_of,
    term_operand,
)
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import dot
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, load, row_of, store

_UNDAMPED = 1e-13  # only enough to get through parameters that are redundant


@inlined
def _clear_equations(work: Work) -> None:
    """Groups do not touch each other, so their rows of the triangle are short, and stay so when factored."""
    used = 0
    for j in range(work.count):
        work.first[j] = j - j % work.per_group if j < work.grouped else 0
        work.base[j], work.gradient[j] = used - work.first[j], 0.0
        for k in range(work.first[j], j + 1):
            work.normal[work.base[j] + k] = 0.0
        used += j + 1 - work.first[j]


@helper
def _add_priors(work: Work, misfit: float) -> None:
    keep_apart()
    strength = work.loss_per_chi2
    if not strength:
        growth = with_priors(work, 1.0)
        strength = (misfit + LEAST_NOISE) * growth / work.observations
        for j in range(work.count):
            work.gradient[j] *= growth
            for k in range(work.first[j], j + 1):
                work.normal[work.base[j] + k] *= growth
    for j in range(work.named):
        work.normal[work.base[j] + j] += strength * work.pull[j] ** 2
        work.gradient[j] += strength * work.pull[j] ** 2 * (work.start[j] - work.parameters[j])


@inlined
def _add_products(work: Work, slot: int, slots: int, group: int, row: int, width: int) -> None:
    """For some rows of a tile, a slot's products with the residuals, with itself and with the later slots."""
    column, k = row_of(work.jacobian, slot, row), in_slot(work, slot, group)
    work.gradient[k] += dot(column, row_of(work.spare, 1, row), width)
    for other in range(slot, slots):
        product = dot(column, row_of(work.jacobian, other, row), width)
        work.normal[work.base[in_slot(work, other, group)] + k] += product


@helper
def normal_equations(work: Work, sample: np.ndarray) -> None:
    """Fill the lower triangle of `work.normal` with J'J and `work.gradient` with J'r.

    A row whose derivative is not finite, such as sqrt at 0, adds nothing.
    """
    keep_apart()
    _clear_equations(work)
    residual, misfit = row_of(work.spare, 1, 0), 0.0
    for start in range(0, sample.shape[1], TILE):
        width = min(TILE, sample.shape[1] - start)
        forward(work, sample, start, width, False)
        misfit += residuals(work, sample, start, width, residual)
        differentiate(work, sample, start, width)
        slots = slot_of(work, work.count)
        for slot in range(slots):
            column = row_of(work.jacobian, slot, 0)
            if not dot(column, column, width) < math.inf:
                for r in range(0, width, LANES):
                    store(column, r, v.where(v.fabs(load(column, r)) < 1e150, load(column, r), 0.0))
        for slot in range(work.per_group, slots):
            _add_products(work, slot, slots, 0, 0, width)
        row = 0
        while row < width and work.per_group:
            end, group = (
                group_end(sample, start + row, start + width) - start,
                int(sample[GROUP, start + row]),
            )
            for slot in range(work.per_group):
                _add_products(work, slot, slots, group, row, end - row)
            row = end
    if work.has_priors:
        _add_priors(work, misfit)


@helper
def _damped_step(work: Work, damping: float) -> float:
    """Solve for `work.step` by Cholesky on the scaled equations, and return the gain that it predicts."""
    keep_apart()
    factor, scale, step = work.factor, work.scale, work.step
    for j in range(work.count):
        row, own = work.base[j], _UNDAMPED if work.affine[j] else damping
        for k in range(work.first[j], j + 1):
            entry = work.normal[row + k] * scale[j] * scale[k] if k < j else 1.0 + own
            for m in range(max(work.first[j], work.first[k]), k):
                entry -= factor[row + m] * factor[work.base[k] + m]
            factor[row + k] = entry / factor[work.base[k] + k] if k < j else math.sqrt(max(entry, own))
        entry = work.gradient[j] * scale[j]
        for m in range(work.first[j], j):
            entry -= factor[row + m] * step[m]
        step[j] = entry / factor[row + j]
    gain = 0.0
    for j in range(work.count - 1, -1, -1):
        step[j] /= factor[work.base[j] + j]
        for m in range(work.first[j], j):
            step[m] -= factor[work.base[j] + m] * step[j]
        gain += step[j] * (work.gradient[j] * scale[j] + (0.0 if work.affine[j] else damping) * step[j])
    return gain


@helper
def _degree(work: Work, index: int) -> int:
    return work.degree[index] if index >= 0 else 0


@helper
def _is_affine(work: Work) -> bool:
    """Whether the program is of degree at most 1 in the parameters of `work.affine`, taken together."""
    keep_apart()
    for i in range(work.size):
        code, left, degree = work.code[i], work.left[i], 0
        if code == PARAMETER:
            degree = work.affine[in_slot(work, left, 0)]
        elif code == LINEAR:
            for k in range(work.linear_start[left], work.linear_start[left + 1]):
                degree = max(degree, work.affine[k] + _degree(work, term_operand(work, i, k)))
        elif code >= 0:
            a, b = _degree(work, left), _degree(work, work.right[i])
            if code == op.ADD or code == op.SUB or code == op.NEG:
                degree = max(a, b)
            else:
                degree = a + b if code == op.MUL else a + 2 * b if code == op.DIV else 2 * (a + b)
        work.degree[i] = min(2, degree)
    return _degree(work, work.root) <= 1


@helper
def _mark_affine(work: Work, project: bool) -> bool:
    """Flag as many parameters as one linear solve can fit, coefficients first. False if that is none."""
    keep_apart()
    found = False
    for j in range(work.count):
        work.affine[j] = False
    for slot in range(slot_of(work, work.count) - 1 if project else -1, -1, -1):
        j = in_slot(work, slot, 0)
        work.affine[j] = not work.fixed[j]
        work.affine[j] &= _is_affine(work)
        found |= work.affine[j] != 0
    for j in range(work.per_group, work.grouped):
        work.affine[j] = work.affine[j - work.per_group]
    return found


@helper
def _scale_columns(work: Work, sample: np.ndarray, affine_only: bool) -> None:
    """Pose the equations. A parameter that is fixed, or pressed against a bound, gets scale 0."""
    keep_apart()
    normal_equations(work, sample)
    for j in range(work.count):
        pressed = (
            work.parameters[j] <= work.lower[j]
            if work.gradient[j] < 0
            else work.parameters[j] >= work.upper[j]
        )
        diagonal = work.normal[work.base[j] + j]
        free = diagonal > 0.0 and not (work.fixed[j] or pressed) and (work.affine[j] or not affine_only)
        work.scale[j] = 1.0 / math.sqrt(diagonal) if free else 0.0


@helper
def _move(work: Work, origin: np.ndarray, share: float) -> None:
    keep_apart()
    for j in range(work.count):
        shift = share * work.step[j] * work.scale[j] if share else 0.0
        work.parameters[j] = min(max(origin[j] + shift, work.lower[j]), work.upper[j])


@helper
def _project(work: Work, sample: np.ndarray, before: float) -> float:
    """Solve for the affine parameters with the others held, and return the loss."""
    keep_apart()
    _scale_columns(work, sample, True)
    _damped_step(work, _UNDAMPED)
    for j in range(work.count):
        work.unprojected[j] = work.parameters[j]
    _move(work, work.unprojected, 1.0)
    after = loss(work, sample)
    if not after < before:
        _move(work, work.unprojected, 0.0)
    return min(before, after)


@helper
def minimise(work: Work, sample: np.ndarray, steps: int, tolerance: float, project: bool) -> float:
    """Improve the parameters that are not `work.fixed`, and return the loss.

    Columns are scaled to unit length at every step, so no parameter's magnitude matters. It stops after
    `steps` trials, or when the share of the loss that a step could still remove is below `tolerance`. With
    `project`, parameters that enter linearly are solved for afresh at each trial of the others.
    """
    keep_apart()
    best = loss(work, sample)
    if work.count == 0 or best == math.inf or steps == 0:
        return best
    mark_dependents(work, -1)
    project = _mark_affine(work, project)
    if project:
        best = _project(work, sample, best)
    damping, moved, stale = 1e-4, True, True
    for _ in range(steps):
        if stale:
            _scale_columns(work, sample, False)
            for j in range(work.count):
                work.previous[j] = work.parameters[j]
        # A damped step understates what is left in a narrow valley, so ask an almost undamped one.
        if moved and not _damped_step(work, tolerance) > tolerance * best:
            break
        promised = _damped_step(work, damping)
        _move(work, work.previous, 1.0)
        trial = loss(work, sample)
        stale = project and best - 0.9 * promised < trial < math.inf
        if stale:
            trial = _project(work, sample, trial)
        moved = trial < best
        if moved:
            ratio = (best - trial) / promised
            damping = max(1e-15, damping * (1e-3 if abs(ratio - 1.0) < 1e-3 else 0.2 if ratio > 0.5 else 1.0))
            best, stale = trial, True
        else:
            _move(work, work.previous, 0.0)
            damping *= 30.0 if damping < 1e-2 else 6.0
            if damping > 1e12 or promised < 1e-16 * best:
                break
    return best
