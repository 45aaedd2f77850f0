"""Which rows to measure next: the best of many candidates, one after another."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import scipy

from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.formulas.results.forecasting.forecast import Forecast
from udsr_dsl.formulas.results.forecasting.points import Points

_CANDIDATES, _MOST = 4096, 1000
_MARGIN = 0.15  # of a range, drawn beyond each end and then moved onto it, since ends often tell most
# A positive range is taken by logarithms if its top is so many times its bottom, and the median of the data.
_OVER_BOTTOM, _OVER_MEDIAN = 30, 5
_DIGITS = 4  # of a suggested value, within its range
_WHOLE_LEVELS = 5  # an input with so many values, all whole, is taken to be a count
_LENIENCY = 2.0  # a longer formula may be the law, and far behind only until there are rows to pay for it
_CONSTANTS_SHARE = 0.25  # what knowledge of the constants counts for, beside telling formulas apart
_REACH = 0.01  # of the ranges; a row any nearer to another counts for less


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    is_whole: bool
    is_logarithmic: bool

    def values(self, shares: np.ndarray) -> np.ndarray:
        low, high = self.low, self.high
        exact = low * (high / low) ** shares if self.is_logarithmic else low + (high - low) * shares
        steps = np.minimum(np.abs(exact), high - low)
        digits = _DIGITS - np.ceil(np.log10(np.where(steps > 0, steps, 1))).astype(int)
        short = [
            round(x, 0 if self.is_whole else n) for x, n in zip(exact.tolist(), digits.tolist(), strict=True)
        ]
        return np.clip(short, *((math.ceil(low), math.floor(high)) if self.is_whole else (low, high)))

    def shares(self, values: np.ndarray) -> np.ndarray:
        scale = np.log if self.is_logarithmic else np.asarray
        return (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low) or 1)


def _axis(forecast: Forecast, symbol: str) -> _Axis:
    """The data's end stands in for one that is not declared, or is infinite."""
    seen, levels = forecast.extents[symbol], np.unique(forecast.noise.points.inputs[symbol])
    stated = forecast.evidence.conditions.ranges.get(symbol, seen)
    ends = np.clip([a if math.isfinite(a) else b for a, b in zip(stated, seen, strict=True)], *stated)
    low, high = (float(f"{end:.14g}") for end in ends)  # without the error of two conversions
    is_whole = len(levels) >= _WHOLE_LEVELS and not (levels % 1).any() and high - low > 1
    return _Axis(
        low, high, is_whole, low > 0 and high >= max(_OVER_BOTTOM * low, _OVER_MEDIAN * np.median(levels))
    )


def suggestions(forecast: Forecast, count: int) -> dict[str, np.ndarray]:
    """A column for each input, and for the group if any formula tells groups apart, by header."""
    if not (isinstance(count, int | np.integer) and 1 <= count <= _MOST):
        message = f"the number of rows must be a whole number from 1 to {_MOST:,}, not {count!r:.40}"
        raise SpecError(Diagnostic("bad-option", message))
    forecast = Forecast(forecast.contenders, forecast.evidence, _LENIENCY)
    chosen, groups = forecast.beliefs[0].formula.contender, np.array([*forecast.groups.values()] or [-1])
    axes = {symbol: _axis(forecast, symbol) for symbol in chosen.headers}
    drawn = scipy.stats.qmc.Sobol(len(axes) + 1, scramble=False).random(_CANDIDATES).T
    shares = np.clip(drawn * (1 + 2 * _MARGIN) - _MARGIN, 0, 1)
    inputs = {symbol: axis.values(x) for (symbol, axis), x in zip(axes.items(), shares, strict=False)}
    points = Points(inputs, groups[(drawn[-1] * len(groups)).astype(int)])
    points = points.take(np.isfinite(forecast.beliefs[0].formula.values(points)))
    if not len(points):
        message, hint = (
            "the formula is undefined all over the inputs' ranges",
            "check them in the spec",
        )
        raise SpecError(Diagnostic("no-suggestion", message, hint=hint))
    places = np.array([*(axis.shares(points.inputs[symbol]) for symbol, axis in axes.items()), points.groups])
    with np.errstate(all="ignore"):
        best = points.take(_most_telling(forecast, points, places.T, count))
    columns = {header: best.inputs[symbol] for symbol, header in chosen.headers.items()}
    if forecast.groups and chosen.group_header:
        columns[chosen.group_header] = np.array(forecast.evidence.rows.labels)[best.groups]
    return columns


def _most_telling(forecast: Forecast, points: Points, places: np.ndarray, count: int) -> np.ndarray:
    """Gains are logarithms of variance over noise, so that the pole of one formula does not decide alone."""
    chosen, noise, weights = forecast.beliefs[0], forecast.noise, np.array(forecast.weights)
    # No instrument gets ever more precise as the target vanishes.
    scatter = chosen.level * noise.errors(points, noise.least)
    values = np.array([belief.formula.values(points) for belief in forecast.beliefs])
    jumps = list(chosen.formula.jumps(points))  # a threshold elsewhere is a rival too
    gaps, stakes = (
        np.nan_to_num([*(values - values[0]), *jumps] / scatter) ** 2,
        [*weights, *[1] * len(jumps)],
    )
    apart = np.ones((len(gaps), 1))
    errors = [np.nan_to_num(belief.at(points)[1] / scatter[:, None]) for belief in forecast.beliefs]
    picked, room = [], np.ones(len(points))
    for _ in range(count):
        doubt = weights @ np.log1p([np.sum(one**2, axis=1) for one in errors]) / weights.sum()
        gains = stakes @ np.log1p(gaps / apart) + _CONSTANTS_SHARE * doubt + np.finfo(float).eps
        picked.append(row := int(np.argmax(gains * room)))
        errors, apart = [_after_measuring(one, one[row]) for one in errors], apart + gaps[:, [row]]
        room = np.minimum(room, np.linalg.norm(places - places[row], axis=1) / _REACH)
        room = room if room.any() else np.ones(len(points))
    return np.array(picked)


def _after_measuring(errors: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Potter's update of the root of a covariance."""
    total = 1 + measured @ measured
    return errors - np.outer(errors @ measured, measured) / (total + math.sqrt(total))
