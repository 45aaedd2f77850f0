"""Whether a fit leaves more than noise, and whether another beats it by more than luck or a wrong `noise`."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.components.budget import check_clock
from udsr_dsl.formulas.components.residuals import Residuals
from udsr_dsl.formulas.fitting.description_length import description_length, residual_bits
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Refitter, integer_exponents
from udsr_dsl.formulas.results.finishing import Finisher
from udsr_dsl.formulas.space.space import Space

_EXACT = 1e-9  # a smaller loss tells of the fit's tolerances, and not of the data
_FALSE_ALARMS = 0.04  # the share of fits to pure noise that are taken to leave a pattern
_DEGREE, _MOST_PAIRED, _CLIP = 4, 8, 2.5  # of a trend; inputs whose products are tried; standard deviations
_EXCESS = 3.0  # standard deviations of chi-square, beyond which stated errors do not explain a misfit
# Bits of fit. Luck gives the first to one freed number once in 1,000 runs. A search has more tries.
LIFTED_BITS, _SEARCHED_BITS = 8.0, 12.0
_BITS_PER_NUMBER = 1.0  # a little more than each further freed number gains by luck
_TAILS = 4  # degrees of freedom of Student's t, for which an outlier is no great surprise
_NOISE_POWERS = (0.0, 0.5, 1.0, -1.0)  # of the prediction, to which the noise may really be in proportion
_LEAST_SIZE = 0.03  # of the usual prediction; the noise does not vanish where the prediction does
_ROWS_PER_OUTLIER = 100  # one row in so many may be wrong without having been named
_REWEIGHTINGS, _SCALE_STEPS, _STEPS = 3, 20, 15  # few of each, since a robust fit starts from the plain one
_NORMAL_SCALE = 1.5  # the standard deviation of normal noise over its median size


@dataclass(frozen=True)
class Attempt:
    """A fitted formula, judged on the trial rows. It keeps the statements of its space and problem."""

    formula: Formula
    space: Space
    problem: Problem

    @cached_property
    def loss(self) -> float:
        return max(_EXACT, self.problem.trial.loss(self.formula))

    @cached_property
    def misfit(self) -> float:
        """Bits for the residuals, and for the distance from any soft prior."""
        return residual_bits(self.loss, self.problem.trial) + self._prior_bits(self.formula)

    @cached_property
    def price(self) -> float:
        """Bits for the formula and its numbers."""
        fit = self.problem.trial.refit(self.formula, steps=0)
        return description_length(fit, self.problem.trial) - residual_bits(fit.loss, self.problem.trial)

    def _prior_bits(self, formula: Formula) -> float:
        values = {**{name: (x,) for name, x in formula.values.items()}, **formula.groups}
        known = self.problem.params
        pulls = ((x - known[name].start) * known[name].pull for name in known for x in values.get(name, ()))
        return sum(pull * pull for pull in pulls) / 2 / math.log(2)

    def _misfits(self, formula: Formula) -> np.ndarray:
        data, likelihood = self.problem.trial.data, self.problem.likelihood
        weights = (1.0 if data.weights is None else data.weights) / likelihood.spread
        with np.errstate(all="ignore"):
            return likelihood.misfits(data.target, formula.predict(data), weights)

    @cached_property
    def leaves_noise(self) -> bool:
        """Whether the residuals are independent of their neighbours', the inputs and the prediction."""
        if self.loss <= _EXACT:
            return True
        data, sizes = self.problem.trial.data, np.sqrt(self._misfits(self.formula))
        prediction = np.broadcast_to(self.formula.predict(data), data.rows)
        usual = _NORMAL_SCALE * _usual(sizes)
        scores = np.sign(data.target - prediction) * np.minimum(sizes / usual, _CLIP)
        surprises = _trends(scores / np.sqrt(np.mean(scores**2)), data, prediction)
        agreement, error = Residuals(self.problem).agreement(self.formula) if data.inputs else (0.0, 1.0)
        limit = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (len(surprises) + 1))
        return max(surprises) < limit and agreement < limit * error

    @property
    def is_fine(self) -> bool:
        """Whether it leaves noise, and no more than any stated errors allow."""
        likelihood, rows = self.problem.likelihood, self.problem.trial.data.rows
        allowed = likelihood.loss_per_chi2 * likelihood.rows * (1 + _EXCESS * math.sqrt(2 / rows))
        return self.leaves_noise and not (likelihood.absolute and self.loss > max(_EXACT, allowed))

    def beats(self, other: Attempt, freed: int | None = None, deadline: float = math.inf) -> bool:
        """Whether it fits decisively better, also under the noise that suits each of the two best.

        Either it is the other with so many numbers `freed`, or it was searched for and pays for its size.
        The rows on which it gains most do not count the second time, since it may have bent to an outlier.
        Past the `deadline` it raises `OutOfTime`, since a hurried refit would tip the balance.
        """
        gain, rows = other.misfit - self.misfit, self.problem.trial.data.rows
        needed = _SEARCHED_BITS if freed is None else LIFTED_BITS + _BITS_PER_NUMBER * max(0, freed - 1)
        if not gain > needed:
            return False
        extra = max(0.0, self.price - other.price) if freed is None else 0.0
        if not gain > needed + extra:
            return False
        gains, counted = other._misfits(other.formula) - self._misfits(self.formula), np.ones(rows, bool)
        counted[np.argsort(gains)[-(1 + rows // _ROWS_PER_OUTLIER) :]] = False
        size = np.abs(np.broadcast_to(self.formula.predict(self.problem.trial.data), rows))
        size = np.hypot(size / _usual(size), _LEAST_SIZE)
        theirs = min(other._robust_bits(size**power, counted, deadline) for power in _NOISE_POWERS)
        # With few rows to a number, the residuals understate the noise. Half the price is for luck.
        margins = (theirs - self._robust_bits(size**power, counted, deadline) for power in _NOISE_POWERS)
        return any(margin * (1 - self.formula.count / rows) > needed + extra / 2 for margin in margins)

    def _robust_bits(self, noise: np.ndarray, counted: np.ndarray, deadline: float) -> float:
        """The misfit after a refit under Student's t, with a width in proportion to `noise`."""
        problem, formula, data = self.problem, self.formula, self.problem.trial.data
        stated = 1.0 if data.weights is None else data.weights
        whole = integer_exponents(formula, problem.trial)

        def judged(formula: Formula) -> tuple[float, np.ndarray]:
            squares = self._misfits(formula) / noise**2
            if not np.isfinite(squares).all():
                return math.inf, squares
            variance = max(float(np.median(squares[counted])), _EXACT)
            for _ in range(_SCALE_STEPS):
                shares = (_TAILS + 1) / (_TAILS + squares / variance)
                variance = max(float(np.mean((shares * squares)[counted])), _EXACT)
            costs = (_TAILS + 1) * np.log2(1 + squares / variance / _TAILS) + np.log2(variance * noise**2)
            return float(costs[counted].sum()) / 2 + self._prior_bits(formula), shares / variance

        least, shares = judged(formula)
        bits = least
        for _ in range(_REWEIGHTINGS):
            if bits == math.inf:
                break
            factors = np.sqrt(shares * np.where(counted, 1.0, 1e-12)) / noise / problem.likelihood.spread
            rows = replace(data, weights=stated * factors)
            likelihood = type(problem.likelihood)(rows, has_sigma=True)
            formula = Refitter(rows, likelihood, problem.params).refit(formula, _STEPS, whole).formula
            bits, shares = judged(formula)
        if bits < least and not problem.shape.holds(formula):
            weighted = Problem(problem.spec, rows, np.random.default_rng(0), problem.whole, likelihood)
            kept = Finisher(self.space, weighted, deadline).measure((), self.formula)
            bits = judged(kept.fit.formula)[0] if kept and kept.has_shape else least
        check_clock(deadline)
        return min(least, bits)


def _usual(sizes: np.ndarray) -> float:
    """The median, unless most are as good as 0, as beside a narrow peak or below a threshold."""
    median, mean = float(np.median(sizes)), float(np.mean(sizes))
    return median if median > _EXACT * mean else mean or 1.0


def _trends(scores: np.ndarray, data: Dataset, prediction: np.ndarray) -> list[float]:
    """How far residuals of unit size follow each column, and each product of two, in standard errors."""
    columns = [np.unique(x, return_inverse=True)[1] for x in (prediction, *data.inputs.values())]
    ranks = [2 * x / max(1, x.max()) - 1 for x in columns]
    designs = [np.vander(x, _DEGREE + 1) for x in ranks]
    designs += [(a * b)[:, None] for a, b in itertools.combinations(ranks[1 : 1 + _MOST_PAIRED], 2)]
    surprises = []
    for design in designs:
        coefficients, _, freedom, _ = np.linalg.lstsq(design, scores)
        explained, width = float(np.sum((design @ coefficients) ** 2)), 2 / 9 / max(1, freedom)
        # Wilson and Hilferty's cube root makes chi-square nearly normal.
        surprises.append(((explained / max(1, freedom)) ** (1 / 3) - 1 + width) / math.sqrt(width))
    return surprises
