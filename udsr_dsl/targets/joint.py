"""Fitting or searching the targets that share something, as one stacked problem.

Their weights depend on their noise, which only a good formula shows. So a short first search finds the
weights for the rest, and the formula that it all ends with finds those of the last fit.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.errors import Diagnostic, SearchError
from udsr_dsl.family.journal import Journal
from udsr_dsl.family.record import Record, reading
from udsr_dsl.family.request import INTERRUPTED, Request
from udsr_dsl.formulas.checkpoint import Checkpoint, from_record, to_record
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.engine import remote_islands
from udsr_dsl.formulas.epochs import Epochs
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.multistart import STARTS, fit_from_many_starts, stated_formula
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.judging import failure
from udsr_dsl.formulas.results.choice import NEAR_TIE_BITS
from udsr_dsl.formulas.results.evidence import Step
from udsr_dsl.formulas.results.finishing import Finisher, Member
from udsr_dsl.formulas.results.front import PlainTidier, finish_all
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.settings import Stop
from udsr_dsl.targets.noise import Weigher, Weighted
from udsr_dsl.targets.stored import packed, unpacked

_FIRST_SHARE, _FIRST_SECONDS, _FIRST_EVALUATIONS = 0.3, 5.0, 50_000  # the first search, which is not saved
_LAST_SHARE, _LAST_SECONDS = 0.25, 1.2  # the end of a time limit that is kept for weighting and tidying
_WITNESSES = 3  # of each kind, that are asked about the noise
_MARGIN = 0.35  # of that, for the results of the targets


@dataclass(frozen=True)
class Found:
    """`members` have every required property, and were fitted as `weighted`."""

    weighted: Weighted
    members: Sequence[Member]
    evaluations: int
    stopped: str
    start: float
    course: Sequence[Step] = ()
    notes: Sequence[str] = ()


def find(space: Space, weigher: Weigher, request: Request) -> Found:
    first = weigher.first()
    found = (_search if space.spec.holes else _fit)(space, weigher, first, request)
    if shapely := [member for member in found.members if member.has_shape]:
        return replace(found, members=shapely)
    if found.stopped == INTERRUPTED:
        raise KeyboardInterrupt
    raise SearchError(*_failures(space, found))


def _failures(space: Space, found: Found) -> list[Diagnostic]:
    spec, longer = space.spec, ", or allow a longer search" * bool(space.spec.holes)
    if not found.members:
        message = f"none of {found.evaluations:,} tries gave models that are defined on every row"
        hint = f"operators are not protected: give each param a start or a range inside their domain{longer}"
        return [Diagnostic("no-formula", message, spec.equation.model_span, hint)]
    closest, hint = min(found.members, key=lambda one: one.loss), f"check it against the data{longer}"
    return [
        Diagnostic("no-formula", f"for the best fit, {failure(spec, verdict)}", verdict.property.span, hint)
        for verdict in closest.verdicts
        if not verdict.holds
    ]


def _fit(space: Space, weigher: Weigher, weighted: Weighted, request: Request) -> Found:
    """Other weights may favour another optimum, so half of the starts are tried under the final ones."""
    formula = stated_formula(Formula(space.spec.equation.model, {}), space.spec, weighted.problem.trial)
    weighted.problem.trial.refit(formula, steps=0)  # compiling this kernel is not search time
    rng, start, tried = np.random.default_rng(request.seed), time.perf_counter(), 0
    seconds, starts = request.stop.seconds or math.inf, min(2 * STARTS, request.stop.evaluations or math.inf)
    for share in (0.5, 1.0):
        deadline = start + share * seconds * (1 - _LAST_SHARE)
        optima, count = fit_from_many_starts(
            formula, weighted.problem, rng, int(share * starts) - tried, deadline
        )
        tried += count
        if not optima:
            return Found(weighted, [], tried, "fitted", start)
        free = weighted.problem.shape.free_optima
        weighted, formula = weigher.settled([free.get(formula.expr, optima[0].formula)], final=True)
        weighted.problem.shape.free_optima.update(free if share == 1 else {})
    finisher = Finisher(space, weighted.problem, start + seconds)
    members = (finisher.measure((), fit.formula) for fit in optima if fit is optima[0] or finisher.in_time())
    return Found(weighted, list(filter(None, members)), tried, "fitted", start)


class _WithWitness(Journal):
    """Each checkpoint also holds the first search's, from whose favourite the weights follow."""

    def __init__(self, journal: Journal, first: Record) -> None:
        self.saves, self._journal, self._first = journal.saves, journal, first

    def due(self) -> bool:
        return self._journal.due()

    def save(self, checkpoint: Record) -> None:
        self._journal.save(packed({"first": self._first, "search": checkpoint}))


