"""A kernel in words: its additive terms, and a plain sentence for each term and each change."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from udsr_dsl.data.dates import date_texts
from udsr_dsl.kernels.base_kernels import CHANGES, PERIOD, SMOOTH
from udsr_dsl.kernels.kernel import NOTHING, Kernel, combined, rebuilt, text_of
from udsr_dsl.kernels.observations import Axis, Observations

_MOST_TERMS = 16  # from one product; beyond them, its longest sums stay in their brackets
_MARKED = 1.25  # a ratio of two sizes that is worth a word
_ENDLESS = 3.0  # times the range: a longer length is not worth a word
_STRAIGHT = 0.6  # of a term's variance in a straight line makes it a trend
_QUIET = 3  # a window whose standard deviation is this many times less is a quiet spell
# In days, with the least length that is given in each.
_SPANS = (
    ("year", 365.2425, 300),
    ("day", 1, 0.9),
    ("hour", 1 / 24, 1 / 30),
    ("minute", 1 / 1440, 1 / 1500),
    ("second", 1 / 86400, 0),
)
_TIME_WORDS = ("year", "month", "week", "day", "hour", "minute", "second")


def terms_of(kernel: Kernel) -> list[Kernel]:
    """In a term, a changepoint or a window has `NOTHING` on one side."""
    parts = [terms_of(child) for child in kernel.children]
    if not parts:
        return [kernel]
    if kernel.kind == "+":
        return [term for terms in parts for term in terms]
    if kernel.kind != "*":
        firsts, seconds = parts
        sides = [(term, NOTHING) for term in firsts] + [(NOTHING, term) for term in seconds]
        return [rebuilt(kernel, pair) for pair in sides]
    while math.prod(map(len, parts)) > _MOST_TERMS:
        longest = max(range(len(parts)), key=lambda i: len(parts[i]))
        parts[longest] = [kernel.children[longest]]
    return [combined("*", factors) for factors in itertools.product(*parts)]


def _factors_of(term: Kernel) -> Iterator[Kernel]:
    """Its base kernels, its one-sided changes, and any part that was not multiplied out."""
    if term.kind != "*":
        yield term
    if term.kind == "*" or NOTHING in term.children:
        for child in term.children:
            yield from _factors_of(child) if child != NOTHING else ()


def is_noise(term: Kernel) -> bool:
    return any(factor.kind == "WN" for factor in _factors_of(term))


def _on_second_side(change: Kernel, points: np.ndarray) -> np.ndarray:
    return CHANGES[change.kind].share(change.values, points[change.column], np) > 0.5


def doubtful_periods(kernel: Kernel, data: Observations) -> Iterator[str]:
    for cycle in (one for one in kernel.walk() if one.kind == "PER"):
        low, high = PERIOD.limits(data.search_sample.extents[cycle.column])
        period = distance(data.inputs[cycle.column], math.exp(cycle.values[2]))
        if cycle.values[2] > high - 1e-3:
            yield f"The period of {period} is at its limit, half the range. The true one may be longer."
        elif cycle.values[2] < low + 1e-3:
            yield f"The period of {period} is at its limit, two spacings. The true one may be shorter."


def describe_change(change: Kernel, data: Observations) -> str:
    sample, target = data.search_sample, data.target
    second = _on_second_side(change, sample.points)
    opening = f"The behaviour changes {_stretch(change, True, data).replace('after', 'at', 1)}"
    if min(second.sum(), (~second).sum()) < 2:
        return f"{opening}."
    there, elsewhere = (float(sample.target[rows].std()) for rows in (second, ~second))
    if change.kind == "CW" and there < elsewhere / _QUIET:
        opening = f"There is a quiet spell {_stretch(change, True, data)}"
    one, other = ("inside", "outside") if change.kind == "CW" else ("after", "before")
    means = [measure(target, float(sample.target[rows].mean())) for rows in (second, ~second)]
    return (
        f"{opening}: {target.name} averages {means[0]} {one} and {means[1]} {other}, "
        f"with standard deviations of {amount(target, there)} and {amount(target, elsewhere)}."
    )


def _stretch(change: Kernel, second: bool, data: Observations) -> str:
    axis = data.inputs[change.column]
    ends, of = [place(axis, value) for value in change.values[1:]], f"{axis.name} = " * (len(data.inputs) > 1)
    if change.kind == "CP":
        return f"{'after' if second else 'before'} {of}{ends[0]}"
    return f"{'except ' * (not second)}from {of}{ends[0]} to {ends[1]}"


def _joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


class TermDescription:
    """`values` holds the term's posterior mean on the searched rows or, for noise, its standard deviation."""

    def __init__(self, term: Kernel, values: np.ndarray, data: Observations) -> None:
        self._factors, self._data, points = list(_factors_of(term)), data, data.search_sample.points
        active = np.ones(len(values), bool)  # the rows on the term's side of every change
        for change in (factor for factor in self._factors if NOTHING in factor.children):
            active &= _on_second_side(change, points) == (change.children[0] == NOTHING)
        rows = active if active.sum() > 1 else np.ones_like(active)
        self._points, self._values = points[:, rows], values[rows]

    def sentence(self) -> str:
        subject = self._noise if self._of("WN") else self._cycle if self._of("PER") else self._smooth
        return ", ".join([*subject(), *self._conditions()]) + "."

    def _of(self, *kinds: str) -> list[Kernel]:
        return [factor for factor in self._factors if factor.kind in kinds]

    def _size(self, size: float) -> str:
        return amount(self._data.target, float(size))

    def _distance(self, factor: Kernel, position: int) -> str:
        axis = self._data.inputs[factor.column]
        text = distance(axis, math.exp(factor.values[position]))
        return text + f" in {axis.name}" * (len(self._data.inputs) > 1 and not text.endswith(axis.name))

    def _lengths(self) -> str:
        """Empty if nothing changes within reach of the data."""
        extents = self._data.search_sample.extents
        felt = [k for k in self._of(*SMOOTH) if k.values[1] < math.log(_ENDLESS * extents[k.column].span)]
        shortest = {one.column: one for one in sorted(felt, key=lambda one: -one.values[1])}
        ordered = sorted(shortest.values(), key=lambda one: one.values[1])
        return _joined([self._distance(one, 1) for one in ordered])

    def _ends(self, column: int) -> tuple[float, float]:
        """The root mean square over the first third of the rows along an input, and over the last."""
        ordered, count = self._values[np.argsort(self._points[column])], max(1, len(self._values) // 3)
        return float(np.sqrt(np.mean(ordered[:count] ** 2))), float(np.sqrt(np.mean(ordered[-count:] ** 2)))

    def _names(self, factors: Sequence[Kernel]) -> str:
        return _joined(list(dict.fromkeys(self._data.inputs[factor.column].name for factor in factors)))

    def _noise(self) -> Iterator[str]:
        size = self._size(np.sqrt(np.mean(self._values**2)))
        yield f"Uncorrelated noise with a standard deviation of about {size}"
        for column in dict.fromkeys(factor.column for factor in self._of("LIN")):
            first, last = self._ends(column)
            course = "grows" if last > _MARKED * first else "shrinks" if first > _MARKED * last else "varies"
            yield f"which {course} with {self._data.inputs[column].name}"

    def _cycle(self) -> Iterator[str]:
        cycle, *others = sorted(self._of("PER"), key=lambda factor: factor.values[2])
        roughly = "roughly " * bool(self._lengths())
        yield f"A cycle that {roughly}repeats every {self._distance(cycle, 2)}"
        first, last = (math.sqrt(2) * size for size in self._ends(cycle.column))
        if self._of("LIN", *SMOOTH) and max(first, last) > _MARKED * min(first, last):
            course = "growing" if last > first else "shrinking"
            yield f"with {course} amplitude (from about {self._size(first)} to {self._size(last)})"
        else:
            yield f"with an amplitude of about {self._size(math.sqrt(2) * self._values.std())}"
        if scaling := [factor for factor in self._of("LIN") if factor.column != cycle.column]:
            yield f"scaled by {self._names(scaling)}"
        if others:
            yield f"modulated every {_joined([self._distance(other, 2) for other in others])}"
        if self._lengths():
            yield f"whose shape drifts over about {self._lengths()}"

    def _smooth(self) -> Iterator[str]:
        lines, curves = self._of("LIN"), self._of(*SMOOTH)
        if not lines and not curves:
            yield f"An offset of {self._size(self._values.mean())} from the level"
            return
        columns = {factor.column for factor in (*lines, *curves)}
        if len(columns) == 1 and (course := self._course(*columns)):
            shape = "smooth" if curves else {1: "linear", 2: "quadratic"}.get(len(lines), "polynomial")
            along = f" in {self._names(lines or curves)}" * (len(self._data.inputs) > 1)
            yield f"A {shape} trend{along} that {course}"
            if self._lengths():
                yield f"and bends over about {self._lengths()}"
            return
        size = f"with a standard deviation of {self._size(self._values.std())}"
        if not curves:
            yield from (f"A polynomial of degree {len(lines)} in {self._names(lines)}", size)
            return
        scales = f"over about {self._lengths()}{' and longer' * bool(self._of('RQ'))}"
        yield from (f"Smooth variation {scales if self._lengths() else 'over the whole range'}", size)
        if lines:
            yield f"scaled by {self._names(lines)}"

    def _course(self, column: int) -> str:
        """How the term rises or falls, if it is mostly a straight line."""
        x, values = self._points[column] - self._points[column].mean(), self._values - self._values.mean()
        if (x @ values) ** 2 <= _STRAIGHT * (x @ x) * (values @ values):
            return ""
        rise, over = (x @ values) / (x @ x) * np.ptp(x), distance(self._data.inputs[column], float(np.ptp(x)))
        return f"{'rises' if rise > 0 else 'falls'} by {self._size(abs(rise))} over {over}"

    def _conditions(self) -> Iterator[str]:
        for factor in self._of(*CHANGES, "+"):
            if NOTHING in factor.children:
                yield _stretch(factor, factor.children[0] == NOTHING, self._data)
            else:
                yield f"multiplied by {text_of(factor, self._data.names)}"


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
