"""Holding rows out, and a system's error on them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.data.holdout import split
from udsr_dsl.dynamics.courses import ADDED, Courses
from udsr_dsl.dynamics.finishing import Member, squared_errors, unexplained
from udsr_dsl.dynamics.fitting import PATIENT, PULLS, Fitter
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.errors import fault
from udsr_dsl.formulas.results.result import HeldOut
from udsr_dsl.language.binding.dynamics import BoundDynamics


@dataclass(frozen=True)
class Split:
    """The rows that are held out of a trajectory still give their inputs. A whole group leaves `kept`."""

    kept: Courses
    held: Courses | None = None

    def error(self, member: Member) -> HeldOut | None:
        """A group that the fit never saw gets its own start and per-group params, and nothing else."""
        if not (held := self.held):
            return None
        bound, formula = member.problem.bound, member.trial.formula
        problem, first = member.problem.on(held), Problem(bound, held).first_guess()
        known = [self.kept.labels.index(x) if x in self.kept.labels else None for x in held.labels]
        groups = {
            name: tuple(
                values[k]
                if k is not None
                else first.groups[name][i]
                if "(" in name
                else float(np.median(values))
                for i, k in enumerate(known)
            )
            for name, values in formula.groups.items()
        }
        fitter = Fitter(problem, replace(formula, groups=groups))
        is_new = np.repeat([k is None for k in known], len(groups))
        fitter.lower, fitter.upper = (
            np.where(np.pad(is_new, (0, len(formula.values))), ends, fitter.start)
            for ends in (fitter.lower, fitter.upper)
        )
        trial = fitter.fit(fitter.start, PULLS[1], PATIENT)
        rows = len(np.unique(held.cells[0]))
        if not (trial := trial and fitter.released(trial, PATIENT)):
            return HeldOut(rows, None, None)
        rmse = math.sqrt(squared_errors(problem, trial.predicted).mean())
        return HeldOut(rows, rmse, 1 - unexplained(problem, trial.predicted))


def held_apart(bound: BoundDynamics, courses: Courses, seed: int) -> Split:
    if not (holdout := bound.spec.holdout):
        return Split(courses)
    columns = {bound.time.name: courses.times, **courses.inputs}
    columns |= dict(zip((column.name for column in bound.measured), courses.measured.T, strict=True))
    if holdout.column and holdout.column not in columns:
        hint = "name the time, an input or something measured"
        raise fault("bad-holdout", f"`{holdout.column}` has no column", holdout.span, hint)
    rows, is_held = np.flatnonzero(courses.places != ADDED), np.zeros(len(courses.times), bool)
    whole = Dataset(columns, np.arange(len(is_held), dtype=float), None, courses.groups, courses.labels)
    is_held[rows] = split(whole.take(rows), holdout, seed)[2]

    def part(mask: np.ndarray) -> Courses:
        own = courses.only(mask)
        return own.take(np.flatnonzero(np.isin(own.groups, own.groups[own.cells[0]])))

    kept, held = part(~is_held), part(is_held)
    if not len(held.times) or np.isnan(kept.measured).all(axis=0).any():
        message = f"`{holdout.text}` leaves a column without a measurement on one side"
        raise fault("bad-holdout", message, holdout.span, "check it against the data")
    return Split(kept, held)
