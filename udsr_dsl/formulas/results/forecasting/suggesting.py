"""Which rows to measure next: the best of many candidates, one after another."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from udsr_dsl.errors import fault
from udsr_dsl.formulas.results.forecasting.forecast import Forecast
from udsr_dsl.formulas.results.forecasting.points import Points

_CANDIDATES, _MOST = 4096, 1000  # a power of 2, as Sobol's points need; and rows to suggest
_MARGIN = 0.15  # of a range, drawn beyond each end and then moved onto it, since ends often tell most
# A positive range is taken by logarithms if its top is so many times its bottom, and the median of the data.
_OVER_BOTTOM, _OVER_MEDIAN = 30, 5
_DIGITS = 4  # of a suggested value, within its range
_WHOLE_LEVELS = 5  # an input with so many values, all whole, is taken to be a count
_LENIENCY = 2.0  # a longer formula may be the law, and far behind only until there are rows to pay for it
_ANY_GAIN, _MOST_SIGMAS = 1e-12, 1e30  # so that rows spread if none tells anything, and squares stay finite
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


def suggestions(forecasts: Sequence[Forecast], count: int) -> dict[str, np.ndarray]:
    """From a forecast for each target. A column for each input, and for a group that matters, by header."""
    if not (isinstance(count, int | np.integer) and 1 <= count <= _MOST):
        message = f"the number of rows must be a whole number from 1 to {_MOST:,}, not {count!r:.40}"
        raise fault("bad-option", message)
    forecasts = [Forecast(one.contenders, one.evidence, _LENIENCY) for one in forecasts]
    columns, places = _candidates(forecasts)
    with np.errstate(all="ignore"):
        targets = [_Gains(forecast, columns) for forecast in forecasts]
    picked, room = [], (defined := np.any([target.is_defined for target in targets], axis=0)) * 1.0
    if not defined.any():
        message, hint = "the formula is undefined all over the inputs' ranges", "check them in the spec"
        raise fault("no-suggestion", message, hint=hint)
    for _ in range(count):
        picked.append(row := int(np.argmax(room * (sum(target.now() for target in targets) + _ANY_GAIN))))
        for target in targets:
            target.measure(row)
        room = np.minimum(room, np.linalg.norm(places - places[row], axis=1) / _REACH)
        room = room if room.any() else defined * 1.0
    return {header: column[picked] for header, column in columns.items()}


def _candidates(forecasts: Sequence[Forecast]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Their columns, and their places as shares of the ranges."""
    axes = {h: _axis(one, x) for one in forecasts for x, h in one.contenders[0].headers.items()}
    drawn = scipy.stats.qmc.Sobol(len(axes) + 1, scramble=False).random(_CANDIDATES).T
    shares = np.clip(drawn * (1 + 2 * _MARGIN) - _MARGIN, 0, 1)
    columns = {header: axis.values(x) for (header, axis), x in zip(axes.items(), shares, strict=False)}
    labels = list(dict.fromkeys(label for one in forecasts for label in one.groups))
    groups = (drawn[-1] * len(labels)).astype(int)
    places = np.array([*(axis.shares(columns[header]) for header, axis in axes.items()), groups]).T
    headers = (one.contenders[0].group_header or "" for one in forecasts if one.groups)
    return columns | {header: np.array(labels)[groups] for header in headers}, places


class _Gains:
    """What each candidate would tell of one target, given those that are measured before it.

    They are logarithms of variance over noise, so that the pole of one formula does not decide alone.
    """

    def __init__(self, forecast: Forecast, columns: Mapping[str, np.ndarray]) -> None:
        chosen, listed, noise = forecast.posteriors[0], forecast.contenders[0], forecast.noise
        labels = columns.get(listed.group_header or "", [""] * _CANDIDATES)
        groups = np.array([forecast.groups.get(label, -1) for label in labels])
        points = Points({symbol: columns[header] for symbol, header in listed.headers.items()}, groups)
        scatter = chosen.level * noise.errors(points, noise.least)  # no instrument gets ever more precise
        values = np.array([one.formula.values(points) for one in forecast.posteriors])
        jumps = list(chosen.formula.jumps(points))  # a threshold elsewhere is a rival too
        self.is_defined, self._weights = np.isfinite(values[0]), np.array(forecast.weights)
        self._stakes = np.array([*self._weights, *[1.0] * len(jumps)])
        self._gaps = _bounded([*(values - values[0]), *jumps] / scatter) ** 2
        self._apart = np.ones((len(self._gaps), 1))
        self._errors = [_bounded(one.at(points)[1] / scatter[:, None]) for one in forecast.posteriors]

    def now(self) -> np.ndarray:
        doubts = np.log1p([np.sum(errors**2, axis=1) for errors in self._errors])
        disagreement = self._stakes @ np.log1p(self._gaps / self._apart)
        return disagreement + _CONSTANTS_SHARE * np.average(doubts, axis=0, weights=self._weights)

    def measure(self, row: int) -> None:
        """The errors are roots of covariances, and get Potter's update."""
        self._apart += self._gaps[:, [row]]
        for errors in self._errors:
            total = 1 + errors[row] @ errors[row]
            errors -= np.outer(errors @ errors[row], errors[row]) / (total + math.sqrt(total))


def _bounded(ratios: np.ndarray) -> np.ndarray:
    return np.clip(np.nan_to_num(ratios), -_MOST_SIGMAS, _MOST_SIGMAS)
