"""Of the values that give the very same curve, those that a person would quote.

That is a phase within half a turn of 0, and a positive amplitude, frequency or width.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from udsr_dsl.expression.derivatives import derivative
from udsr_dsl.expression.tree import Apply, Expr, calls_in, inputs_of
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter

_TURNS = {"sin": 2 * math.pi, "cos": 2 * math.pi, "tan": math.pi, "cot": math.pi}
_SAME_LOSS = 1e-7  # relative; rounding alone moves a loss by less
_MOST_NUMBERS = 16  # names, since pairs of them are tried
Values = Mapping[str, np.ndarray]  # of each name, one value or one for each group


def in_phase(fit: Fit, refitter: Refitter, acceptable: Callable[[Formula], bool]) -> Fit:
    """A number with a prior stays, and one with a start keeps its sign and the turn nearest to it."""
    formula = fit.formula
    angles = list(calls_in(formula.expr, *_TURNS))
    known = {name: refitter.unknown(formula, name) for name in _values(formula)}
    free = [name for name in known if not known[name].pull and (angles or not is_nameless(name))]
    if not 0 < len(free) <= _MOST_NUMBERS or fit.loss == math.inf:
        return fit
    allowed = max(refitter.likelihood.floor, refitter.loss(formula) * (1 + _SAME_LOSS))

    def first_equal(changes: Iterator[Values]) -> Formula:
        for change in changes:
            if all(np.all((known[n].lower <= x) & (x <= known[n].upper)) for n, x in change.items()):
                other = _with(formula, change)
                if refitter.loss(other) <= allowed and acceptable(other):
                    return other
        return formula

    def phases() -> dict[str, tuple[float, float]]:
        """The period of each, and the value to bring it near."""
        found = ((name, _phase(formula, angle, name, refitter)) for angle in angles for name in free)
        return {name: phase for name, phase in found if phase}

    positive = [name for name in free if known[name].start >= 0]
    for name in positive:
        if min(_values(formula)[name]) < 0:
            formula = first_equal(_mirrored(_values(formula), name, positive, phases()))
    for name, (period, middle) in phases().items():
        if (value := _wrapped(_values(formula)[name], period, middle)) is not None:
            formula = first_equal(iter([{name: value}]))
    return fit if formula is fit.formula else refitter.refit(formula, steps=0)


def _values(formula: Formula) -> Values:
    return {name: np.array(x, ndmin=1) for name, x in {**formula.groups, **formula.values}.items()}


def _with(formula: Formula, change: Values) -> Formula:
    values = {name: float(change[name][0]) if name in change else x for name, x in formula.values.items()}
    groups = {
        name: tuple(change[name].tolist()) if name in change else x for name, x in formula.groups.items()
    }
    return replace(formula, values=values, groups=groups)


def _phase(formula: Formula, function: Apply, name: str, refitter: Refitter) -> tuple[float, float] | None:
    """None unless the number turns the angle alike on every row. A delay belongs among the data."""

    def on_rows(expr: Expr) -> np.ndarray:
        return np.asarray(replace(formula, skeleton=expr).predict(refitter.data))

    (angle,), known = function.args, refitter.unknown(formula, name)
    if name not in inputs_of(angle) or name in inputs_of(slope := derivative(angle, name)):
        return None
    if np.ndim(rate := on_rows(slope)) or not 0 < abs(rate) < math.inf:
        return None
    middle = 0.0 if known.start == 1 else known.start  # 1 is the start of a number that was given none
    if inputs_of(slope) and name in formula.values:
        value, angles = formula.values[name], on_rows(angle)
        middle = value - np.clip((value - middle) * rate, angles.min(), angles.max()) / rate
    period = float(_TURNS[function.name] / abs(rate))
    return period, float(np.clip(middle, known.lower + period / 2, known.upper - period / 2))


def _wrapped(values: np.ndarray, period: float, middle: float) -> np.ndarray | None:
    turns = np.round((values - middle) / period)
    return values - period * turns if turns.any() else None


def _mirrored(
    values: Values, name: str, others: list[str], phases: Mapping[str, tuple[float, float]]
) -> Iterator[Values]:
    """Ways to make a number positive: alone, with another negative one, or with a change of phase."""
    negative = values[name] < 0

    def changed(other: str, new: np.ndarray) -> np.ndarray:
        return np.where(negative if len(negative) == len(new) else negative.all(), new, values[other])

    if name in phases:
        return
    flipped = {name: abs(values[name])}
    yield flipped
    for (phase, (period, middle)), (sign, half) in itertools.product(
        phases.items(), ((1, 1), (-1, 0), (-1, 1))
    ):
        new = changed(phase, sign * values[phase] + half * period / 2)
        yield flipped | {phase: new - period * np.round((new - middle) / period)}
    for other in others:
        if other != name and max(values[other]) < 0:
            yield flipped | {other: changed(other, -values[other])}
