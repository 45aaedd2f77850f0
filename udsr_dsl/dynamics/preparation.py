"""From a bound spec and a table, to the problem to fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from udsr_dsl.data.dataset import MAX_GROUP_VALUES
from udsr_dsl.data.table import Table
from udsr_dsl.dynamics.courses import Reading, read_courses, reading_of
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.validation import Split, held_apart
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.binding.dynamics import BoundDynamics

_FEWEST_TO_SEARCH = 4  # measured values for each hole, beyond the numbers that the model has itself


class Prepared(NamedTuple):
    problem: Problem
    reading: Reading
    split: Split
    notes: list[str]


def prepared(bound: BoundDynamics, table: Table, seed: int) -> Prepared:
    reading = reading_of(bound, table)
    whole, notes = read_courses(bound, reading, table)
    split = held_apart(bound, whole, seed)
    problem = Problem(bound, split.kept)
    if faults := list(_faults(problem, table)):
        raise DataError(*faults)
    return Prepared(problem, reading, split, notes)


def _faults(problem: Problem, table: Table) -> Iterator[Diagnostic]:
    formula, groups, span = (
        problem.completed(problem.first_guess()),
        len(problem.courses.labels),
        problem.bound.time.span,
    )
    own, cells = groups * len(formula.groups), len(problem.noise.values)
    if own > MAX_GROUP_VALUES:
        message = (
            f"{groups:,} groups need {own:,} starts and per-group values; the limit is {MAX_GROUP_VALUES:,}"
        )
        yield Diagnostic(
            "too-many-groups", message, span, "check that the column holds labels, or split the data"
        )
    elif cells < (needed := own + len(formula.values) + (_FEWEST_TO_SEARCH * len(problem.holes) or 1)):
        message = f"too few rows: {table.name} has only {cells} of the {needed} measured values needed"
        hint = "measure more times, or state more: each start that `initial` gives, and each const, saves one"
        yield Diagnostic("too-few-rows", message, span, hint)
    elif not problem.courses.gaps.any():
        yield Diagnostic(
            "too-few-rows", "too few rows: no trajectory has two times", span, "check the groups"
        )
