"""Fit each guess of a spec on the same rows, under the same noise, and weigh the evidence for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from udsr_dsl.errors import Diagnostic, SearchError, fault
from udsr_dsl.family.request import Request
from udsr_dsl.formulas import engine
from udsr_dsl.formulas.comparison import Attempt
from udsr_dsl.formulas.fitting.description_length import NODE_BITS, number_bits, residual_bits
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.multistart import STARTS, fit_from_many_starts, stated_formula
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.structure import structure_bits
from udsr_dsl.formulas.judging import failure
from udsr_dsl.formulas.preparation import prepare
from udsr_dsl.formulas.results.finishing import Finisher, Member
from udsr_dsl.formulas.results.reporting import model_of, noise_of, notes_on_noise
from udsr_dsl.formulas.results.standings import Comparison, Rival
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.formulas.weighing import settled_model
from udsr_dsl.language.bound import BoundSpec, Guess
from udsr_dsl.language.spec import CheckedSpec

_MODEL = "The `model` is not ranked. A limit on time or evaluations puts its best fit beside the guesses."


def compare(checked: CheckedSpec, source: Any, request: Request, searches: bool) -> Comparison:
    """The user named the guesses, so none pays for its length, and each is as likely before the data."""
    space, whole = prepare(checked, source)
    assert whole is not None
    spec, rng, guesses = space.spec, np.random.default_rng(request.seed), _named(space.spec)
    data, held, _ = engine.rows_of(spec, whole, request.seed)
    if searches:
        outcome, choice = engine.explore(space, data, whole, request, checked.program)
        problem, found = outcome.problem, choice.best
    else:
        problem, found = _with_noise_settled(Problem(spec, data, rng, whole), rng), None
    fitted = {name: _best_fit(guess, space, problem, rng) for name, guess in guesses.items()}
    objections = {name: _objection(name, guesses[name], member, problem) for name, member in fitted.items()}
    members = {name: member for name, member in fitted.items() if member and not objections[name]}
    left_out = list(filter(None, objections.values()))
    if not members:
        raise SearchError(*left_out)
    bits = {name: _bits(member, problem) for name, member in members.items()}
    order = sorted(members, key=bits.__getitem__)
    best, least = members[order[0]], bits[order[0]]
    total, held = sum(2 ** (least - x) for x in bits.values()), engine.weighted_like(problem, held)

    def rival(name: str, member: Member, above: float, weight: float | None) -> Rival:
        own, theirs = (residual_bits(one.fit.loss, problem.final) for one in (member, best))
        return Rival(name, model_of(member, problem, space.names, held), above, own - theirs, weight)

    return Comparison(
        [rival(name, members[name], bits[name] - least, 2 ** (least - bits[name]) / total) for name in order],
        rival("search", found, _bits(found, problem) + _excess(found, best) - least, None) if found else None,
        notes=(
            *whole.notes,
            *spec.notes,
            *notes_on_noise(noise_of(best, problem), best, problem),
            *(f"Not ranked: {one.message}." for one in left_out),
            *[_MODEL] * bool(spec.equation.stated_model and not searches),
        ),
        _is_explained=Attempt(best.fit.formula, space, problem).is_fine,
    )


def _named(spec: BoundSpec) -> dict[str, Guess]:
    if not spec.guesses:
        hint = "give each rival a line such as `guess linear: y = CONST * x`"
        raise fault("no-guess", "the spec has no `guess` to compare", hint=hint)
    return {guess.name or f"guess {i}": guess for i, guess in enumerate(spec.guesses, 1)}


def _optima(guess: Guess, problem: Problem, rng: np.random.Generator) -> list[Formula]:
    formula = stated_formula(Formula(guess.expr, {}), problem.spec, problem.trial)
    return [fit.formula for fit in fit_from_many_starts(formula, problem, rng, STARTS, math.inf)[0]]


def _with_noise_settled(problem: Problem, rng: np.random.Generator) -> Problem:
    """Its kind, the outliers and the errors that follow the law come from the guess that fits best."""

    def fit_all(problem: Problem) -> Sequence[Formula]:
        formulas = (one for guess in problem.spec.guesses for one in _optima(guess, problem, rng)[:1])
        return sorted(formulas, key=problem.trial.loss)

    return settled_model(problem, formulas, fit_all)[0] if (formulas := fit_all(problem)) else problem


def _best_fit(guess: Guess, space: Space, problem: Problem, rng: np.random.Generator) -> Member | None:
    finisher = Finisher(space, problem, math.inf)
    members = filter(None, (finisher.measure((), formula) for formula in _optima(guess, problem, rng)))
    return min(members, key=lambda member: (not member.has_shape, member.fit.loss), default=None)


def _bits(member: Member, problem: Problem) -> float:
    """Of its length, a formula pays only for the place of each fitted number."""
    fit, places = member.fit, NODE_BITS * len(set(member.fit.names))
    return places + number_bits(fit, problem.final) + residual_bits(fit.loss, problem.final)


def _excess(found: Member, guess: Member) -> float:
    """A search has its pick of all longer formulas."""
    own, theirs = (structure_bits(one.fit.formula.expr, one.fit.names) for one in (found, guess))
    return max(0.0, own - theirs)


def _objection(name: str, guess: Guess, member: Member | None, problem: Problem) -> Diagnostic | None:
    if member is None:
        why = "is undefined on some row from every start"
        hint = "operators are not protected: give each param a start or a range inside the domain"
    elif broken := [verdict for verdict in member.verdicts if not verdict.holds]:
        why = f"cannot have every required property: {failure(problem.spec, broken[0])}"
        hint = "check the property and the ranges against the data"
    elif len(member.fit.numbers) >= problem.data.rows and not problem.likelihood.absolute:
        why, hint = "has a number to fit for every row, so it cannot fail", "measure more rows"
    else:
        return None
    return Diagnostic("no-formula", f"`{name}` {why}", guess.span, hint)