def _search(space: Space, weigher: Weigher, weighted: Weighted, request: Request) -> Found:
    limit, saved = request.stop.seconds or math.inf, request.journal.begin()
    last = min(_LAST_SHARE * limit, _LAST_SECONDS)
    with reading("the checkpoint"):
        records = unpacked(saved) if saved else {}
        earlier = {name: from_record(record, space.names) for name, record in records.items()}
    record = records.get("first") or _first_search(space, weighted.problem, request)
    first = from_record(record, space.names)
    journal = Journal() if request.interrupt.is_set() else _WithWitness(request.journal, record)
    request, before = replace(request, journal=journal), weighted.problem
    if first.state.contenders:
        weighted = weigher.settled(_witnesses(first.state), final=False)[0]
    with ExitStack() as stack:
        checkpoint = earlier.get("search") or _rescored(first, space, before, weighted.problem, request)
        checkpoint = replace(checkpoint, seconds=min(checkpoint.seconds, limit - last))
        rng, remote = (
            np.random.default_rng(request.seed),
            remote_islands(space, weighted.problem, request, checkpoint, stack),
        )
        epochs = Epochs(Scorer(space, weighted.problem, rng, request.jobs), rng, request, checkpoint, remote)
        stack.callback(epochs.close)
        stopped, end = epochs.run([], limit - last), epochs.islands.state()
        closest = end.misshapen[1] and epochs.islands.home.scorer.fit(end.misshapen[1])
        if end.contenders:
            weighted = weigher.settled(_witnesses(end), final=True)[0]
            epochs.rescore(weighted.problem)
        deadline = (
            time.perf_counter() + last if stopped == INTERRUPTED else epochs.start + limit - _MARGIN * last
        )
        tidier = PlainTidier(space, weighted.problem, deadline)
        members = finish_all(epochs.islands.home.archive, tidier)
        if closest and not members:
            members += filter(None, [tidier.measure(closest.tokens, closest.formula)])
        return Found(weighted, members, end.evaluations, stopped, epochs.start, epochs.course, end.notes)


def _witnesses(state: SearchState) -> list[Formula]:
    """The favourite, its close rivals, and the simplest formulas, which no outlier has bent."""
    close = [one for one in state.contenders if one.bits < state.contenders[0].bits + NEAR_TIE_BITS]
    return [one.formula for one in (*close[:_WITNESSES], *state.front[:_WITNESSES])]


def _first_search(space: Space, problem: Problem, request: Request) -> Record:
    seconds, evaluations = request.stop.seconds, request.stop.evaluations
    stop = Stop(
        seconds and min(_FIRST_SHARE * seconds, _FIRST_SECONDS),
        math.ceil(min(_FIRST_SHARE * (evaluations or math.inf), _FIRST_EVALUATIONS)),
    )
    rng, request = np.random.default_rng(request.seed), replace(request, stop=stop, journal=Journal())
    epochs = Epochs(Scorer(space, problem, rng, request.jobs), rng, request, Checkpoint(), None)
    try:
        epochs.run([], stop.seconds or math.inf)
        state = replace(epochs.islands.state(), arrays={})
        return to_record(Checkpoint(state, 1, time.perf_counter() - epochs.start), space.names)
    finally:
        epochs.close()


def _rescored(
    first: Checkpoint, space: Space, before: Problem, after: Problem, request: Request
) -> Checkpoint:
    rng = np.random.default_rng(request.seed)
    epochs = Epochs(Scorer(space, before, rng, request.jobs), rng, request, first, None)
    try:
        epochs.rescore(after)
        state = replace(epochs.islands.state(), bits=math.inf)
        return from_record(to_record(replace(first, state=state), space.names), space.names)
    finally:
        epochs.close()
