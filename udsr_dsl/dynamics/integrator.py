"""The compiled integrator. Each lane is one trajectory, and all lanes take the same steps.

So lanes with nudged numbers give the exact sensitivities of the computed trajectory, up to the size of the
nudge (internal numerical differentiation). It starts with the pair of Dormand and Prince, and goes over to
extrapolated linearly implicit Euler steps where stability limits the step.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import apply
from udsr_dsl.numerics.jit import helper, keep_apart, kernel
from udsr_dsl.numerics.lanes import LANES, load, row_of, store

_STAGES = 7
# Rows of `Machine.work`, after those of the stages. `_FIRST` is the stage that holds the present rates.
_FIRST, _NOW, _ERROR, _SPARE, WORK_ROWS = 0, _STAGES, _STAGES + 1, _STAGES + 2, _STAGES + 3
_EXPLICIT_ORDER, _IMPLICIT_ORDER = 5, 6
_IMPLICIT_COST = 4  # in explicit steps

_SAFETY, _LEAST_GROWTH, _MOST_GROWTH = 0.85, 0.2, 4.0  # of the step
_STABLE = 3.0  # step times eigenvalue, near which the explicit pair is held back by stability
_STIFF_STEPS, _WORTHWHILE = 12, 6.0  # so many such steps make it stiff, if as many more lie ahead of the row
_SHORTEST, _MOST_FORCED = 1e-13, 12  # a step of this share of its interval is forced across a jump
_OWN_PEAK, _ANY_PEAK = 1e-4, 1e-10  # shares of the largest values so far, below which an error is absolute
_NUDGE = 1e-7  # for the Jacobian


def _extrapolation(counts: range) -> list[float]:
    """The weight of the result of each number of substeps, in the limit of infinitely many."""
    return [
        math.prod(n / (n - other) for other in counts if other != n) if n in counts else 0 for n in range(7)
    ]


# Each row weighs the stages. Rows 1 to 6 are those of Dormand and Prince.
_EXPLICIT_ERROR, _STAGE_GAP, _IMPLICIT, _IMPLICIT_ERROR = 0, 7, 8, 9
_WEIGHTS = np.array(
    [
        [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40],
        [1 / 5, 0, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84, 0],
        [0] * _STAGES,
        _extrapolation(range(1, 7)),
        np.subtract(_extrapolation(range(1, 7)), _extrapolation(range(2, 7))),
    ]
)
_WEIGHTS[_STAGE_GAP] = _WEIGHTS[6] - _WEIGHTS[5]


class Machine(NamedTuple):
    """`code` has a row (operator, operand, operand, result) of `registers` for each instruction.

    The first registers are the states, of which the last is the time, and then come the inputs. `rates` names
    the register of each state's rate. A row of `work` holds the lanes of every state in turn.
    """

    code: np.ndarray
    rates: np.ndarray
    registers: np.ndarray
    work: np.ndarray
    jacobian: np.ndarray
    inverse: np.ndarray  # twice as wide as the Jacobian
    peaks: np.ndarray


@helper
def _rates(machine: Machine, into: int) -> None:
    """At the states in the registers."""
    keep_apart()
    code, registers, width = machine.code, machine.registers, machine.registers.shape[1]
    for k in range(len(code)):
        a, b = row_of(registers, code[k, 1], 0), row_of(registers, code[k, 2], 0)
        apply(code[k, 0], a, b, row_of(registers, code[k, 3], 0), width)
    for i in range(len(machine.rates)):
        rate, out = row_of(registers, machine.rates[i], 0), row_of(machine.work, into, i * width)
        for r in range(0, width, LANES):
            store(out, r, load(rate, r))


@helper
def _combine(work: np.ndarray, weights: int, stages: int, h: float, base: float, out: v.Row) -> None:
    """`base` times the present states, plus a step along a row of weights."""
    keep_apart()
    for r in range(0, work.shape[1], LANES):
        total = v.spread(0.0)
        for stage in range(stages):
            total = v.fma(load(row_of(work, stage, 0), r), _WEIGHTS[weights, stage], total)
        store(out, r, v.fma(total, h, load(row_of(work, _NOW, 0), r) * base))


@helper
def _differentiate(machine: Machine) -> None:
    """The Jacobian of the first lane. The implicit steps keep their order with any matrix, so all use it."""
    keep_apart()
    registers, work, width = machine.registers, machine.work, machine.registers.shape[1]
    for j in range(len(machine.rates)):
        _combine(work, 0, 0, 0.0, 1.0, row_of(registers, 0, 0))
        nudge = _NUDGE * (abs(registers[j, 0]) + _OWN_PEAK * machine.peaks[j]) + 1e-100
        registers[j, 0] += nudge
        _rates(machine, _SPARE)
        for i in range(len(machine.rates)):
            slope = (work[_SPARE, i * width] - work[_FIRST, i * width]) / nudge
            machine.jacobian[i, j] = slope if abs(slope) < math.inf else 0.0


@helper
def _invert(jacobian: np.ndarray, h: float, table: np.ndarray) -> None:
    """Leaves the inverse of I - hJ in the right half of the table."""
    keep_apart()
    n = len(jacobian)
    for i in range(n):
        for j in range(n):
            table[i, j], table[i, n + j] = (i == j) - h * jacobian[i, j], i == j
    for j in range(n):
        pivot = j
        for i in range(j + 1, n):
            pivot = i if abs(table[i, j]) > abs(table[pivot, j]) else pivot
        scale = 1.0 / table[pivot, j]
        for k in range(2 * n):
            entry = table[pivot, k] * scale
            table[pivot, k] = table[j, k]
            table[j, k] = entry
        for i in range(n):
            factor = table[i, j]
            for k in range(0 if i == j else 2 * n):
                table[i, k] -= factor * table[j, k]


@helper
def _implicit_step(machine: Machine, h: float) -> None:
    """Stage n gets the change of the states over n substeps."""
    keep_apart()
    work, states, width = machine.work, row_of(machine.registers, 0, 0), machine.registers.shape[1]
    n = len(machine.rates)
    for count in range(1, _STAGES):
        _invert(machine.jacobian, h / count, machine.inverse)
        for substep in range(count):
            if substep:
                _rates(machine, _SPARE)
            rates, change = row_of(work, _SPARE if substep else _FIRST, 0), row_of(work, count, 0)
            for r in range(0, n * width, LANES):
                total = load(change, r) if substep else v.spread(0.0)
                for j in range(n):
                    entry = machine.inverse[r // width, n + j] * h / count
                    total = v.fma(load(rates, j * width + r % width), entry, total)
                store(change, r, total)
                store(states, r, load(row_of(work, _NOW, 0), r) + total)
    _combine(work, _IMPLICIT, _STAGES, 1.0, 1.0, states)
    _combine(work, _IMPLICIT_ERROR, _STAGES, 1.0, 0.0, row_of(work, _ERROR, 0))


@helper
def _error(machine: Machine) -> float:
    """The step's error as a share of the states: NaN if the first lane is lost. Other lanes may be."""
    keep_apart()
    registers, work, width = machine.registers, machine.work, machine.registers.shape[1]
    n, largest, first, total = len(machine.rates) - 1, 0.0, 0.0, v.spread(0.0)
    for i in range(n):
        largest = max(largest, machine.peaks[i], abs(registers[i, 0]))
    for i in range(n):
        size = abs(registers[i, 0]) + abs(work[_NOW, i * width]) + _OWN_PEAK * machine.peaks[i]
        scale = 1.0 / (size + _ANY_PEAK * largest + 1e-300)
        first += 0.0 * (work[_ERROR, i * width] + registers[i, 0])
        for r in range(0, width, LANES):
            share = load(row_of(work, _ERROR, i * width), r) * scale
            total = total + v.where(v.fabs(share) < math.inf, share * share, 0.0)
    return math.sqrt(v.total(total) / width) + first


