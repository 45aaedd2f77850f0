"""Which rows are wholly wrong, as told by the residuals of formulas that are refitted without them.

A formula that is not yet the law also misses some rows by far, and so does noise whose size varies. So the
errors may grow with the prediction, and a row does not count if those around it are missed as well.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import inputs_of
from udsr_dsl.formulas.fitting.description_length import description_length, residual_bits
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter
from udsr_dsl.formulas.fitting.row_errors import stated_errors

# The chance that a table of normal noise has a row taken for an outlier: if some are expected, and if not.
_FALSE_ALARMS, _UNASKED_ALARMS = 2e-3, 1e-4
_FEWEST_FREE, _FEWEST_UNASKED = 3, 10  # degrees of freedom that the other rows must have, likewise
_LARGEST_SHARE = 0.3  # of the rows; more are no exceptions
_SAMPLE, _ROWS_PER_NUMBER, _BLOCK = 800, 10, 10_000  # rows to refit on, and to look among for neighbours
_WORST = 3  # rows of each kind that join the sample
_SOFT_FITS, _HARD_FITS, _STEPS = 8, 5, 12  # with far rows weighted down, then without them; steps of each
_PROGRESS = 2.0  # nats, without which the first have settled
_DOUBTFUL = 3.0  # errors, at which a row has half its weight in the first, and is left out of the second
_OUTLIER_NATS = 5.0  # to name a row and the size of its error, beyond its digits
_SHAPE_NATS = 2.0  # to say that the errors are not as stated
_CROSSOVERS = 0.0, 0.1, 0.3, 0.55, 0.8, 0.95  # quantiles of the prediction, above which errors grow with it
_QUARTILE = NormalDist().inv_cdf(0.75)
_ROUNDING, _NEGLIGIBLE = 2e-4, 1e-9  # the least error: of a value, as from printing it; and of their spread
_MOST_NUMBERS, _RANK = 60, 1e-5  # for leverages: numbers, and the least singular value
_NEIGHBOURS, _NEAREST, _LOCAL_SLACK = 10, 3, 1.5  # the slack is for the luck in a median of so few
_LEANING = 1.5  # errors to a row's side, at which its nearest neighbours share its misfit
_SHARED_PART = 0.1  # of a large misfit, which they must reach, since luck alone can make them lean so far
_TAILS, _TAIL_NATS = (1, 2, 4), 3.0  # degrees of freedom of Student's t, and the lead needed over each
_BULK, _WIDE = (0.2, 0.8), 20.0  # quantiles of a target's size, and their ratio from which it spans decades
_UNBENDING_ROWS = 250  # on fewer, the favourite may have bent to every outlier, so others are always asked
_LONE_ERRORS = 30.0  # beyond the noise, from which on one gross outlier is evidence enough
_GROSS_ERRORS, _GROSS_PART, _GROSS_SHARE = 10.0, 0.4, 0.01  # beyond the noise; of the value; of the rows


@dataclass(frozen=True)
class Finding:
    """A `formula` that is fitted without the rows in the mask `wrong`.

    `bits` describe both, and the residuals. `scores` are those in units of their errors.
    """

    formula: Formula
    wrong: np.ndarray
    scores: np.ndarray
    bits: float


def find_outliers(problem: Problem, formulas: Sequence[Formula], stated: bool, expected: bool) -> Finding:
    """By the formula that describes the rows best. Unless they are `expected`, it takes more evidence.

    The form of a `stated` formula is trusted, so that a run of neighbouring rows can be wrong too.
    """
    measured = problem.equation.weighting.measured
    screen = _Screen(problem, _sample(measured, formulas[0]), stated)
    best = screen.examine(formulas[0])
    if best.wrong.any() or problem.data.rows < measured.rows or measured.rows < _UNBENDING_ROWS or stated:
        best = min([best, *map(screen.examine, formulas[1:])], key=lambda finding: finding.bits)
    if not screen.believes(best, expected):
        return replace(best, wrong=np.zeros(measured.rows, bool), scores=np.zeros(measured.rows))
    if len(best.wrong) < measured.rows:
        best = _Screen(problem, measured, stated).apply(best)
    if measured.groups is not None:  # a group's params need most of its rows
        lost = 2 * np.bincount(measured.groups, best.wrong) >= np.bincount(measured.groups)
        best = replace(best, wrong=best.wrong & ~lost[measured.groups])
    return best


def _sample(measured: Dataset, formula: Formula) -> Dataset:
    """With the rows that the formula misses most, in size and in proportion, since there may be only one."""
    if measured.rows <= (count := max(_SAMPLE, _ROWS_PER_NUMBER * formula.count)):
        return measured
    drawn = replace(measured, positions=np.arange(measured.rows)).subset(count, np.random.default_rng(0))
    with np.errstate(all="ignore"):
        prediction = formula.predict(measured)
        gaps = np.abs(measured.target - prediction) * (1 if measured.weights is None else measured.weights)
        worst = [np.argpartition(x, -_WORST)[-_WORST:] for x in (gaps, gaps / np.abs(prediction))]
    return measured.take(np.union1d(drawn.places, worst))


def outlier_limit(alarms: float, rows: int, freedom: int) -> float:
    """What the largest of so many values of Student's t exceeds that rarely, by Wallace's approximation."""
    normal, freedom = NormalDist().inv_cdf(alarms / 2 / rows), max(freedom, _FEWEST_FREE)
    return math.sqrt(freedom * math.expm1(normal**2 * (freedom - 1.5) / (freedom - 1) ** 2))


def _nats(residuals: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Of each row, as noise or as an outlier, whichever is shorter."""
    scores = np.minimum(np.abs(residuals) / errors, 1e150)
    return np.log(errors) + np.minimum(scores**2 / 2, np.log(np.maximum(scores, 1)) + _OUTLIER_NATS)


