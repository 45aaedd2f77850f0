"""Whether a formula tends to what a `Limit` says: by its leading terms, or else by its values on the way."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression.derivatives import minus
from udsr_dsl.expression.tree import Expr, Number, inputs_of
from udsr_dsl.formulas.properties.asymptotics import tendency
from udsr_dsl.formulas.properties.counterexamples import Where
from udsr_dsl.formulas.properties.intervals import enclose_at
from udsr_dsl.formulas.properties.region import Axis, Region, join, sweep
from udsr_dsl.formulas.properties.rounding_error import point_at, select, values_and_errors, values_at

_AGREEMENT = 1e-12  # between a limit and its stated value
_SETTLED = 1e-9  # between the last values on the way, as a share of the smallest scale that the formula shows
_DECADES = 1.2 ** np.arange(-2, 32)  # of approach, out to 285, which is about what floats can hold
# The most rounding error, as a share, in a value that counts on the way to infinity, and to a number.
_ROUGH, _FINE = 1e-3, 1e-4
_STEADY = 0.99  # on the way to infinity, each gain is at least this share of the one before


def sides(axis: Axis, to: float) -> list[int]:
    """From above (1) and from below (-1), as far as the range lies on that side."""
    if math.isinf(to):
        return [-1 if to > 0 else 1]
    return [side for side, inside in ((1, axis.high > to), (-1, axis.low < to)) if inside] or [1, -1]


def approach(axis: Axis, to: float, side: int, decades: np.ndarray) -> np.ndarray:
    """Values of an input that are so many decades nearer to `to` than the data are."""
    if math.isinf(to):
        return -side * max(axis.scale, *map(abs, axis.core)) * 10.0**decades
    room = axis.high - to if side > 0 else to - axis.low
    return to + side * (min(room, axis.scale) if room > 0 else axis.scale) * 10.0**-decades


def check_limit(
    subject: Expr, value: Expr | None, name: str, to: float, region: Region, prove: bool
) -> tuple[Where | None, bool]:
    """The other inputs' values at which the limit fails, if any, and whether it is proved."""
    if value is not None and name in inputs_of(value):
        subject, value = minus(subject, value), Number(0)
    names = inputs_of(subject) + ([] if value is None else inputs_of(value))
    others = [other for other in region.varying(names) if other != name]
    if others:
        rest = Region({n: axis for n, axis in region.axes.items() if n in names or n == name})
        rest = rest.pinned([(name, region.axes[name].core[0])])
        starts = join([rest.typical(6 if prove else 2), rest.corners(8 if prove else 2)])
    else:
        starts = region.typical(1)
    wanted = None if value is None else values_at(value, starts)
    proved = prove and not others
    for i in range(len(starts[name])):
        start = point_at(starts, i)
        goal = None if wanted is None else float(wanted[i])
        for side in sides(region.axes[name], to):
            found = tendency(subject, name, to, side, start, exact=proved)
            proved = proved and found is not None and found.certain
            if found is None:
                path = approach(region.axes[name], to, side, _DECADES)
                holds = _tends(subject, goal, sweep(select(starts, [i]), name, path), name)
                if holds is None:  # no values at all: a singular end of another input's range is excused
                    holds = bool(region.at_an_end(starts, others)[i])
            else:
                holds = (
                    math.isfinite(found.value)
                    if goal is None
                    else math.isclose(found.value, goal, rel_tol=_AGREEMENT)
                )
            if not holds:
                return {n: v for n, v in start.items() if n in others} | {name: to}, False
    return None, proved


def _tends(subject: Expr, goal: float | None, path: dict[str, np.ndarray], name: str) -> bool | None:
    """By the values on a path, as far as rounding and overflow leave them meaningful."""
    values, errors = (row[0] for row in values_and_errors(subject, path))
    moving = np.isfinite(path[name][0]) & (np.diff(path[name][0], prepend=np.nan) != 0)
    values, errors = values[moving], errors[moving]
    known = np.isfinite(values) & np.isfinite(errors)
    if not known.all():  # intervals see through an overflow that a later step undoes
        enclosure = enclose_at(subject, select(path, (0, moving)))
        width = enclosure.high - enclosure.low
        seen = ~known & enclosure.defined & np.isfinite(width)
        values, errors = np.where(seen, enclosure.low, values), np.where(seen, width, errors)
        known |= seen
    if goal is not None and math.isinf(goal):
        rising = math.copysign(1, goal) * values
        if not (~np.isnan(rising)).any():
            return None
        if rising[~np.isnan(rising)][-1] == np.inf and (rising[known][-1:] > 0).all():
            return bool((np.diff(rising[known][-3:]) > 0).all())
        good = known & (errors <= _ROUGH * abs(values))
        gains, doubt = np.diff(rising[good][-6:]), 2 * errors[good][-6:][1:]
        return len(gains) >= 2 and bool((gains > doubt).all() and (gains[1:] >= _STEADY * gains[:-1]).all())
    if not known.any():
        return None
    size = abs(goal) if goal else float(np.median(abs(values[known][:5])))
    good = known & (errors <= _FINE * np.maximum(abs(values), size) + 1e-250)
    values, errors = values[good][-3:], errors[good][-3:]
    if len(values) < 3:
        return False
    gaps = abs(values - (values[-1] if goal is None else goal))
    if goal == 0:  # a small constant is not 0, so the values must still be falling
        return bool(gaps[-1] <= errors[-1] or gaps[-1] <= min(_SETTLED * size, gaps[:-1].max() / 2))
    return bool((gaps <= _SETTLED * size + errors + errors[-1])[-2:].all())
