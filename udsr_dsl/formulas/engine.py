"""A whole run, from a compiled space and its data to a result."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.data.holdout import split
from udsr_dsl.errors import Diagnostic, SearchError
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Expr, Number
from udsr_dsl.family.record import reading
from udsr_dsl.family.request import INTERRUPTED, Request
from udsr_dsl.formulas.checkpoint import Checkpoint, from_record
from udsr_dsl.formulas.components.archive import Finalist
from udsr_dsl.formulas.components.decomposition import Decomposition
from udsr_dsl.formulas.components.residuals import Residuals
from udsr_dsl.formulas.epochs import RELATIVE, Epochs
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.multistart import STARTS, fit_from_many_starts, stated_formula
from udsr_dsl.formulas.fitting.noise_choice import rows_under
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.required import Shape
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.fitting.weighting import Weighting
from udsr_dsl.formulas.judging import failure
from udsr_dsl.formulas.obstacles import turned_off
from udsr_dsl.formulas.properties.checker import Verdict
from udsr_dsl.formulas.rejection import Inquiry
from udsr_dsl.formulas.results.choice import Choice, choose
from udsr_dsl.formulas.results.conversion import conversion_notes
from udsr_dsl.formulas.results.evidence import Step
from udsr_dsl.formulas.results.finishing import Finisher, Member
from udsr_dsl.formulas.results.front import PlainTidier, finish_all
from udsr_dsl.formulas.results.gathering import evidence_of
from udsr_dsl.formulas.results.lawless import law_notes
from udsr_dsl.formulas.results.reporting import (
    model_of,
    noise_of,
    notes_on_noise,
    params_of,
    snapping_notes,
    unit_notes,
)
from udsr_dsl.formulas.results.result import Result
from udsr_dsl.formulas.search.remote import RemoteIslands
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.formulas.statements import Statements
from udsr_dsl.formulas.weighing import first_kind, settled_model, weighted
from udsr_dsl.formulas.workload import require_feasible, usable_seconds
from udsr_dsl.language.bound import BoundSpec, Guess
from udsr_dsl.language.syntax.nodes import Program
from udsr_dsl.numerics.likelihoods import Relative

_TIDY_SHARE, _TIDY_SECONDS = 0.2, 1.0  # the end of a time limit that is kept for tidying: the lesser of these
_UNEXPLAINED = (
    "The residuals show structure that no formula explained, so size counted for less in the choice."
)
_MISFIT = (
    "The residuals show a pattern, so the errors of the constants may be far too small. The model may lack "
    "something, or its fit may need better starts."
)
_SLIGHT = 1e-12  # a loss that rounding may leave, in any pattern
_NO_MODEL = (
    "A param's meaning is fixed only by a `model`. Without one it is a fitted number wherever the search "
    "put it, and need not be the quantity that its name suggests."
)
_INQUIRY_SHARE, _INQUIRY_SECONDS = (
    0.1,
    1.0,
)  # likewise, to see if the data reject a stated prior
_MARGIN = 0.25  # of the time for tidying, which is kept for the report
_GUESS_SHARE = 0.2  # of a time limit, for all guesses together


@dataclass(frozen=True)
class _Outcome:
    problem: Problem
    members: Sequence[Member]
    guesses: Sequence[tuple[Guess, Member]]
    evaluations: int
    stopped: str
    start: float
    decomposition: Decomposition | None = None
    notes: Sequence[str] = ()
    course: Sequence[Step] = ()
    inquiry: Inquiry | None = None


def rows_of(spec: BoundSpec, whole: Dataset, seed: int) -> tuple[Dataset, Dataset | None, np.ndarray]:
    """Those to fit, those held out, and a mask of the latter."""
    data, held, is_held = split(whole, spec.holdout, seed)
    if not any(param.per_group for param in spec.params):  # then groups only serve `holdout`
        data = replace(data, groups=None, labels=())
    return data, held, is_held


def weighted_like(problem: Problem, held: Dataset | None) -> Dataset | None:
    equation = problem.spec.equation
    return rows_under(equation.noise, held) if held and equation.chooses_noise else held


def explore(
    space: Space, data: Dataset, whole: Dataset, request: Request, program: Program
) -> tuple[_Outcome, Choice]:
    """Search, or fit a model without holes, and choose."""
    rng, spec = np.random.default_rng(request.seed), space.spec
    require_feasible(spec, request.stop.seconds)
    columns = *whole.inputs.values(), whole.target, whole.weights, whole.groups, *whole.input_errors.values()
    saved = request.journal.begin(list(whole.inputs), whole.labels, *columns)
    with reading("the checkpoint"):
        checkpoint = from_record(saved, space.names) if saved else Checkpoint()
    for note in whole.notes:
        request.say(note)
    problem = Problem(spec, data, rng, whole)
    if not saved and first_kind(problem) != spec.equation.noise:
        checkpoint = replace(checkpoint, state=checkpoint.state.with_counters(**{RELATIVE: True}))
    kind = Relative.name if checkpoint.state.counters.get(RELATIVE) else spec.equation.noise
    if kind != spec.equation.noise or checkpoint.outliers or checkpoint.witness:
        measured = problem.equation.weighting.measured
        problem = weighted(problem, kind, Weighting(measured, checkpoint.outliers, checkpoint.witness))
    problem.trial.refit(Formula(Number(1), {}))  # compiling this kernel is not search time
    stated = Statements(program, space)
    outcome = (
        _search(stated, problem, request, rng, checkpoint)
        if spec.holes
        else _fit(stated, problem, request, rng)
    )
    shapely = [member for member in outcome.members if member.has_shape]
    if not shapely:
        raise SearchError(*_failure(space, outcome))
    return outcome, choose(shapely, outcome.problem.likelihood.floor)


def run(space: Space, whole: Dataset, request: Request, program: Program) -> Result:
    data, held, is_held = rows_of(space.spec, whole, request.seed)
    outcome, choice = explore(space, data, whole, request, program)
    problem, spec, held = outcome.problem, outcome.problem.spec, weighted_like(outcome.problem, held)
    is_exact = choice.best.loss <= problem.likelihood.floor
    model = partial(model_of, problem=problem, names=space.names, held=held, noiseless=is_exact)
    front = tuple(map(model, choice.front))
    best = next(one for one, member in zip(front, choice.front, strict=True) if member is choice.best)
    params, noise = params_of(best, spec), noise_of(choice.best, problem)
    unused = tuple(param.name for param in spec.params if param.name not in params)
    skipped = [f"{what} was skipped: {why}." for what, why in turned_off(space, data.rows)]
    assert spec.equation.target is not None
    return Result(
        best=best,
        front=front,
        near_ties=tuple(map(model, choice.near_ties)),
        guesses=tuple(model(member) for _, member in outcome.guesses),
        params=params,
        unused_params=unused,
        notes=(
            *whole.notes,
            *spec.notes,
            *unit_notes(best, spec),
            *conversion_notes(choice.best.fit.formula.expr, spec),
            *notes_on_noise(noise, choice.best, problem),
            *(law_notes(choice.best, problem) if spec.holes else ()),
            *snapping_notes(best),
            *_guess_notes(spec, outcome),
            *_param_notes(spec, unused),
            *choice.best.notes,
            *skipped,
            *outcome.notes,
            *(outcome.inquiry.notes(choice.best) if outcome.inquiry else ()),
        ),
        target=spec.equation.target.symbol,
        variables={column.symbol: column.header for column in spec.inputs},
        evaluations=outcome.evaluations,
        seconds=time.perf_counter() - outcome.start,
        seed=request.seed,
        stopped=outcome.stopped,
        decomposition=outcome.decomposition,
        noise=noise,
        _evidence=evidence_of(spec, whole, is_held, best, outcome.course, noise),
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
    """A guess is fitted without regard to `require`, and is then listed with whatever it fails."""
    guesses, found, free = space.spec.guesses, [], _without_properties(problem)
    for guess in guesses:
        deadline = time.perf_counter() + _GUESS_SHARE * seconds / len(guesses)
        for member in _fit_stated(guess.expr, space, free, rng, STARTS // 4, deadline)[0][:1]:
            found.append((guess, _judged(member, problem)))
    return found


def _without_properties(problem: Problem) -> Problem:
    free = copy.copy(problem)
    free.shape = Shape(replace(problem.spec, properties=()), problem.whole, problem.starts)
    return free


def _judged(member: Member, problem: Problem) -> Member:
    return replace(member, verdicts=tuple(problem.shape.verdicts(member.fit.formula)))


def _refitted(
    guesses: Sequence[tuple[Guess, Member]], space: Space, problem: Problem
) -> list[tuple[Guess, Member]]:
    """Under other weights, so that their bits compare with those of the front."""
    finisher = Finisher(space, _without_properties(problem), math.inf)
    members = ((guess, finisher.measure((), member.fit.formula)) for guess, member in guesses)
    return [(guess, _judged(member, problem)) for guess, member in members if member]


def _fit(stated: Statements, problem: Problem, request: Request, rng: np.random.Generator) -> _Outcome:
    space, stop, measured = stated.space, request.stop, problem
    start, seconds = time.perf_counter(), stop.seconds or math.inf
    guesses = _fit_guesses(space, problem, rng, seconds)
    starts = min(STARTS, stop.evaluations or STARTS)
    members, tried = _fit_stated(
        space.spec.equation.model, space, problem, rng, starts, start + seconds * (1 - _TIDY_SHARE)
    )
    deadline = start + seconds - _MARGIN * min(_TIDY_SHARE * seconds, _TIDY_SECONDS)
    model = stated_formula(Formula(space.spec.equation.model, {}), space.spec, problem.trial)

    def fit_anew(rest: Problem) -> list[Formula]:
        fits, _ = fit_from_many_starts(model, rest, rng, starts, start + seconds * (1 - _TIDY_SHARE))
        return [fit.formula for fit in fits]

    if members:
        optima = [one.fit.formula for one in sorted(members, key=lambda one: (not one.has_shape, one.loss))]
        problem, found = settled_model(problem, optima, fit_anew)
        if problem is not measured or len(found) > len(optima):
            finisher = Finisher(space, problem, deadline)
            members = list(filter(None, (finisher.measure((), formula) for formula in found)))
    guesses = _refitted(guesses, space, problem) if problem is not measured else guesses
    best = min(members, key=lambda member: member.loss, default=None)
    misfits = best and best.loss > _SLIGHT and Residuals(problem).seem_structured(best.fit.formula)
    outcome = _Outcome(problem, members, guesses, tried, "fitted", start, notes=[_MISFIT] * bool(misfits))
    return _questioned(outcome, Inquiry(stated, problem, request, deadline, None), problem, None)


def _questioned(
    outcome: _Outcome, inquiry: Inquiry, problem: Problem, turned_away: Finalist | None
) -> _Outcome:
    if not (shapely := [member for member in outcome.members if member.has_shape]):
        return outcome
    inquiry.examine(
        choose(shapely, problem.likelihood.floor).best, turned_away.formula if turned_away else None
    )
    members, start = [*outcome.members, *inquiry.found], outcome.start + inquiry.paused
    notes = [note for note in outcome.notes if note != _UNEXPLAINED or not inquiry.explains]
    return replace(outcome, members=members, start=start, notes=notes, inquiry=inquiry)


def _search(
    stated: Statements, problem: Problem, request: Request, rng: np.random.Generator, checkpoint: Checkpoint
) -> _Outcome:
    space, limit = stated.space, usable_seconds(stated.space.spec, request.stop.seconds or math.inf)
    tidying = min(_TIDY_SHARE * limit, _TIDY_SECONDS)
    seconds = limit - min(_INQUIRY_SHARE * limit, _INQUIRY_SECONDS) * bool(stated)
    checkpoint = replace(checkpoint, seconds=min(checkpoint.seconds, seconds - tidying))
    with ExitStack() as stack:
        remote = remote_islands(space, problem, request, checkpoint, stack)
        epochs = Epochs(Scorer(space, problem, rng, request.jobs), rng, request, checkpoint, remote)
        stack.callback(epochs.close)
        # A resumed run has not drawn from `rng` what the first epoch did.
        guesses = _fit_guesses(space, problem, np.random.default_rng(request.seed), seconds)
        starts = [(guess.written, member.fit.formula) for guess, member in guesses]
        stopped, search = epochs.run(starts, seconds - tidying), epochs.islands.home
        if epochs.problem is not problem:
            problem, guesses = epochs.problem, _refitted(guesses, space, epochs.problem)
        deadline = epochs.start + seconds - _MARGIN * tidying
        if stopped == INTERRUPTED:
            deadline = min(deadline, time.perf_counter() + _TIDY_SECONDS)
        unexplained = search.unexplained
        finisher = PlainTidier(space, problem, deadline, unexplained)
        members, closest = finish_all(search.archive, finisher), search.archive.misshapen[1]
        if stopped == INTERRUPTED and not any(member.has_shape for member in members):
            raise KeyboardInterrupt
        if not members and closest and (candidate := search.scorer.fit(closest)):
            members = [member for member in [finisher.measure(closest, candidate.formula)] if member]
        end = epochs.islands.state()
        notes = [*end.notes, *[_UNEXPLAINED] * unexplained]
        outcome = _Outcome(
            problem,
            members,
            guesses,
            end.evaluations,
            stopped,
            epochs.start,
            end.decomposition,
            notes,
            epochs.course,
        )
        if not stated or stopped == INTERRUPTED:
            return outcome
        inquiry = Inquiry(stated, problem, request, epochs.start + limit - _MARGIN * tidying, search.scorer)
        return _questioned(outcome, inquiry, problem, search.archive.turned_away)


def remote_islands(
    space: Space, problem: Problem, request: Request, checkpoint: Checkpoint, stack: ExitStack
) -> RemoteIslands | None:
    """A space that is small enough to list is searched here, once."""
    if request.cluster is None:
        return None
    cluster = stack.enter_context(request.cluster())
    if space.census(thin=False).expressions:
        return None
    return RemoteIslands(cluster, problem, request.seed, request.stop.seconds is None, checkpoint.remote)


def _param_notes(spec: BoundSpec, unused: Sequence[str]) -> Iterator[str]:
    for name in unused:
        if not any(note.startswith(f"The param `{name}` ") for note in spec.notes):
            yield f"The param `{name}` is unused: the chosen formula does without it."
    if spec.params and spec.equation.stated_model is None:
        yield _NO_MODEL


def _guess_notes(spec: BoundSpec, outcome: _Outcome) -> list[str]:
    missing = len(spec.guesses) - len(outcome.guesses)
    subject = "A guess is" if missing == 1 else f"{missing} guesses are"
    return [f"{subject} undefined on some rows from every start, and not listed."] * bool(missing)


def _failure(space: Space, outcome: _Outcome) -> list[Diagnostic]:
    spec = space.spec
    if outcome.members:
        closest = min(outcome.members, key=lambda member: member.loss)
        return [_broken(spec, verdict, closest) for verdict in closest.verdicts if not verdict.holds]
    if spec.holes:
        message = f"none of the {outcome.evaluations:,} formulas tried is defined on every row"
        message += " and can be printed within the rules" * bool(space.printed)
        hint = (
            "operators are not protected: allow a longer search, or check the rules against the data's range"
        )
    else:
        message = f"the model is undefined on some row from each of {outcome.evaluations:,} starts"
        hint = "operators are not protected: give each param a start or a range inside the model's domain"
    return [Diagnostic("no-formula", message, spec.equation.model_span, hint)]


def _broken(spec: BoundSpec, verdict: Verdict, closest: Member) -> Diagnostic:
    message = f"no formula has every required property: {failure(spec, verdict)} for the best fit, "
    hint = "check the property and the ranges against the data" + ", or allow a longer search" * bool(
        spec.holes
    )
    return Diagnostic("no-formula", message + to_text(closest.expr, 4), verdict.property.span, hint)
