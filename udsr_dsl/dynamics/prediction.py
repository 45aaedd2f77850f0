"""Simulating a fitted system on another table."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from udsr_dsl.data.table import Table
from udsr_dsl.dynamics.courses import ADDED, Courses
from udsr_dsl.dynamics.fitting import slots_of
from udsr_dsl.dynamics.law import Bands, Law, Setting
from udsr_dsl.dynamics.simulation import Simulator
from udsr_dsl.errors import DataError, Diagnostic, SpecError
from udsr_dsl.expression.tree import Number, inputs_of
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.unknowns import in_order
from udsr_dsl.formulas.results.groups import by_row
from udsr_dsl.language.binding.headers import find_header
from udsr_dsl.language.bound import Column
from udsr_dsl.language.faults import listing, suggest
from udsr_dsl.numerics.likelihoods import LIKELIHOODS

_NUDGE = 1e-4  # of a number's error
_NEW = -1  # in place of the position of a group in the fit


def simulated(
    setting: Setting,
    formula: Formula,
    courses: Courses,
    groups: np.ndarray,
    wanted: Sequence[Column],
    nudges: np.ndarray | None = None,
) -> np.ndarray:
    """The `wanted` columns in working units, as `[row, column, lane]`. `groups` are positions in the fit.

    With `nudges`, lane k + 1 has the k-th name's number moved by its own.
    """
    system, names = setting.system, [*formula.groups, *formula.values]
    simulator = Simulator(system, formula.expr, names, courses, 1 if nudges is None else len(names) + 1)
    x, slots = (
        np.array(in_order(formula.groups, formula.values)),
        slots_of(formula, len(setting.courses.labels)),
    )
    moves = 0 if nudges is None else nudges[slots[groups], None] * np.eye(len(names), simulator.width, 1)
    values = x[slots[groups], None] + moves + np.zeros(simulator.width)
    with np.errstate(all="ignore"):
        states = simulator.states(values)
        outputs = simulator.outputs(values, states)
    columns = dict(
        zip((*system.outputs, *system.states), [*outputs.swapaxes(0, 1), *states.swapaxes(0, 1)], strict=True)
    )
    return np.stack([columns[column.name] for column in wanted], axis=1)


class Forecast:
    """A group that was not in the fit can be simulated if it needs no fitted number of its own."""

    def __init__(self, law: Law, setting: Setting, table: Table, initial: Mapping[str, float] | None) -> None:
        self._law, self._setting, self._table = law, setting, table
        formula = self._started(law.formula, initial or {})
        used, reading, fitted = set(inputs_of(formula.expr)), setting.reading, setting.courses
        self._formula, is_alike = formula, len(fitted.labels) == 1 or used.isdisjoint(formula.groups)
        is_grouped = reading.group and (not is_alike or find_header(reading.group.header, table.columns))
        inputs = tuple(column for column in reading.inputs if column.name in used)
        courses = replace(reading, inputs=inputs, group=reading.group if is_grouped else None).courses(table)
        self._groups = np.full(len(courses.labels), 0 if len(fitted.labels) == 1 else _NEW)
        if reading.group and is_grouped and not used.isdisjoint(formula.groups):
            positions = {label: float(i) for i, label in enumerate(fitted.labels)}
            self._groups = by_row(positions, table, reading.group.header)[
                courses.places[courses.firsts]
            ].astype(int)
        elif is_grouped:
            self._groups = np.array(
                [fitted.labels.index(x) if x in fitted.labels else _NEW for x in courses.labels]
            )
        firsts, known = courses.times[courses.firsts], fitted.times[fitted.firsts]
        usual = firsts if np.ptp(known) else np.full(len(firsts), known[0])
        starts = firsts if initial else np.where(self._groups == _NEW, usual, known[self._groups])
        for row in courses.firsts[firsts < starts][:1]:
            message = f"{table.place(courses.places[row])} of {table.name} lies before the fitted start"
            hint = "a trajectory is simulated forwards: leave such rows out, or give a start of your own"
            raise DataError(Diagnostic("early-row", message, hint=hint))
        self._courses = courses.started(starts)

    def _started(self, formula: Formula, initial: Mapping[str, float]) -> Formula:
        states = {column.name: column.unit for column in self._setting.states}
        for name, value in initial.items():
            if name not in states:
                hint = suggest(str(name), states, f"the states are: {listing(states)}")
                raise SpecError(Diagnostic("bad-option", f"{name!r:.40} is not a state", hint=hint))
            if not (isinstance(value, numbers.Real) and math.isfinite(value)):
                raise SpecError(Diagnostic("bad-option", f"{name} must start at a number, not {value!r:.40}"))
        parts = self._setting.system.parts(formula.expr)
        starts = tuple(
            Number(initial[name] * unit.scale + unit.offset) if name in initial else start
            for (name, unit), start in zip(states.items(), parts.starts, strict=True)
        )
        return replace(formula, skeleton=parts._replace(starts=starts).joined())

    def _in_table(self, values: np.ndarray) -> np.ndarray:
        """From working units along the courses, to declared ones on the table's rows."""
        units, places = [column.unit for column in self._setting.predicted], self._courses.places
        found = np.full((self._table.rows, len(units)), np.nan)
        found[places[places != ADDED]] = values[places != ADDED]
        return np.column_stack([unit.declared(x) for unit, x in zip(units, found.T, strict=True)])

    def values(self) -> np.ndarray:
        return self._in_table(
            simulated(self._setting, self._formula, self._courses, self._groups, self._setting.predicted)[
                ..., 0
            ]
        )

    def bands(self, coverage: float) -> Bands:
        """The numbers' errors are carried through the simulation to first order."""
        law, setting, courses = self._law, self._setting, self._courses
        x = np.array(in_order(law.formula.groups, law.formula.values))
        nudges = np.clip(
            _NUDGE * np.sqrt(np.diag(law.covariance)), 1e-9 * np.abs(x) + 1e-300, 1e-4 * np.abs(x) + 1e-9
        )
        lanes = simulated(setting, self._formula, courses, self._groups, setting.predicted, nudges)
        middle, variances = lanes[..., 0], np.empty(lanes.shape[:2])
        for span, own in zip(
            courses.spans, slots_of(law.formula, len(setting.courses.labels))[self._groups], strict=True
        ):
            slopes = (lanes[span, :, 1 : len(own) + 1] - lanes[span, :, :1]) / nudges[own]
            variances[span] = np.maximum(
                np.sum(slopes @ law.covariance[np.ix_(own, own)] * slopes, axis=2), 0
            )
        errors = dict(zip(setting.system.outputs, law.errors, strict=True))
        power = 2 * LIKELIHOODS[setting.noise].error_power
        noise = (
            np.array([errors.get(column.name, 0) for column in setting.predicted]) ** 2
            * np.abs(middle) ** power
        )
        factor = stdtrit(max(law.freedom, 1), (1 + coverage) / 2)
        whole, own = factor * np.sqrt(variances + noise), factor * np.sqrt(variances)
        return Bands(*(self._in_table(middle + shift) for shift in (0, -whole, whole, -own, own)))
