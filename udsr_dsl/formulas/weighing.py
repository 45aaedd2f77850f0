"""What a run makes of the noise, from the formulas that it has so far: outliers, kind, and errors.

Each function gives the problem with the rows and weights that follow, or the same one if nothing changes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Number
from udsr_dsl.formulas.components.residuals import Residuals
from udsr_dsl.formulas.fitting.description_length import description_length, residual_bits
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.noise_choice import lead_of_relative, rows_under, spans_decades
from udsr_dsl.formulas.fitting.outliers import find_outliers
from udsr_dsl.formulas.fitting.problem import TRIAL_ROWS, Problem
from udsr_dsl.formulas.fitting.refitter import Refitter, integer_exponents
from udsr_dsl.formulas.fitting.row_errors import follow_the_law, row_errors
from udsr_dsl.formulas.fitting.weighting import Weighting
from udsr_dsl.numerics.likelihoods import Gaussian, Relative

# Bits by which relative noise must lead. Early on the misfit is not yet all noise, and a mistake costs more.
_EARLY_LEAD, _FINAL_LEAD, _GREAT_LEAD = 6.0, 2.0, 25.0
_MANY_ROWS, _CLOSE, _FEW_NUMBERS = 1_000, 1e-5, 3  # rows, a loss, and fitted numbers
_HIDDEN = 1e-15  # a loss under even weights, below which the small rows of an exact table go unseen
# A search starts afresh for rows that hold so much of its misfit, for so large a share of the outliers that
# turn out to be none, or for errors that are off by such a factor, as a logarithm.
_WORTH_MISFIT, _WORTH_RETURN, _WORTH_FACTOR = 0.15, 0.3, 0.15
_REWEIGHTINGS, _STEPS = 25, 20  # at most, and steps of the fit in each
_SETTLED = 1e-3  # errors by which the last moved the fit
_RESTARTS = 2  # of a stated model's fit, without the outliers that the one before showed


def weighted(problem: Problem, kind: str, weighting: Weighting) -> Problem:
    spec, rows = problem.spec.with_equation(noise=kind), weighting.kept
    if weighting.witness:
        rows = row_errors(spec.equation, rows, weighting.witness).rows
    else:
        rows = rows_under(kind, rows)
    other = Problem(spec, rows, np.random.default_rng(0), problem.whole, weighting=weighting)
    other.shape = problem.shape
    return other


def reviewed(problem: Problem, formulas: Sequence[Formula]) -> Problem:
    """For a search that goes on, and so only if the change is worth a new start. The favourite is first.

    A row is set aside on less evidence than will name it, since the search may need that to find the law.
    """
    old = problem.equation.weighting
    new, formulas = _screened(problem, formulas, expected=True)
    kind = problem.spec.equation.noise
    if follow_the_law(problem.spec.equation, old.measured):
        new = replace(new, witness=formulas[0])
    if not _is_worth_it(problem, new, formulas[0]):
        new = old
    other = problem if new is old else weighted(problem, kind, new)
    may_return = kind == Relative.name and _may_be_relative(other) and not spans_decades(problem.whole.target)
    lead = _lead_of_relative(other, formulas, wary=True) if kind == Gaussian.name or may_return else 0.0
    if kind == Gaussian.name and lead > _EARLY_LEAD:
        return weighted(problem, Relative.name, new)
    return weighted(problem, Gaussian.name, new) if may_return and -math.inf < lead < -_EARLY_LEAD else other


def settled(problem: Problem, formulas: Sequence[Formula]) -> Problem:
    """For good."""
    weighting, formulas = _screened(problem, formulas, problem.spec.equation.with_outliers)
    kind = problem.spec.equation.noise
    if weighting.outliers != problem.equation.weighting.outliers:
        problem = weighted(problem, kind, weighting)
    if _may_be_relative(problem):
        is_relative = _lead_of_relative(problem, formulas) > _FINAL_LEAD and not _is_misfit(problem, formulas)
        kind = Relative.name if is_relative else Gaussian.name
    if kind != problem.spec.equation.noise:
        problem = weighted(problem, kind, weighting)
    if weighting.measured.input_errors:  # a formula that follows the diluted rows may lead for now
        return min((_consistent(problem, one) for one in formulas), key=lambda pair: pair[1])[0]
    if follow_the_law(problem.spec.equation, weighting.measured) or (
        kind == Relative.name and problem.trial.loss(formulas[0]) > problem.likelihood.floor
    ):
        return _consistent(problem, formulas[0])[0]
    return problem


def settled_model(
    problem: Problem, optima: Sequence[Formula], fit_anew: Callable[[Problem], Sequence[Formula]]
) -> tuple[Problem, Sequence[Formula]]:
    """For a model without holes, with its optima. An outlier can draw every start to a wrong one."""
    equation, weighting = problem.spec.equation, problem.equation.weighting
    is_relative = equation.noise == Relative.name  # then a low outlier has had an overwhelming weight
    tried = set() if is_relative else {weighting.outliers}
    for turn in range(1 + _RESTARTS if equation.with_outliers or equation.chooses_noise else 0):
        asked = optima if turn else [Formula(Number(float(np.median(problem.data.target))), {})]
        found = find_outliers(problem, asked, stated=False, expected=True)
        if (outliers := tuple(np.flatnonzero(found.wrong).tolist())) not in tried:
            tried.add(outliers)
            witness = found.formula if is_relative else None
            rest = weighted(problem, equation.noise, Weighting(weighting.measured, outliers, witness))
            optima = _distinct([*fit_anew(rest), *optima], rest)
        elif turn:
            break
    final = settled(problem, optima)
    witness = final.equation.weighting.witness
    return final, _distinct([witness, *optima], final) if witness else optima


def _distinct(formulas: Sequence[Formula], problem: Problem) -> list[Formula]:
    """The first of those that descend to each optimum. They stay as they are, since one may be held there."""
    trial, optima = problem.trial, dict[str, Formula]()
    for formula in formulas:
        loss = trial.refit(formula, _STEPS, integer_exponents(formula, trial)).loss
        optima.setdefault(f"{loss:.4g} {problem.shape.holds(formula)}", formula)
    return list(optima.values())


def _screened(
    problem: Problem, formulas: Sequence[Formula], expected: bool
) -> tuple[Weighting, Sequence[Formula]]:
    """With the outliers that the formulas show. The one that showed them comes first."""
    equation, weighting = problem.spec.equation, problem.equation.weighting
    is_exact = problem.trial.loss(formulas[0]) <= problem.likelihood.floor and not weighting.outliers
    if is_exact or not (equation.with_outliers or equation.chooses_noise):
        return weighting, formulas
    if not weighting.outliers and _is_a_close_approximation(problem, formulas[0]):
        return weighting, formulas
    found = find_outliers(problem, formulas, equation.with_outliers and not problem.spec.holes, expected)
    outliers = tuple(np.flatnonzero(found.wrong).tolist())
    if not (outliers or weighting.outliers):
        return weighting, formulas
    return replace(weighting, outliers=outliers), [found.formula, *formulas]


def _is_a_close_approximation(problem: Problem, formula: Formula) -> bool:
    """Of a law that it is not. The rows that it misses most are then its own fault."""
    if problem.data.rows < _MANY_ROWS or problem.trial.loss(formula) > _CLOSE:
        return False
    return len(formula.values) > _FEW_NUMBERS and Residuals(problem).are_structured(formula)


def _is_worth_it(problem: Problem, new: Weighting, formula: Formula) -> bool:
    old, rows = problem.equation.weighting, problem.data
    if len(set(old.outliers) - set(new.outliers)) > _WORTH_RETURN * len(old.outliers):
        return True
    leaving = np.isin(np.setdiff1d(np.arange(old.measured.rows), old.outliers), new.outliers)
    if leaving.any():
        with np.errstate(all="ignore"):
            misfits = problem.likelihood.misfits(rows.target, formula.predict(rows), _weights(rows))
        if not misfits[leaving].sum() < _WORTH_MISFIT * misfits.sum():
            return True
    if new.witness is None:
        return False
    weights = _weights(row_errors(problem.spec.equation, old.kept, formula).rows)
    return not old.witness or bool(np.mean(np.abs(np.log(weights / _weights(rows)))) > _WORTH_FACTOR)


def _weights(rows: Dataset) -> np.ndarray:
    return np.ones(rows.rows) if rows.weights is None else rows.weights


def _may_be_relative(problem: Problem) -> bool:
    """Stated errors or weights settle the kind."""
    measured = problem.equation.weighting.measured
    return problem.spec.equation.chooses_noise and measured.weights is None and not measured.input_errors


def _is_misfit(problem: Problem, formulas: Sequence[Formula]) -> bool:
    """Whether what grows with the target is the fault of every formula, and no noise."""
    if spans_decades(problem.whole.target) or problem.trial.loss(formulas[0]) <= problem.likelihood.floor:
        return False
    return all(map(Residuals(problem).seem_structured, formulas))


def first_kind(problem: Problem) -> str:
    """For a search, before there is any formula."""
    is_wide = problem.spec.holes and _may_be_relative(problem) and spans_decades(problem.whole.target)
    return Relative.name if is_wide else problem.spec.equation.noise


def _lead_of_relative(problem: Problem, formulas: Sequence[Formula], wary: bool = False) -> float:
    """Residuals that are plainly no noise say nothing of the noise, and leave it as it is.

    If `wary`, so do those that may be none, unless the lead is great.
    An exact fit keeps relative weights only if even ones would let a lesser formula pass for exact.
    """
    if not _may_be_relative(problem):
        return -math.inf
    as_it_is = math.inf if problem.spec.equation.noise == Relative.name else -math.inf
    if problem.trial.loss(formulas[0]) <= problem.likelihood.floor:
        rows = replace(problem.trial.data, weights=None)
        even, lesser = Refitter(rows, Gaussian(rows), problem.params), formulas[1:] if as_it_is > 0 else ()
        inexact = (one for one in lesser if problem.trial.loss(one) > problem.likelihood.floor)
        return math.inf if any(even.refit(one, _STEPS).loss < _HIDDEN for one in inexact) else -math.inf
    lead, formula = lead_of_relative(problem, formulas)
    residuals = Residuals(problem)
    if not formula or residuals.are_structured(formula):
        return as_it_is
    return as_it_is if wary and 0 < lead < _GREAT_LEAD and not residuals.seem_noise(formula) else lead


def _consistent(problem: Problem, formula: Formula) -> tuple[Problem, float]:
    """With errors from a formula's fit under those same errors, and the bits of that description.

    Relative errors from the measured values would favour the rows that happen to be low, which pulls a fit
    down by twice the square of the relative error, however many rows there are.
    """
    equation, weighting = problem.spec.equation, problem.equation.weighting
    sample = weighting.kept.subset(TRIAL_ROWS, np.random.default_rng(0))
    for _ in range(_REWEIGHTINGS):
        errors = row_errors(equation, sample, formula)
        likelihood = type(problem.likelihood)(errors.rows, equation.sigma is not None)
        refitter = Refitter(errors.rows, likelihood, problem.params)
        before = refitter.refit(formula, steps=0)
        fit = refitter.refit(formula, _STEPS, integer_exponents(formula, refitter))
        if not fit.loss < math.inf:
            return problem, math.inf
        formula = fit.formula
        if (before.loss - fit.loss) * sample.rows <= _SETTLED**2 * likelihood.noise_level(fit.loss):
            break
    bits = errors.bits + description_length(fit, refitter) - residual_bits(fit.loss, refitter)
    return weighted(problem, equation.noise, replace(weighting, witness=formula)), bits
