"""A whole run, from a compiled space and its data to a result."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.data.holdout import split
from udsr_dsl.decomposition.tree import Decomposition
from udsr_dsl.errors import Diagnostic, SearchError
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Expr, Number
from udsr_dsl.fitting.formula import Formula
from udsr_dsl.fitting.problem import Problem
from udsr_dsl.fitting.stated import STARTS, fit_from_many_starts, stated_formula
from udsr_dsl.formulas.evidence import evidence_of
from udsr_dsl.formulas.judging import failure
from udsr_dsl.formulas.summary import r2_text
from udsr_dsl.language.bound import BoundSpec, Guess
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.results.conversion import as_declared, conversion_notes
from udsr_dsl.results.evidence import Step
from udsr_dsl.results.finishing import Finisher, Member
from udsr_dsl.results.front import choose, finish_all
from udsr_dsl.results.reporting import model_of, params_of, unit_notes
from udsr_dsl.results.result import Result
from udsr_dsl.runs.request import Progress, Request
from udsr_dsl.search.archive import Archive
from udsr_dsl.search.islands import Islands
from udsr_dsl.search.loop import Budget
from udsr_dsl.shape.requirements import Verdict
from udsr_dsl.space.space import Space

_TIDY_SHARE, _TIDY_SECONDS = 0.2, 1.0  # the end of a time limit that is kept for tidying: the lesser of these
_LAWLESS = "The residuals show structure that no formula explained, so size counted for less in the choice."
_GUESS_SHARE = 0.2  # of a time limit, for all guesses together


@dataclass(frozen=True)
class _Outcome:
    members: Sequence[Member]
    guesses: Sequence[tuple[Guess, Member]]
    evaluations: int
    stopped: str
    start: float
    decomposition: Decomposition | None = None
    notes: Sequence[str] = ()


def run(checked: CheckedSpec, space: Space, whole: Dataset, request: Request) -> Result:
    rng, spec, stop = np.random.default_rng(request.seed), space.spec, request.stop
    data, held, is_held = split(whole, spec.holdout, request.seed)
    request.journal.begin(*whole.inputs.values(), whole.target, whole.weights, whole.groups, whole.labels)
    for note in whole.notes:
        request.say(note)
    problem = Problem(spec, data, rng, whole)
    problem.trial.refit(Formula(Number(1), {}))  # compiling this kernel is not search time
    outcome = (
        _search(space, problem, stop, rng, request.jobs, request.watch)
        if spec.holes
        else _fit(space, problem, stop, rng)
    )
    course: list[Step] = []
    shapely = [member for member in outcome.members if member.has_shape]
    if not shapely:
        raise SearchError(*_failure(spec, outcome))
    choice = choose(shapely, problem.yardstick.floor)
    front = tuple(model_of(member, problem, space.names, held) for member in choice.front)
    best = next(model for model, member in zip(front, choice.front, strict=True) if member is choice.best)
    assert spec.target is not None
    return Result(
        best=best,
        front=front,
        near_ties=tuple(model_of(member, problem, space.names, held) for member in choice.near_ties),
        guesses=tuple(model_of(member, problem, space.names, held) for _, member in outcome.guesses),
        params=params_of(best, spec),
        notes=(
            *whole.notes,
            *spec.notes,
            *unit_notes(best, spec),
            *conversion_notes(choice.best.fit.formula.expr, spec),
            *_guess_notes(spec, outcome),
            *outcome.notes,
        ),
        target=spec.target.symbol,
        variables={column.symbol: column.header for column in spec.inputs},
        evaluations=outcome.evaluations,
        seconds=time.perf_counter() - outcome.start,
        seed=request.seed,
        stopped=outcome.stopped,
        decomposition=outcome.decomposition,
        _evidence=evidence_of(spec, whole, is_held, best, course),
    )


def _fit_stated(
    expr: Expr, space: Space, problem: Problem, rng: np.random.Generator, starts: int, deadline: float
) -> tuple[list[Member], int]:
    formula = stated_formula(Formula(expr, {}), space.spec, problem.trial)
    optima, tried = fit_from_many_starts(formula, problem, rng, starts, deadline)
    finisher = Finisher(space, problem, deadline)
    members = (finisher.measure((), fit.formula) for fit in optima if fit is optima[0] or finisher.in_time())
    return [member for member in members if member], tried


def _fit_guesses(
    space: Space, problem: Problem, rng: np.random.Generator, seconds: float
) -> list[tuple[Guess, Member]]:
    guesses, found = space.spec.guesses, []
    for guess in guesses:
        deadline = time.perf_counter() + _GUESS_SHARE * seconds / len(guesses)
        members = _fit_stated(guess.expr, space, problem, rng, STARTS // 4, deadline)[0]
        found += [(guess, member) for member in members[:1]]
    return found


def _fit(space: Space, problem: Problem, stop: Stop, rng: np.random.Generator) -> _Outcome:
    start, seconds = time.perf_counter(), stop.seconds or math.inf
    guesses = _fit_guesses(space, problem, rng, seconds)
    starts = min(STARTS, stop.evaluations or STARTS)
    members, tried = _fit_stated(
        space.spec.model, space, problem, rng, starts, start + seconds * (1 - _TIDY_SHARE)
    )
    return _Outcome(members, guesses, tried, "fitted", start)


def _search(
    space: Space,
    problem: Problem,
    stop: Stop,
    rng: np.random.Generator,
    jobs: int,
    watch: Callable[[Progress], None],
) -> _Outcome:
    with closing(Islands(space, problem, rng, jobs)) as search:
        scorer, archive = search.scorer, search.home.whole.archive
        start, seconds = time.perf_counter(), stop.seconds or math.inf
        guesses = _fit_guesses(space, problem, rng, seconds)
        for guess, member in guesses:
            search.start_from(guess.written, member.fit.formula)
        tidying = min(_TIDY_SHARE * seconds, _TIDY_SECONDS)

        def budget() -> Budget:
            return Budget(start + seconds - tidying, stop.evaluations or math.inf)

        def report() -> None:
            watch(_progress(archive, space.spec, time.perf_counter() - start, search.evaluations))

        if not (stopped := search.open(budget(), report)):
            paused = time.perf_counter()
            search.load_controller()
            start += time.perf_counter() - paused  # importing torch is start-up
            stopped = search.run(budget(), report)
        lawless = search.home.whole.lawless
        finisher = Finisher(space, problem, start + seconds - 0.25 * tidying, lawless)
        members = finish_all(archive, finisher)
        closest = archive.misshapen[1]
        if not members and closest and (candidate := scorer.fit(closest)):
            members = [member for member in [finisher.measure(closest, candidate.formula)] if member]
    notes = [*search.home.notes, *[_LAWLESS] * lawless]
    return _Outcome(members, guesses, search.evaluations, stopped, start, search.home.decomposition, notes)


def _progress(archive: Archive, spec: BoundSpec, seconds: float, evaluations: int) -> Progress:
    if not archive.front:
        return Progress(seconds, evaluations, "")
    best = archive.front[-1]
    return Progress(
        seconds,
        evaluations,
        f"R² {r2_text(1 - best.loss)}  {to_text(as_declared(best.formula.filled(), spec), 4)}",
    )


def _guess_notes(spec: BoundSpec, outcome: _Outcome) -> list[str]:
    missing = len(spec.guesses) - len(outcome.guesses)
    subject = "A guess is" if missing == 1 else f"{missing} guesses are"
    return [f"{subject} undefined on some rows from every start, and not listed."] * bool(missing)


def _failure(spec: BoundSpec, outcome: _Outcome) -> list[Diagnostic]:
    if outcome.members:
        closest = min(outcome.members, key=lambda member: member.loss)
        return [_broken(spec, verdict, closest) for verdict in closest.verdicts if not verdict.holds]
    if spec.holes:
        message = f"none of the {outcome.evaluations:,} formulas tried is defined on every row"
        hint = (
            "operators are not protected: allow a longer search, or check the rules against the data's range"
        )
    else:
        message = f"the model is undefined on some row from each of {outcome.evaluations:,} starts"
        hint = "operators are not protected: give each param a start or a range inside the model's domain"
    return [Diagnostic("no-formula", message, spec.model_span, hint)]


def _broken(spec: BoundSpec, verdict: Verdict, closest: Member) -> Diagnostic:
    message = f"no formula has every required property: {failure(spec, verdict)} for the best fit, "
    hint = "check the property and the ranges against the data" + ", or allow a longer search" * bool(
        spec.holes
    )
    return Diagnostic("no-formula", message + to_text(closest.expr, 4), verdict.property.span, hint)