@helper
def _is_held_back(machine: Machine) -> bool:
    """Hairer's test: the last two stages of the explicit pair stand at the same time."""
    keep_apart()
    work, width, above, below = machine.work, machine.registers.shape[1], 0.0, 0.0
    for i in range(len(machine.rates) - 1):
        gap, scale = 0.0, 1.0 / (machine.peaks[i] + 1e-150)
        for stage in range(_STAGES - 1):
            gap += _WEIGHTS[_STAGE_GAP, stage] * work[stage, i * width]
        rise = (work[_STAGES - 1, i * width] - work[_STAGES - 2, i * width]) * scale
        above, below = above + rise * rise, below + gap * scale * gap * scale
    return above > _STABLE * _STABLE * below


@helper
def _accept(machine: Machine, last_stage: bool) -> None:
    """Move on to the states in the registers, whose rates the `last_stage` may hold already."""
    keep_apart()
    work, states = machine.work, row_of(machine.registers, 0, 0)
    if not last_stage:
        _rates(machine, _STAGES - 1)
    for r in range(0, work.shape[1], LANES):
        store(row_of(work, _NOW, 0), r, load(states, r))
        store(row_of(work, _FIRST, 0), r, load(row_of(work, _STAGES - 1, 0), r))
    for i in range(len(machine.rates)):
        machine.peaks[i] = max(machine.peaks[i], abs(machine.registers[i, 0]))


