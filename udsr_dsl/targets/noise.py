"""Each target's own noise, as a joint formula shows it, and the weights that follow for the stacked rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas import weighing
from udsr_dsl.formulas.fitting.branches import models_in, selector
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.multistart import fit_from_many_starts
from udsr_dsl.formulas.fitting.orthogonal import unit_scaled
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.targets.stacking import Stack

_MOST_TURNS, _STEPS = 12, 30  # of weighting and refitting, and in each refit
_SETTLED = 1e-3  # the relative change of the weights that ends them
_WIDEST = 1e5  # ratio of two targets' precisions, beyond which the poorer one would drown in rounding
_FLAT = 1e-13  # curvature along a direction that the data do not determine
_STARTS = 24  # of a target's own fit without the rows that may be outliers
LEAST_FREEDOM = 1.5  # rows beyond those that the fit uses up, without which a target's noise is not known


@dataclass(frozen=True)
class Weighted:
    """The stacked `problem`, which has the rows of the problems `alone`, each at its level of noise.

    `freedom` counts, for each, the rows that the fit has left to tell of its noise.
    """

    problem: Problem
    alone: Sequence[Problem]
    freedom: Sequence[float]

    def own(self, k: int, formula: Formula) -> Formula:
        """A stacked formula as that of one target, with the numbers and groups that this one has."""
        labels, model = self.problem.data.labels, [*models_in(formula.skeleton, "").values()][k]
        places = [labels.index(label) for label in self.alone[k].data.labels]
        groups = {name: tuple(values[i] for i in places) for name, values in formula.groups.items()}
        own = replace(formula, skeleton=model, groups=groups).trimmed()
        return replace(own, values={name: x for name, x in formula.values.items() if name in own.values})


class Weigher:
    """`measured` are the targets' problems before any formula is known, and `whole` all the stacked rows."""

    def __init__(self, stack: Stack, measured: Sequence[Problem], whole: Dataset) -> None:
        self._stack, self._measured, self._whole = stack, measured, whole
        self._stated = [problem.likelihood.absolute for problem in measured]

    def first(self) -> Weighted:
        """Unless all errors are stated, each target counts by how much it varies."""
        levels = [1.0 if all(self._stated) else problem.likelihood.spread for problem in self._measured]
        rows = replace(self._stack.rows([one.data for one in self._measured], levels), input_errors={})
        freedom = [problem.data.rows for problem in self._measured]
        return Weighted(self._problem(rows, all(self._stated)), self._measured, freedom)

    def _problem(self, rows: Dataset, absolute: bool) -> Problem:
        return Problem(self._stack.spec(absolute), rows, np.random.default_rng(0), self._whole)

    def settled(self, formulas: Sequence[Formula], final: bool) -> tuple[Weighted, Formula]:
        """Weight and refit the first formula until the weights stay: restricted maximum likelihood.

        The others help to tell each target's outliers and kind of noise. Unless the weights are `final`,
        a search will go on under them.
        """
        now, formula = self.first(), formulas[0]
        alone = [
            _examined(problem, [now.own(k, one) for one in formulas], final)
            for k, problem in enumerate(self._measured)
        ]
        for turn in range(_MOST_TURNS):
            before, owns = now.problem, [now.own(k, formula) for k in range(len(alone))]
            alone = [_witnessed(one, own) if turn else one for one, own in zip(alone, owns, strict=True)]
            used = leverages(before, formula, self._stack.targets)
            freedom = [problem.data.rows - count for problem, count in zip(alone, used, strict=True)]
            shares = np.array([_noise_share(*one, final) for one in zip(alone, owns, freedom, strict=True)])
            least = np.where(np.array(self._stated) & final, 0, shares.max() / _WIDEST)
            levels = np.maximum(shares, least) * [problem.likelihood.spread for problem in alone]
            rows = self._stack.rows([problem.data for problem in alone], levels.tolist())
            # Then the joint residuals would understate the noise.
            is_set = any(self._stated) or any(shares < least) or min(freedom) < LEAST_FREEDOM
            rows = rows if final else replace(rows, input_errors={})
            now = Weighted(self._problem(rows, is_set if final else all(self._stated)), alone, freedom)
            formula = now.problem.trial.improve(formula, _STEPS).formula
            old, new = (one.likelihood.weights(one.data) for one in (before, now.problem))
            if turn and np.allclose(old, new, _SETTLED, 0):
                break
        return now, formula


def _examined(measured: Problem, formulas: Sequence[Formula], final: bool) -> Problem:
    """With the outliers and the kind of noise that a target shows by itself."""

    def fit_anew(rest: Problem) -> list[Formula]:
        fits, _ = fit_from_many_starts(formulas[0], rest, np.random.default_rng(0), _STARTS, math.inf)
        return [fit.formula for fit in fits]

    if not final:
        return weighing.reviewed(measured, formulas)
    if measured.spec.holes:
        return weighing.settled(measured, formulas)
    return weighing.settled_model(measured, formulas, fit_anew)[0]


def _witnessed(problem: Problem, formula: Formula) -> Problem:
    """Errors that depend on the law follow the joint fit."""
    weighting, kind = problem.equation.weighting, problem.spec.equation.noise
    return (
        weighing.weighted(problem, kind, replace(weighting, witness=formula))
        if weighting.witness
        else problem
    )


def _noise_share(problem: Problem, formula: Formula, freedom: float, final: bool) -> float:
    """A target's noise, over its spread. Stated errors are widened if they do not explain the residuals.

    During a search any misfit widens them, since the formula is not yet the law.
    """
    likelihood, loss = problem.likelihood, max(problem.final.loss(formula), problem.likelihood.floor)
    is_told = freedom >= LEAST_FREEDOM and loss < math.inf
    share = math.sqrt(loss * problem.data.rows / freedom) if is_told else 1.0
    if not likelihood.absolute:
        return share
    if not (final and is_told):
        return max(share * is_told, 1 / likelihood.spread)
    excess = likelihood.excess(problem.data, formula.predict(problem.data), round(freedom))
    return math.sqrt(excess) / likelihood.spread


def leverages(problem: Problem, formula: Formula, targets: Sequence[str]) -> list[float]:
    """How many of a stacked formula's numbers each target's rows determine. They add up to its rank."""
    data, shares = problem.trial.data, []
    for target in targets:
        rows = replace(data, weights=data.weights * (data.inputs[selector(target)] != 0))
        curvature = Refitter(rows, problem.likelihood, {}).refit(formula, 0, project=False).curvature
        shares.append(np.nan_to_num(curvature, posinf=0, neginf=0))
    lengths = unit_scaled(np.sum(shares, axis=0))[1]
    scaled = np.array(shares) / np.outer(lengths, lengths)
    inverse = np.linalg.pinv(scaled.sum(axis=0), _FLAT, hermitian=True)
    return [float(np.sum(inverse * share)) for share in scaled]
