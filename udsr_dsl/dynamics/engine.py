"""A whole run, from a bound spec and its table to a result."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np

from udsr_dsl.data.table import Table
from udsr_dsl.dynamics import solving
from udsr_dsl.dynamics.checkpoint import Checkpoint
from udsr_dsl.dynamics.courses import Reading
from udsr_dsl.dynamics.finishing import Member, front_of, ties_of
from udsr_dsl.dynamics.fitting import FINAL, PATIENT
from udsr_dsl.dynamics.law import Setting
from udsr_dsl.dynamics.meter import Meter
from udsr_dsl.dynamics.preparation import prepared
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.remarks import moved, remarks, tie_remark
from udsr_dsl.dynamics.reporting import model_of, rows_of
from udsr_dsl.dynamics.result import DynamicsResult, SystemModel
from udsr_dsl.dynamics.uncertainty import uncertainty
from udsr_dsl.dynamics.validation import Split
from udsr_dsl.errors import Diagnostic, SearchError
from udsr_dsl.family.record import reading as reading_file
from udsr_dsl.family.request import INTERRUPTED, Request
from udsr_dsl.formulas.judging import failure
from udsr_dsl.formulas.results.noise import Noise, Scatter
from udsr_dsl.language.binding.dynamics import BoundDynamics

_CUT_SHORT = "Time ran out before enough starts had reached this fit, so there may be a better one."


def run(bound: BoundDynamics, table: Table, request: Request) -> DynamicsResult:
    problem, reading, split, notes = prepared(bound, table, request.seed)
    courses, rng = problem.courses, np.random.default_rng(request.seed)
    arrays = courses.times, courses.measured, courses.errors, courses.groups, *courses.inputs.values()
    saved = request.journal.begin(list(problem.system.outputs), courses.labels, *arrays)
    with reading_file("the checkpoint"):  # without a limit on time, going over it again gives the same result
        checkpoint = Checkpoint.of(saved) if saved and request.stop.seconds else Checkpoint()
    for note in notes:
        request.say(note)
    meter, began = Meter(request, checkpoint.seconds, checkpoint.evaluations), time.perf_counter()
    solving.warm_up(problem)
    meter.excuse(time.perf_counter() - began)
    with request.interruptible(), np.errstate(all="ignore"):
        outcome = (
            solving.search(problem, meter, rng, checkpoint)
            if problem.holes
            else solving.fit(problem, meter, rng)
        )
        if outcome.best is None:
            raise (
                KeyboardInterrupt
                if request.interrupt.is_set()
                else SearchError(*_failure(problem, outcome, meter))
            )
        return _result(outcome, outcome.best, reading, split, notes, meter)


def _result(
    outcome: solving.Outcome, best: Member, reading: Reading, split: Split, notes: list[str], meter: Meter
) -> DynamicsResult:
    problem, bound, noise = best.problem, best.problem.bound, best.problem.noise
    setting = Setting(
        system=problem.system,
        reading=reading,
        states=(*bound.states, *bound.slopes.values()),
        measured=bound.measured,
        symbols={param.name: param.symbol for param in bound.spec.params},
        noise=noise.kind,
        courses=problem.courses,
        outliers=noise.outliers,
    )
    errors = uncertainty(best, FINAL)
    models = {id(best): (chosen := model_of(best, errors, setting, split.error(best)))}

    def shown(member: Member, name: str | None = None) -> SystemModel:
        if id(member) not in models:
            rough = uncertainty(member, PATIENT._replace(tolerance=member.trial.tolerance))
            models[id(member)] = model_of(member, rough, setting, split.error(member), name)
        return models[id(member)]

    lawful = [one for one in outcome.members if one.holds]
    scale = next((column.unit.scale for column in bound.measured if column.name in bound.sigmas), 1.0)
    scatter = noise.scatter and Scatter(noise.scatter.value / scale, noise.scatter.error / scale)
    told = Noise(noise.kind, scatter, rows_of(problem.courses, noise.outliers))
    ties = list(map(shown, ties_of(lawful, best))) if problem.holes or not any(errors.flags) else []
    ties = [one for one in ties if problem.holes or moved(chosen, one)]
    missing = bound.guesses.keys() - {name for name, _ in outcome.guesses}
    notes = [*notes, *bound.spec.notes, *remarks(best, chosen, errors, told)]
    notes += [tie_remark(chosen, rival, bool(problem.holes)) for rival in ties[:1]]
    notes += [_CUT_SHORT] * (not problem.holes and outcome.stopped == "time")
    notes += [f"The guess {name} could not be simulated, and is not listed." for name in sorted(missing)]
    return DynamicsResult(
        best=chosen,
        front=tuple(map(shown, front_of(lawful, best) if problem.holes else [best])),
        near_ties=tuple(ties),
        guesses=tuple(shown(member, name) for name, member in outcome.guesses),
        param_names=tuple(setting.symbols),
        noise=told,
        notes=tuple(notes),
        evaluations=meter.evaluations,
        seconds=meter.seconds,
        seed=meter.request.seed,
        stopped=INTERRUPTED if meter.request.interrupt.is_set() else outcome.stopped,
    )


def _failure(problem: Problem, outcome: solving.Outcome, meter: Meter) -> Iterator[Diagnostic]:
    longer = ", or allow a longer search" * bool(problem.holes)
    for verdict in (one for member in outcome.members[:1] for one in member.verdicts if not one.holds):
        message = (
            f"no system has every required property: {failure(problem.bound.spec, verdict)} for the best fit"
        )
        hint = f"check the property and the ranges against the data{longer}"
        yield Diagnostic("no-formula", message, verdict.property.span, hint)
    if not outcome.members:
        message = f"in {meter.evaluations:,} tries, no system could be simulated to the last row"
        message += " within the rules" * bool(problem.holes)
        hint = f"it blows up or leaves an operator's domain: give the params starts or ranges{longer}"
        yield Diagnostic("no-formula", message, problem.bound.rates[0].model_span, hint)