@dataclass(frozen=True)
class _Residuals:
    """No error is taken to be below `least`, and `stated` is the shape that errors should have."""

    values: np.ndarray
    prediction: np.ndarray
    stated: np.ndarray
    least: np.ndarray

    def errors(self) -> np.ndarray:
        """Of the shapes that they may have, the one that describes the residuals best, scaled to them."""
        stated, sizes = self.stated / np.median(self.stated), np.abs(self.prediction)
        shapes = [stated, *([np.hypot(stated, 1), np.ones(len(stated))] if np.ptp(stated) else [])]
        shapes += [stated * np.hypot(sizes, size) for size in np.quantile(sizes, _CROSSOVERS) if size]
        ratios = np.abs(self.values) / shapes
        usual = ratios <= _DOUBTFUL * np.median(ratios, axis=1, keepdims=True) / _QUARTILE
        scales = np.sqrt(np.mean(ratios**2, axis=1, where=usual, keepdims=True))
        errors = np.maximum(scales * shapes, self.least)
        costs = _nats(self.values, errors).sum(axis=1) + _SHAPE_NATS * (np.arange(len(shapes)) > 0)
        return errors[np.argmin(np.nan_to_num(costs, nan=math.inf))]

    def take(self, rows: np.ndarray) -> _Residuals:
        return _Residuals(self.values[rows], self.prediction[rows], self.stated[rows], self.least[rows])


