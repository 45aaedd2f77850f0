"""The best fit of a formula that keeps the required properties, where its free fit breaks them.

Gauss-Newton steps are taken under the properties' conditions at some points, and after each step Newton's
method restores those. Each counterexample of the dense check adds points.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.formulas.fitting.active_set import Rows, constrained_step
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter
from udsr_dsl.formulas.fitting.required import Shape
from udsr_dsl.formulas.properties.checker import Verdict
from udsr_dsl.formulas.properties.conditions import Equality, Inequality, values_and_slopes
from udsr_dsl.formulas.properties.region import join
from udsr_dsl.formulas.properties.rounding_error import Points, values_and_errors, values_at

# Shares of the numbers' sizes. An inequality is kept by a margin, which grows each time it is not enough.
_MARGIN, _MARGIN_GROWTH = 1e-9, 8
_UNSEEN = 1e-3  # a number counts as no smaller than one that moves the fit by this share of the target
_SETTLED = 1e-11  # a step that ends Newton's method, and a number that stands for 0
_NEARLY_SHORT, _SHORT_DIGITS = 1e-7, 4  # a number this near to one of so few digits is tried as that
_NEW_POINTS = 64  # of those that break one condition at one time, besides the worst of each group
# The free fit is near, so the first step is almost Newton's. Beyond the most, none moves the numbers.
_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING, _DAMPING_RATE = 1e-13, 1e-7, 1e4, 20
_MOST_ZEROED = 12  # a formula with more numbers than this is not tried with each of them at 0


@dataclass(frozen=True)
class Care:
    """Dense checks, steps after each, steps to restore the conditions, and the gain in loss that ends it.

    With `prove`, the check is that of a result.
    """

    rounds: int
    steps: int
    restoring: int
    tolerance: float
    prove: bool


BRIEF = Care(3, 6, 8, 1e-3, prove=False)  # in a search
SCOUTING = Care(4, 15, 10, 1e-4, prove=False)  # for other optima of a stated formula
FULL = Care(10, 60, 30, 1e-11, prove=True)  # for the fit that is printed


def mended(
    free: Fit,
    refitter: Refitter,
    shape: Shape,
    care: Care,
    fixed: Collection[str] = (),
    start: Formula | None = None,
    ceiling: float = math.inf,
    in_time: Callable[[], bool] = lambda: True,
) -> Fit | None:
    """The nearest optimum that has every property, from the `free` fit or another `start`.

    It is given up if its loss promises to be above the `ceiling`. Out of time, it settles for any such fit.
    """
    if not set(free.names) - set(fixed) or not np.isfinite(free.curvature).all():
        return None
    with np.errstate(all="ignore"):
        descent = _Descent(free, refitter, shape, care, fixed, in_time)
        broken = shape.broken(free.formula, care.prove)
        fit: Fit | None = refitter.refit(start, steps=0) if start else free
        for _ in range(care.rounds):
            if not (
                fit
                and fit.loss < math.inf
                and descent.heed(broken, fit.numbers)
                and (fit := descent.run(fit, ceiling))
            ):
                return None
            for formula in descent.tidied(fit):
                if not (broken := shape.broken(formula, care.prove)):
                    return refitter.refit(formula, steps=0)
    return None


def with_a_zero(
    free: Fit, refitter: Refitter, shape: Shape, fixed: Collection[str], in_time: Callable[[], bool]
) -> Fit | None:
    """The best fit with one number held at 0, for a term that no small change tames, as towards inf."""
    formula, fits = free.formula, []
    for name in [name for name in (*formula.values, *formula.groups) if name not in fixed][:_MOST_ZEROED]:
        known = refitter.unknown(formula, name)
        if known.lower <= 0 <= known.upper and in_time():
            start = free.with_numbers(np.where([other == name for other in free.names], 0, free.numbers))
            fit: Fit | None = refitter.refit(start, fixed=[*fixed, name])
            if fit and fit.loss < math.inf and not shape.holds(fit.formula):
                fit = mended(fit, refitter, shape, SCOUTING, [*fixed, name], in_time=in_time)
            fits += [fit] if fit and fit.loss < math.inf else []
    return min(fits, key=lambda fit: fit.loss, default=None)


class _Descent:
    """An inequality counts only at the points where it has been seen broken, each with its group."""

    def __init__(
        self,
        free: Fit,
        refitter: Refitter,
        shape: Shape,
        care: Care,
        fixed: Collection[str],
        in_time: Callable[[], bool],
    ) -> None:
        self._free, self._refitter, self._shape, self._care = free, refitter, shape, care
        self._in_time, formula, names = in_time, free.formula, np.array(free.names)
        self._names = [*formula.groups, *formula.values]
        # Where each name's value is among the numbers, as `[group, name]`.
        self._slots = np.transpose(np.broadcast_arrays(*(np.flatnonzero(names == n) for n in self._names)))
        self._loose = np.array([name not in fixed for name in free.names])
        known = [refitter.unknown(formula, name) for name in free.names]
        self._lower, self._upper = np.array([(unknown.lower, unknown.upper) for unknown in known]).T
        unseen = np.nan_to_num(_UNSEEN / np.sqrt(np.diag(free.curvature)), posinf=0)
        self._least_sizes = np.maximum(abs(free.numbers), unseen)
        self._margin, self._heeded = _MARGIN, list[Verdict]()
        self._equalities: list[Equality] = []
        self._inequalities: list[tuple[Inequality, set[tuple[int, int]]]] = []

    def heed(self, broken: Sequence[Verdict], x: np.ndarray) -> bool:
        """Take on these properties' conditions and counterexamples. False if that cannot help."""
        again = [v for v in broken if any(v.property == old.property for old in self._heeded)]
        self._margin *= _MARGIN_GROWTH if again else 1
        for verdict in (verdict for verdict in broken if verdict not in again):
            self._heeded.append(verdict)
            if not (conditions := self._shape.conditions(self._free.formula, verdict.property)):
                return False
            self._equalities += [c for c in conditions if isinstance(c, Equality)]
            self._inequalities += [(c, set()) for c in conditions if isinstance(c, Inequality)]
        nears = [self._shape.region.around(verdict.where) for verdict in broken if verdict.where]
        counterexamples = []
        for near, i in itertools.product(nears, range(len(self._inequalities))):
            condition, watched = self._inequalities[i]
            if condition.points.keys() == near.keys():
                counterexamples += [(watched, len(next(iter(condition.points.values()))))] * condition.strict
                self._inequalities[i] = replace(condition, points=join([condition.points, near])), watched
        # A margin that only touches 0 is not seen to be negative.
        for watched, point in () if self._watch(x) else counterexamples:
            watched.update((group, point) for group in range(len(self._slots)))
        return True

    def run(self, start: Fit, ceiling: float) -> Fit | None:
        if ceiling < math.inf:
            step = self._step(start.numbers, start, _FIRST_DAMPING, descend=True)
            if step is None or start.loss - start.promise(step) > ceiling:
                return None
        # Along a direction that the data hardly see, an undamped step can go far beyond its linearisation.
        tries = (self._restored(start.numbers, start, damping) for damping in (_FIRST_DAMPING, 1.0))
        fit = min(filter(None, tries), key=lambda fit: fit.loss, default=None)
        damping = _FIRST_DAMPING
        for _ in range(self._care.steps):
            if not fit or damping > _MOST_DAMPING or not self._in_time():
                break
            step = self._step(fit.numbers, fit, damping, descend=True)
            if step is None or fit.promise(step) <= self._care.tolerance * fit.loss:
                break
            trial = self._restored(fit.numbers + step, fit, damping)
            if trial and trial.loss < fit.loss:
                fit, damping = trial, max(damping / _DAMPING_RATE, _LEAST_DAMPING)
            else:
                damping = max(damping * _DAMPING_RATE, math.sqrt(_FIRST_DAMPING))
        return fit

    def tidied(self, fit: Fit) -> list[Formula]:
        """With numbers that are all but short made so, which a margin may forbid, and then as they are."""
        x, sizes = fit.numbers, self._sizes(fit.numbers)
        short = np.array([float(f"{value:.{_SHORT_DIGITS}g}") for value in x])
        options: list[Formula] = []
        for within in (_NEARLY_SHORT, _SETTLED):
            numbers = x
            for nice in (short, 0 * abs(x), self._lower, self._upper):
                numbers = np.where(abs(nice - x) <= within * sizes, nice, numbers)
            formula = fit.with_numbers(np.clip(numbers, self._lower, self._upper))
            options += [formula] * (formula not in options and self._refitter.loss(formula) < math.inf)
        return options + [fit.formula] * (fit.formula not in options)

    def _sizes(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(abs(x), self._least_sizes)

    def _restored(self, x: np.ndarray, model: Fit, damping: float) -> Fit | None:
        """Numbers near these that meet the conditions. Distance is measured by the `model`'s curvature."""
        self._watch(x := np.clip(x, self._lower, self._upper))
        for _ in range(self._care.restoring):
            if (step := self._step(x, model, damping, descend=False)) is None:
                return None
            x = np.clip(x + step, self._lower, self._upper)
            if (abs(step) <= _SETTLED * self._sizes(x)).all() and not self._watch(x):
                fit = self._refitter.refit(model.with_numbers(x), steps=0)
                return fit if fit.loss < math.inf and np.isfinite(fit.curvature).all() else None
        return None

    def _at(self, x: np.ndarray, points: Points, groups: np.ndarray, which: np.ndarray) -> Points:
        numbers = {name: x[self._slots[groups, j]] for j, name in enumerate(self._names)}
        return {name: column[which] for name, column in points.items()} | numbers

    def _every(self, points: Points) -> np.ndarray:
        """Each pair of a group and a point, as two rows."""
        return np.indices((len(self._slots), len(next(iter(points.values()))))).reshape(2, -1)

    def _watch(self, x: np.ndarray) -> bool:
        """Whether there are new points at which an inequality is broken by more than rounding."""
        before = sum(len(watched) for _, watched in self._inequalities)
        for condition, watched in self._inequalities:
            pairs = self._every(condition.points)
            values = values_at(condition.expr, self._at(x, condition.points, *pairs))
            if not (pairs := pairs[:, values <= 0 if condition.strict else values < 0]).size:
                continue
            values, errors = values_and_errors(condition.expr, self._at(x, condition.points, *pairs))
            new = [pair not in watched for pair in zip(*pairs.tolist(), strict=True)]
            certain = np.flatnonzero(((values < -errors) | (values == 0)) & new)
            # Far out a condition is far from linear, and is usually met once it is met nearer by.
            if (near := self._shape.region.near_the_data(condition.points)[pairs[1, certain]]).any():
                certain = certain[near]
            pairs = pairs[:, certain[np.argsort(values[certain] / errors[certain])]]
            worst = np.unique(pairs[0], return_index=True)[1]
            taken = [*worst, *range(0, len(certain), 1 + len(certain) // _NEW_POINTS)]
            watched.update(zip(*pairs[:, taken].tolist(), strict=True))
            if condition.of_domain and taken:
                return True  # beyond a pole the other conditions point the wrong way
        return sum(len(watched) for _, watched in self._inequalities) > before

    def _rows(self, groups: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> Rows:
        """By all of the numbers, and for the points that give evidence."""
        rows = np.zeros((len(values), len(self._loose)))
        np.put_along_axis(rows, self._slots[groups], np.nan_to_num(slopes, posinf=0, neginf=0), axis=1)
        return rows[~np.isnan(values)][:, self._loose], values[~np.isnan(values)]

    def _step(self, x: np.ndarray, model: Fit, damping: float, descend: bool) -> np.ndarray | None:
        loose, sizes = self._loose, self._sizes(x)[self._loose]
        lengths = np.sqrt(np.diag(model.curvature))[loose]
        lengths = np.where(lengths > 0, lengths, 1 / np.where(sizes > 0, sizes, 1))
        equal, least = [(np.zeros((0, len(sizes))), np.zeros(0))], []
        for equality in self._equalities:
            pairs = self._every(equality.points)
            points = self._at(x, equality.points, *pairs)
            rows, values = self._rows(pairs[0], *equality.linearised(points, self._names))
            equal.append((rows / lengths / equality.size, -values / equality.size))
        for condition, watched in (pair for pair in self._inequalities if pair[1]):
            pairs = np.array(sorted(watched)).T
            points = self._at(x, condition.points, *pairs)
            rows, values = self._rows(pairs[0], *values_and_slopes(condition.expr, points, self._names))
            reach = abs(rows / lengths).max(axis=1)
            kept = np.isfinite(values / reach) & (reach < np.inf)
            rows, values = rows[kept] / reach[kept, None], values[kept] / reach[kept]
            least.append((rows / lengths, -values, abs(rows) @ sizes))
        for sign, bound in ((1, self._lower), (-1, self._upper)):
            demands = sign * (bound - x)[loose] * lengths
            kept = np.isfinite(demands)
            least.append((sign * np.eye(len(sizes))[kept], demands[kept], np.zeros(kept.sum())))
        matrix, targets = map(np.concatenate, zip(*equal, strict=True))
        rows, demands, weights = map(np.concatenate, zip(*least, strict=True))
        if not (np.isfinite(targets).all() and np.isfinite(matrix).all()):
            return None
        curvature = model.curvature[np.ix_(loose, loose)] / lengths / lengths[:, None]
        curvature += damping * np.eye(len(sizes))
        pull = descend * model.gradient[loose] / lengths
        for margin in (self._margin, -_SETTLED):  # two inequalities can leave no room between them
            step = constrained_step(curvature, pull, (matrix, targets), (rows, demands + margin * weights))
            if step is not None and np.isfinite(step).all():
                whole = np.zeros(len(x))
                whole[loose] = step / lengths
                return whole
        return None