@kernel
def integrate(
    machine: Machine, rows: np.ndarray, pull: float, tolerance: float, steps: int, out: np.ndarray
) -> bool:
    """From the states in the registers, along `rows` of each state's measurement, the time, and the inputs.

    At each row the states go to `out`, and are then moved a share `pull` of the way to those measurements
    that are not NaN. False if they blow up, or if `steps` are not enough: later rows are then left alone.
    """
    registers, work, width, n = machine.registers, machine.work, machine.registers.shape[1], out.shape[1]
    states, h, held_back, stiff = row_of(registers, 0, 0), math.inf, 0, False
    for i in range(n + 1):
        machine.peaks[i] = 0.0
    for row in range(len(rows)):
        for i in range(rows.shape[1]):
            share = 1.0 if i >= n else pull if rows[row, i] == rows[row, i] else 0.0
            for r in range(0, width, LANES):
                now = load(row_of(registers, i, 0), r)
                if i < n:
                    store(row_of(out[row], i, 0), r, now)
                if share:
                    kept = now * (1.0 - share) if share < 1.0 else v.spread(0.0)
                    store(row_of(registers, i, 0), r, kept + share * rows[row, i])
        whole = left = rows[row + 1, n] - rows[row, n] if row + 1 < len(rows) else 0.0
        forced, moved = 0, True
        _accept(machine, False)
        while left > 0.0:
            steps -= _IMPLICIT_COST if stiff else 1
            step = left if h * 1.05 >= left else min(h, left / 2)
            if stiff:
                if moved:
                    _differentiate(machine)
                _implicit_step(machine, step)
            else:
                for stage in range(1, _STAGES):
                    _combine(work, stage, stage, step, 1.0, states)
                    _rates(machine, stage)
                _combine(work, _EXPLICIT_ERROR, _STAGES, step, 0.0, row_of(work, _ERROR, 0))
            error, is_short = _error(machine) / tolerance, step < _SHORTEST * whole
            moved = error <= 1.0 or (is_short and error < math.inf)
            forced += is_short and not error <= 1.0
            if steps < 0 or forced > _MOST_FORCED:
                return False
            growth = _SAFETY * error ** (-1.0 / (_IMPLICIT_ORDER if stiff else _EXPLICIT_ORDER))
            growth = min(growth, _MOST_GROWTH) if growth > _LEAST_GROWTH else _LEAST_GROWTH
            h = max(h, step * growth) if moved and step == left and h < math.inf else step * growth
            if moved:
                left -= step
                if not stiff and left > _WORTHWHILE * step:
                    held_back = held_back + 1 if _is_held_back(machine) else max(0, held_back - 1)
                _accept(machine, not stiff)
                stiff = held_back >= _STIFF_STEPS
    return True