class _Screen:
    def __init__(self, problem: Problem, rows: Dataset, stated: bool) -> None:
        self._problem, self._rows, self._stated = problem, rows, stated
        self._equation, self._tested = problem.equation.stated, problem.equation.weighting.measured.rows
        self._spread = float(np.mean(np.abs(rows.target - np.median(rows.target))))

    @np.errstate(all="ignore")
    def examine(self, formula: Formula) -> Finding:
        """Weight far rows down until the fit settles. Then leave them out, and take back those that fit."""
        residuals, cost = self._residuals(formula), math.inf
        count, errors = self._rows.rows, residuals.errors()
        limit = outlier_limit(_FALSE_ALARMS, self._tested, count - formula.count - 1)
        for _ in range(_SOFT_FITS):
            trust = 1 / (1 + (residuals.values / errors / _DOUBTFUL) ** 2)
            fit, refitter, residuals = self._refit(formula, errors, trust)
            formula, errors, before = fit.formula, residuals.errors(), cost
            scores, cost = residuals.values / errors, float(_nats(residuals.values, errors).sum())
            if not cost < before - _PROGRESS or np.abs(scores).max() < _DOUBTFUL:
                break
        wrong = (np.abs(scores) > _DOUBTFUL) & (np.abs(scores).max() > limit)
        wrong &= self._varies_without(wrong)
        for _ in range(_HARD_FITS if wrong.any() else 0):
            fit, refitter, residuals = self._refit(formula, errors, 1.0 - wrong)
            formula, left_out = fit.formula, wrong
            errors, scores = _rescaled(residuals, errors, left_out)
            freedom = int(count - left_out.sum()) - formula.count - 1
            wrong = self._beyond(scores, freedom, self._places(formula, residuals.prediction))
            wrong &= self._varies_without(wrong)
            if np.array_equal(wrong, left_out):
                break
        bits = description_length(fit, refitter) - residual_bits(fit.loss, refitter)
        bits += float(_nats(self._residuals(formula).values, errors).sum()) / math.log(2)
        return Finding(formula, wrong, scores, bits if math.isfinite(bits) else math.inf)

    @np.errstate(all="ignore")
    def apply(self, found: Finding) -> Finding:
        """What was found on a sample, on very many rows. Each has its neighbours within its block."""
        count, residuals = self._rows.rows, self._residuals(found.formula)
        wrong, scores = np.zeros(count, bool), np.zeros(count)
        places, blocks = self._places(found.formula, residuals.prediction), math.ceil(count / _BLOCK)
        for block in (np.arange(first, count, blocks) for first in range(blocks)):
            part = residuals.take(block)
            scores[block] = part.values / part.errors()
            wrong[block] = self._beyond(scores[block], len(block), places[block])
        return replace(found, wrong=wrong, scores=scores)

    def _varies_without(self, wrong: np.ndarray) -> bool:
        """Rows that alone keep the target from being constant are its signal, as above a threshold."""
        return len(np.unique(self._rows.target[~wrong])) > 1

    def believes(self, found: Finding, expected: bool) -> bool:
        """Unless `expected`, they must be gross, or stand apart from the tail of the other rows."""
        wrong, count = found.wrong, self._rows.rows
        freedom = int(count - wrong.sum()) - found.formula.count
        fewest = _FEWEST_FREE if self._equation.with_outliers else _FEWEST_UNASKED
        if not 0 < wrong.mean() <= _LARGEST_SHARE or freedom < fewest:
            return False
        if expected and not self._problem.spec.holes:
            return True
        target, prediction = self._rows.target, self._residuals(found.formula).prediction
        if _is_lost(target[~wrong], prediction[~wrong]):
            return False
        sizes, larger = np.abs(found.scores[wrong]), np.maximum(np.abs(target), np.abs(prediction))
        gross = sizes[(sizes > _GROSS_ERRORS) & (np.abs(target - prediction) > _GROSS_PART * larger)[wrong]]
        if expected or len(gross) > max(1, _GROSS_SHARE * count) or np.any(gross > _LONE_ERRORS):
            return True
        return (
            sizes.max() > outlier_limit(_UNASKED_ALARMS, self._tested, freedom)
            and _lead_over_tails(found) > _TAIL_NATS
        )

    def _residuals(self, formula: Formula) -> _Residuals:
        """A row on which the formula is undefined is as far from it as can be."""
        rows, likelihood = self._rows, self._problem.likelihood
        prediction = np.broadcast_to(formula.predict(rows), rows.rows)
        with np.errstate(all="ignore"):
            values = np.sign(rows.target - prediction) * np.sqrt(
                likelihood.misfits(rows.target, prediction, 1.0)
            )
        defined, stated = np.isfinite(values), stated_errors(self._equation, rows, formula)
        prediction = np.where(defined, prediction, rows.target)
        least = _ROUNDING * np.minimum(np.abs(prediction), self._spread) + _NEGLIGIBLE * self._spread
        values = np.where(defined, values, self._spread / _NEGLIGIBLE)
        return _Residuals(values, prediction, stated, stated if likelihood.absolute else least)

    def _refit(
        self, formula: Formula, errors: np.ndarray, trust: np.ndarray
    ) -> tuple[Fit, Refitter, _Residuals]:
        """With each row's residual as a fit without that row would leave it, scaled to the noise alone."""
        rows = replace(self._rows, weights=trust / errors)
        likelihood = type(self._problem.likelihood)(rows)
        refitter = Refitter(rows, likelihood, self._problem.params)
        fit = refitter.improve(formula, _STEPS)
        if not fit.loss < math.inf:
            return replace(fit, formula=formula), refitter, self._residuals(formula)
        residuals = self._residuals(fit.formula)
        reach = _reach(fit.formula, rows, likelihood.weights(replace(rows, weights=1 / errors)), trust)
        free = np.maximum(1 - trust**2 * reach, _NEGLIGIBLE)
        values = residuals.values / np.sqrt(free * (free + reach))
        return fit, refitter, replace(residuals, values=values)

    def _places(self, formula: Formula, prediction: np.ndarray) -> np.ndarray:
        """Each row's ranks: by the prediction, and by the inputs that it follows."""
        inputs, used = self._rows.inputs, set(inputs_of(formula.expr))
        columns = [prediction, *(inputs[name] for name in [x for x in inputs if x in used] or inputs)]
        return np.array([np.searchsorted(np.sort(x), x) / len(x) for x in columns]).T

    def _beyond(self, scores: np.ndarray, freedom: int, places: np.ndarray) -> np.ndarray:
        """The rows that noise does not explain, even if it is as large as that of their neighbours.

        If most share their misfit with the nearest, the formula is at fault, and only a lone one counts.
        """
        sizes, limit = np.abs(scores), outlier_limit(_FALSE_ALARMS, self._tested, freedom)
        suspects = np.flatnonzero(wrong := sizes > limit)
        if self._stated or not len(suspects):
            return wrong
        around = np.median(scores[_nearest(places, suspects, _NEAREST)], axis=1)
        leaning = np.clip(_SHARED_PART * sizes[suspects], _LEANING, _DOUBTFUL)
        if np.mean(alone := around * np.sign(scores[suspects]) < leaning) <= 0.5:
            wrong[suspects] = alone & (sizes[suspects] > _LONE_ERRORS)
        for among in places, places[:, :1]:
            local = np.median(sizes[_nearest(among, suspects, _NEIGHBOURS)], axis=1) / _QUARTILE
            wrong[suspects] &= sizes[suspects] > limit * local / _LOCAL_SLACK
        return wrong


