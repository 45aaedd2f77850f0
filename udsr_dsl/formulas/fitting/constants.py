"""Fit a program's parameters, with exact Jacobians, bounds and variable projection."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.formulas.fitting import tuning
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
from udsr_dsl.numerics.arithmetic import dot
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import row_of
from udsr_dsl.numerics.least_squares import (
    UNDAMPED,
    Limits,
    Schedule,
    clear_equations,
    levenberg_marquardt,
    make_finite,
    normal_row,
    scale_columns,
    solve,
)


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
                normal_row(work, j)[k] *= growth
    for j in range(work.named):
        normal_row(work, j)[j] += strength * work.pull[j] ** 2
        work.gradient[j] += strength * work.pull[j] ** 2 * (work.start[j] - work.parameters[j])


@inlined
def _add_products(work: Work, slot: int, slots: int, group: int, row: int, width: int) -> None:
    """For some rows of a tile, a slot's products with the residuals, with itself and with the later slots."""
    column, k = row_of(work.jacobian, slot, row), in_slot(work, slot, group)
    work.gradient[k] += dot(column, row_of(work.spare, 1, row), width)
    for other in range(slot, slots):
        product = dot(column, row_of(work.jacobian, other, row), width)
        normal_row(work, in_slot(work, other, group))[k] += product


@helper
def normal_equations(work: Work, sample: np.ndarray) -> None:
    """Fill the lower triangle of `work.normal` with J'J and `work.gradient` with J'r."""
    keep_apart()
    clear_equations(work, work.grouped, work.per_group)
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
                make_finite(column, width)
        for slot in range(work.per_group, slots):
            _add_products(work, slot, slots, 0, 0, width)
        row = 0
        while row < width and work.per_group:
            end = group_end(sample, start + row, start + width) - start
            group = int(sample[GROUP, start + row])
            for slot in range(work.per_group):
                _add_products(work, slot, slots, group, row, end - row)
            row = end
    if work.has_priors:
        _add_priors(work, misfit)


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
def _move(work: Work, numbers: np.ndarray, share: float) -> None:
    keep_apart()
    for j in range(work.count):
        shift = share * work.step[j] * work.scale[j] if share else 0.0
        numbers[j] = min(max(work.origin[j] + shift, work.lower[j]), work.upper[j])


def minimiser(
    schedule: Schedule,
    loss: Callable[[Work, np.ndarray], float],
    normal_equations: Callable[[Work, np.ndarray], None],
) -> Callable[[Work, np.ndarray, int, float, bool], float]:
    """The compiled fit for one way of running a program."""

    @inlined
    def trial_loss(work: Work, _numbers: np.ndarray, sample: np.ndarray) -> float:
        return loss(work, sample)

    @helper
    def pose(work: Work, numbers: np.ndarray, sample: np.ndarray, _ready: bool) -> None:
        """A parameter that is fixed, or pressed against a bound, gets scale 0."""
        keep_apart()
        normal_equations(work, sample)
        scale_columns(work)
        for j in range(work.count):
            work.origin[j] = value = numbers[j]
            if work.fixed[j] or (value <= work.lower[j] if work.gradient[j] < 0 else value >= work.upper[j]):
                work.scale[j] = 0.0

    @helper
    def project_affine(
        work: Work, numbers: np.ndarray, sample: np.ndarray, before: float, _best: float, _damping: float
    ) -> float:
        """Solve for the affine parameters with the others held, and return the loss."""
        keep_apart()
        pose(work, numbers, sample, False)
        for j in range(work.count):
            work.scale[j] *= work.affine[j]
        solve(work, UNDAMPED)
        _move(work, numbers, 1.0)
        after = loss(work, sample)
        if not after < before:
            _move(work, numbers, 0.0)
        return min(before, after)

    descend = levenberg_marquardt(schedule, trial_loss, pose, _move, project_affine)

    @helper
    def minimise(work: Work, sample: np.ndarray, steps: int, tolerance: float, project: bool) -> float:
        """Improve the parameters that are not `work.fixed`, and return the loss.

        With `project`, parameters that enter linearly are solved for afresh at each trial of the others.
        """
        keep_apart()
        best = loss(work, sample)
        if work.count == 0 or best == math.inf or steps == 0:
            return best
        mark_dependents(work, -1)
        project = _mark_affine(work, project)
        if project:
            best = project_affine(work, work.parameters, sample, best, best, 0.0)
        limits = Limits(steps, tuning.FIRST_DAMPING, tolerance, 0.0, math.inf if project else 0.0)
        return descend(work, work.parameters, sample, best, limits)

    return minimise


minimise = minimiser(tuning.SCHEDULE, loss, normal_equations)
