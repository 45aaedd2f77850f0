"""Numbers in a column's own unit, as words."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.data.dates import date_texts
from udsr_dsl.kernels.observations import Axis

# In days, with the least length that is given in each.
_SPANS = (
    ("year", 365.2425, 300),
    ("day", 1, 0.9),
    ("hour", 1 / 24, 1 / 30),
    ("minute", 1 / 1440, 1 / 1500),
    ("second", 1 / 86400, 0),
)
_TIME_WORDS = ("year", "month", "week", "day", "hour", "minute", "second")


def figures(value: float, digits: int = 3) -> str:
    if not 1e-3 <= abs(value) < 1e7:
        return f"{value:.{digits}g}"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"


def amount(axis: Axis, size: float) -> str:
    """A difference in the target, given as the numerics see it."""
    return f"{figures(size * axis.spread)} {axis.unit}".strip()


def distance(axis: Axis, length: float) -> str:
    """A distance along an input, given as the numerics see it."""
    length, word = length * axis.spread, (axis.unit or axis.name.lower()).removesuffix("s")
    if axis.is_date:
        word, days, _ = next(span for span in _SPANS if length >= span[2])
        length /= days
    if word in _TIME_WORDS:
        return f"{figures(length)} {word}{'s' * (figures(length) != '1.00')}"
    return f"{figures(length)} {axis.unit or f'units of {axis.name}'}"


def place(axis: Axis, position: float) -> str:
    """A point on an input, to about a hundredth of its spread."""
    value = axis.raw(position)
    if axis.is_date:
        steps = 1 if axis.spread > 10 else 86400
        return date_texts(np.array([round(value * steps) / steps]))[0]
    return _located(axis, value) + f" {axis.unit}" * (axis.unit not in ("", "yr", "year"))


def measure(axis: Axis, position: float) -> str:
    """A value of the target, given as the numerics see it."""
    return f"{_located(axis, axis.raw(position))} {axis.unit}".strip()


def _located(axis: Axis, value: float) -> str:
    decimals = 2 - math.floor(math.log10(3 * axis.spread))
    if -7 < decimals < 7:
        return f"{value:z.{max(0, decimals)}f}"
    digits = decimals + 1 + math.floor(math.log10(max(abs(value), axis.spread)))
    return f"{value:.{min(digits, 17)}g}"