def _is_lost(target: np.ndarray, prediction: np.ndarray) -> bool:
    """Whether a formula says little of a target that spans decades. Its large values then only seem wrong."""
    low, high = np.quantile(np.abs(target), _BULK)
    explained = 2 * np.median(np.abs(target - prediction)) < np.median(np.abs(target - np.median(target)))
    return bool(high > _WIDE * low and not explained)


def _rescaled(residuals: _Residuals, errors: np.ndarray, wrong: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The errors at the size of the other rows' residuals, and each row's score by those but itself."""
    squares = np.where(wrong, 0, residuals.values / errors) ** 2
    others = np.maximum(squares.sum() - squares, 0) / np.maximum((~wrong).sum() - ~wrong, 1)
    scores = residuals.values / np.maximum(errors * np.sqrt(others), residuals.least)
    return np.maximum(errors * math.sqrt(squares.sum() / max(1, (~wrong).sum())), residuals.least), scores


def _reach(formula: Formula, rows: Dataset, weights: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """The variance of the fitted value on each row, over that of the row's own noise."""
    if not 0 < (count := formula.count) <= _MOST_NUMBERS:
        return np.full(rows.rows, count / rows.rows)
    design = np.nan_to_num(formula.slopes(rows) * weights, posinf=0, neginf=0)
    design /= np.abs(design * trust).max(axis=1, keepdims=True).clip(1e-300)
    axes, strengths, _ = np.linalg.svd(design * trust, full_matrices=False)
    firm = strengths > _RANK * strengths[0]
    return np.nan_to_num(np.sum(((axes[:, firm] / strengths[firm]).T @ design) ** 2, axis=0))


def _nearest(places: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """For each of these rows, so many others."""
    distances = np.sum(places**2, axis=1) - 2 * places[rows] @ places.T
    distances[np.arange(len(rows)), rows] = math.inf
    count = min(count, len(places) - 1)
    return np.argpartition(distances, count - 1, axis=1)[:, :count]


def _lead_over_tails(found: Finding) -> float:
    """The nats by which normal noise with outliers describes the residuals better than heavy tails do."""
    scores, share = np.minimum(np.abs(found.scores), 1e150), float(found.wrong.mean())
    normal = scores**2 / 2 + math.log(2 * math.pi) / 2 - math.log1p(-share)
    decades = 2 * (1 + math.log(scores.max() / _DOUBTFUL))  # over which outliers spread, to both sides
    ours = np.where(found.wrong, np.log(np.maximum(scores, 1) * decades / share), normal).sum()

    def student(tails: int) -> float:
        variance = 1.0
        for _ in range(_STEPS):
            variance = max(
                float(np.mean((tails + 1) * scores**2 / (tails + scores**2 / variance))), _ROUNDING
            )
        peak = (
            math.lgamma(tails / 2) - math.lgamma((tails + 1) / 2) + math.log(math.pi * tails * variance) / 2
        )
        return float(np.sum(peak + (tails + 1) / 2 * np.log1p(scores**2 / variance / tails)))

    return min(map(student, _TAILS)) - float(ours)
