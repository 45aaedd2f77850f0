"""From a joint fit to an ordinary result for each of its targets, whose numbers have the joint errors."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.data.holdout import split
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.family.request import Request
from udsr_dsl.formulas.engine import weighted_like
from udsr_dsl.formulas.fitting.admission import param_values
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.obstacles import turned_off
from udsr_dsl.formulas.rejection import Inquiry
from udsr_dsl.formulas.results.choice import choose
from udsr_dsl.formulas.results.conversion import conversion_notes, printed
from udsr_dsl.formulas.results.finishing import Finisher, Member
from udsr_dsl.formulas.results.gathering import evidence_of
from udsr_dsl.formulas.results.keeping import within_rules
from udsr_dsl.formulas.results.lawless import law_notes
from udsr_dsl.formulas.results.plain_numbers import worked_out
from udsr_dsl.formulas.results.reporting import (
    Numbers,
    model_of,
    noise_of,
    notes_on_noise,
    params_of,
    snapping_notes,
    unit_notes,
)
from udsr_dsl.formulas.results.result import Model, Result
from udsr_dsl.formulas.results.uncertainty import UNIDENTIFIABLE
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.formulas.statements import Statements
from udsr_dsl.language.faults import listing
from udsr_dsl.targets.agreement import disagreement
from udsr_dsl.targets.joint import Found, find
from udsr_dsl.targets.noise import LEAST_FREEDOM, Weigher, leverages
from udsr_dsl.targets.reading import Part
from udsr_dsl.targets.stacking import Stack

_INQUIRY_ENDS = 0.95  # of a time limit
_TOGETHER = "{} are fitted together, each weighted by its own noise. Errors and bits are joint."
_UNKNOWN_NOISE = "Too few rows are left to tell this target's noise, so all its variation counts as noise."


def run_together(part: Part, space: Space, request: Request) -> dict[str, Result]:
    stack = Stack(part)
    held, alone = _held_out(part, stack, request.seed), []
    for spec, whole, is_held in zip(part.alone, part.data, held, strict=True):
        data, rng = whole.take(np.flatnonzero(~is_held)), np.random.default_rng(request.seed)
        if not any(param.per_group for param in spec.params):  # then groups only serve `holdout`
            data = replace(data, groups=None, labels=())
        alone.append(Problem(replace(spec, properties=()), data, rng, whole))
    for note in dict.fromkeys(note for whole in part.data for note in whole.notes):
        request.say(note)
    found = find(space, Weigher(stack, alone, stack.rows(part.data)), request)
    return _Separator(part, space, found, held, request).results()


def _held_out(part: Part, stack: Stack, seed: int) -> list[np.ndarray]:
    """A mask for each target. Those that were measured on the same rows have the same."""
    holdout = part.spec.holdout
    if not (holdout and holdout.by_group):
        return [split(data, holdout, seed)[2] for data in part.data]
    ends = np.cumsum([data.rows for data in part.data])[:-1]
    masks = np.split(split(stack.rows(part.data), holdout, seed)[2], ends)
    for name, data, mask in zip(part.targets, part.data, masks, strict=True):
        if len(np.unique(data.target[~mask])) < 2:
            message = f"`{holdout.text}` leaves too few rows of `{name}` to fit"
            raise DataError(Diagnostic("bad-holdout", message, holdout.span, "hold out other groups"))
    return masks


class _Separator:
    def __init__(
        self, part: Part, space: Space, found: Found, held: Sequence[np.ndarray], request: Request
    ) -> None:
        self._request, self._start = request, found.start
        self._part, self._space, self._found, self._held = part, space, found, held
        self._weighted, problem = found.weighted, found.weighted.problem
        self._choice = choice = choose(found.members, problem.likelihood.floor)
        self._members = {id(member): member for member in (*choice.front, *choice.near_ties)}
        self._joint = {key: model_of(one, problem, space.names, None) for key, one in self._members.items()}

    def results(self) -> dict[str, Result]:
        notes = list(self._joint_notes())
        results = {name: self._result(k, notes) for k, name in enumerate(self._part.targets)}
        seconds = time.perf_counter() - self._start
        return {name: replace(result, seconds=seconds) for name, result in results.items()}

    def _joint_notes(self) -> Iterator[str]:
        best, (*first, last) = self._choice.best, self._part.targets
        yield _TOGETHER.format(f"{listing(first)} and {last}")
        yield from disagreement(
            self._weighted, self._part.targets, best.free.measured if best.free else best.fit
        )
        yield from (*self._part.spec.notes, *unit_notes(self._joint[id(best)], self._part.spec), *best.notes)
        yield from snapping_notes(self._joint[id(best)])
        rows = self._weighted.problem.data.rows
        yield from (f"{what} was skipped: {why}." for what, why in turned_off(self._space, rows))
        yield from self._found.notes

    def _result(self, k: int, notes: Sequence[str]) -> Result:
        choice, found, whole = self._choice, self._found, self._part.data[k]
        problem, own = self._weighted.alone[k], self._member(k, choice.best)
        noise, spec = noise_of(own, problem), replace(problem.spec, properties=self._part.spec.properties)
        rows = np.flatnonzero(self._held[k])
        held = weighted_like(problem, whole.take(rows) if len(rows) else None)
        models = {key: self._model(k, member, held) for key, member in self._members.items()}
        best, used = models[id(choice.best)], params_of(self._joint[id(choice.best)], spec)
        groups = (c.group for model in models.values() for c in model.constants if c.group is not None)
        whole = replace(whole, labels=tuple(dict.fromkeys([*whole.labels, *groups])))
        return Result(
            best=best,
            front=tuple(models[id(member)] for member in choice.front),
            near_ties=tuple(models[id(member)] for member in choice.near_ties),
            guesses=(),
            params=params_of(best, spec),
            unused_params=tuple(param.name for param in spec.params if param.name not in used),
            notes=(
                *whole.notes,
                *conversion_notes(own.fit.formula.expr, spec),
                *notes_on_noise(noise, own, problem),
                *[_UNKNOWN_NOISE] * (self._weighted.freedom[k] < LEAST_FREEDOM and best.chi2 is None),
                *(law_notes(own, problem) if spec.holes else self._rejections(k, own)),
                *notes,
            ),
            target=spec.target.symbol,
            variables={column.symbol: column.header for column in spec.inputs},
            evaluations=found.evaluations,
            seconds=0.0,
            seed=self._request.seed,
            stopped=found.stopped,
            noise=noise,
            _evidence=evidence_of(spec, whole, self._held[k], best, found.course, noise),
        )

    def _rejections(self, k: int, own: Member) -> Iterator[str]:
        """Of a model without holes, what one target's rows reject when they are fitted by themselves."""
        problem, now = self._weighted.alone[k], time.perf_counter()
        left = self._start + _INQUIRY_ENDS * (self._request.stop.seconds or math.inf) - now
        space, deadline = Space(problem.spec), now + left / (len(self._part.targets) - k)
        if alone := Finisher(space, problem, deadline).measure((), own.fit.formula):
            inquiry = Inquiry(Statements(self._part.program, space), problem, self._request, deadline, None)
            inquiry.examine(alone, None)
            self._start += inquiry.paused
            yield from inquiry.notes(alone)

    def _member(self, k: int, member: Member) -> Member:
        """One target's share of a joint formula, on its own rows."""
        problem, formula = self._weighted.alone[k], self._weighted.own(k, member.fit.formula)
        fit = replace(problem.final.refit(formula, 0, project=False), formula=formula)
        expr, loss = printed(formula, problem.spec), problem.final.loss(formula)
        own = replace(member, fit=fit, expr=expr, loss=loss, free=None)
        if not member.tokens:
            return own
        own = within_rules(Space(problem.spec), own) or own
        return (
            own
            if self._space.printed
            else replace(own, expr=worked_out(own.expr, param_values(formula).values()))
        )

    def _model(self, k: int, member: Member, held: Dataset | None) -> Model:
        """All that is said of its numbers is joint."""
        problem, joint, own = self._weighted.alone[k], self._joint[id(member)], self._member(k, member)
        places = _places(joint, member.fit.formula, own.fit.formula, problem)
        used = leverages(self._weighted.problem, member.fit.formula, self._part.targets)[k]
        constants = tuple(joint.constants[i] for i in places)
        covariance = joint.covariance[np.ix_(places, places)]
        numbers = Numbers(constants, covariance, round(problem.data.rows - used), joint.snapped)
        return model_of(own, problem, self._space.names, held, numbers)


def _places(joint: Model, stacked: Formula, own: Formula, problem: Problem) -> list[int]:
    """Of a target's constants among the joint ones, also for any group that the others determine for it."""
    params, nameless = {param.name for param in problem.spec.params}, filter(is_nameless, stacked.values)
    names = [constant.name if constant.name in params else next(nameless) for constant in joint.constants]
    places = [i for i, name in enumerate(names) if name in own.values or name in own.groups]
    unknown = {joint.constants[i].group for i in places if joint.constants[i].flag == UNIDENTIFIABLE}
    return [i for i in places if joint.constants[i].group not in unknown - {None, *problem.data.labels}]
