"""Each target's own noise, as a joint formula shows it, and the weights that follow for the stacked rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.branches import models_in, selector
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.multistart import integer_exponents
from udsr_dsl.formulas.fitting.noise_choice import lead_of_relative, under, weighted_by
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.numerics.likelihoods import Relative
from udsr_dsl.targets.stacking import Stack

_MOST_TURNS, _STEPS = 12, 30  # of weighting and refitting, and in each refit
_SETTLED = 1e-3  # the relative change of the levels that ends them
_WIDEST = 1e5  # ratio of two targets' precisions, beyond which the poorer one would drown in rounding
_FLAT = 1e-13  # curvature along a direction that the data do not determine
_RELATIVE_LEAD = 2.0  # bits
LEAST_FREEDOM = 1.5  # rows beyond those that the fit uses up, without which a target's noise is not known


@dataclass(frozen=True)
class Weighted:
    """The stacked `problem`, in which the errors of each of the problems `alone` are multiplied by its level.

    `freedom` counts, for each, the rows that the fit has left to tell of its noise.
    """

    problem: Problem
    alone: Sequence[Problem]
    levels: Sequence[float]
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
        return self._weighted(
            self._measured, levels, [one.data.rows for one in self._measured], all(self._stated)
        )

    def _weighted(
        self, alone: Sequence[Problem], levels: Sequence[float], freedom: Sequence[float], absolute: bool
    ) -> Weighted:
        rows = self._stack.rows([problem.data for problem in alone], levels)
        problem = Problem(self._stack.spec(absolute), rows, np.random.default_rng(0), self._whole)
        return Weighted(problem, alone, levels, freedom)

    def settled(self, formula: Formula, final: bool) -> tuple[Weighted, Formula]:
        """Weight and refit until the levels stay, which gives their restricted maximum likelihood.

        Until the formula is `final`, its misfit may be more than the stated errors, and counts as noise too.
        """
        now = self.first()
        for turn in range(_MOST_TURNS):
            before, owns = now, [now.own(k, formula) for k in range(len(now.alone))]
            alone = [_with_its_noise(problem, own) for problem, own in zip(self._measured, owns, strict=True)]
            used = leverages(now.problem, formula, self._stack.targets)
            freedom = [problem.data.rows - count for problem, count in zip(alone, used, strict=True)]
            levels, is_capped = self._levels(alone, owns, freedom, final)
            absolute = all(self._stated) or (final and (is_capped or any(self._stated)))
            now = self._weighted(alone, levels, freedom, absolute)
            refitter = now.problem.trial
            formula = refitter.refit(formula, _STEPS, integer_exponents(formula, refitter)).formula
            if turn and np.allclose(now.levels, before.levels, _SETTLED, 0):
                break
        return now, formula

    def _levels(
        self, alone: Sequence[Problem], owns: Sequence[Formula], freedom: Sequence[float], final: bool
    ) -> tuple[list[float], bool]:
        """Also whether one is set above what its residuals say."""
        if all(self._stated):
            return [1.0] * len(alone), False
        shares, spreads = [], np.array([problem.likelihood.spread for problem in alone])
        for problem, own, free, spread in zip(alone, owns, freedom, spreads, strict=True):
            loss = max(problem.final.loss(own), problem.likelihood.floor)
            share = (
                math.sqrt(loss * problem.data.rows / free)
                if free >= LEAST_FREEDOM and loss < math.inf
                else 1.0
            )
            shares.append(max(share * (not final), 1 / spread) if problem.likelihood.absolute else share)
        least = max(shares) / _WIDEST
        is_capped = min(shares) < least or min(freedom) < LEAST_FREEDOM
        stays = np.array(self._stated) & final
        return (np.where(stays, shares, np.maximum(shares, least)) * spreads).tolist(), is_capped


def _with_its_noise(measured: Problem, own: Formula) -> Problem:
    if measured.spec.equation.chooses_noise and lead_of_relative(measured, [own]) > _RELATIVE_LEAD:
        measured = under(Relative.name, measured)
    return weighted_by(own, measured) if measured.spec.equation.noise == Relative.name else measured


def leverages(problem: Problem, formula: Formula, targets: Sequence[str]) -> list[float]:
    """How many of a stacked formula's numbers each target's rows determine. They add up to its rank."""
    data, shares = problem.trial.data, []
    for target in targets:
        rows = replace(data, weights=data.weights * (data.inputs[selector(target)] != 0))
        curvature = Refitter(rows, problem.likelihood, {}).refit(formula, steps=0).curvature
        shares.append(np.nan_to_num(curvature, posinf=0, neginf=0))
    lengths = np.sqrt(np.diag(np.sum(shares, axis=0)))
    scaled = np.array(shares) / np.outer(*[np.where(lengths > 0, lengths, 1.0)] * 2)
    inverse = np.linalg.pinv(scaled.sum(axis=0), _FLAT, hermitian=True)
    return [float(np.sum(inverse * share)) for share in scaled]
