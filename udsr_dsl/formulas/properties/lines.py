"""Checks that compare a formula's values along lines through the region."""

from __future__ import annotations

import numpy as np

from udsr_dsl.expression.tree import Expr, inputs_of
from udsr_dsl.formulas.properties.counterexamples import Where
from udsr_dsl.formulas.properties.region import Region, sweep
from udsr_dsl.formulas.properties.rounding_error import Points, point_at, select, values_and_errors, values_at


def find_fall(expr: Expr, name: str, region: Region) -> Where | None:
    """A point whose value is below an earlier one on its line."""
    lines = region.lines(name)
    values = values_at(expr, lines)
    if not (suspect := (values < np.fmax.accumulate(values, axis=1)).any(axis=1)).any():
        return None
    lines = select(lines, suspect)
    values, errors = values_and_errors(expr, lines)
    fallen = values + errors < np.fmax.accumulate(values - errors, axis=1)
    return point_at(lines, _first(fallen)) if fallen.any() else None


def find_bulge(expr: Expr, name: str, region: Region) -> Where | None:
    """A point at which the slope is below an earlier one on its line. Unlike a derivative, it sees kinks."""
    lines = region.lines(name)
    for _ in range(3):
        values, errors = values_and_errors(expr, lines)
        steps = np.diff(lines[name])
        slopes, doubts = np.diff(values) / steps, (errors[:, 1:] + errors[:, :-1]) / steps + 1e-300
        fallen = slopes + doubts < np.fmax.accumulate(slopes - doubts, axis=1)
        if fallen.any():
            return point_at(lines, _first(fallen))
        # Look closer where the bend drops most against its neighbours'.
        bends = (np.diff(slopes) + doubts[:, 1:] + doubts[:, :-1]) / (steps[:, 1:] + steps[:, :-1])
        dips = np.nan_to_num(bends[:, 1:-1] / np.minimum(bends[:, 2:], bends[:, :-2]), nan=np.inf)
        if not dips.size or dips.min() > 0.999:
            break
        line, at = _first(dips == dips.min())
        closer = np.linspace(lines[name][line, at], lines[name][line, at + 4], 65)
        lines = sweep(select(lines, (slice(line, line + 1), 0)), name, closer)
    return None


def find_change(expr: Expr, name: str, region: Region) -> Points | None:
    """Two points that differ in one input alone, and in value by more than rounding."""
    if name not in inputs_of(expr):
        return None
    every = region.lines(name)
    for rows in (slice(0, 1), slice(1, None)):
        lines = select(every, rows)
        values, errors = values_and_errors(expr, lines)
        known = np.isfinite(values) & np.isfinite(errors)
        floors, ceilings = np.where(known, values - errors, -np.inf), np.where(known, values + errors, np.inf)
        if (changed := floors.max(axis=1) > ceilings.min(axis=1)).any():
            line = changed.argmax()
            return select(lines, (line, [ceilings[line].argmin(), floors[line].argmax()]))
    return None


def _first(mask: np.ndarray) -> tuple[int, int]:
    return divmod(int(mask.argmax()), mask.shape[1])
