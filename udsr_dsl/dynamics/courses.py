"""The rows of a table as trajectories: group by group in order of time, and in working units."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from udsr_dsl.data.table import Table
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.expression.tree import inputs_of
from udsr_dsl.language.binding.dynamics import BoundDynamics
from udsr_dsl.language.bound import Column

_FEWEST = 8  # rows of a group that thinning leaves
ADDED = -1  # in place of the position in the table, for a row that only marks the start


@dataclass(frozen=True)
class Courses:
    """`measured` and `errors` are `[row, measured column]`, and NaN where nothing was measured.

    `groups` ascend, and are positions in `labels`. Without a `group` column there is one label, "".
    `places` are the rows' positions in the table.
    """

    times: np.ndarray
    inputs: Mapping[str, np.ndarray]
    measured: np.ndarray
    errors: np.ndarray
    groups: np.ndarray
    labels: tuple[str, ...]
    places: np.ndarray

    @cached_property
    def spans(self) -> list[slice]:
        """The rows of each group."""
        return list(starmap(slice, pairwise(np.searchsorted(self.groups, range(len(self.labels) + 1)))))

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.array([span.start for span in self.spans])

    @cached_property
    def positions(self) -> np.ndarray:
        """Of each row within its group."""
        return np.arange(len(self.times)) - self.firsts[self.groups]

    @cached_property
    def gaps(self) -> np.ndarray:
        """The time since the row before, which is 0 where a group starts."""
        return np.where(np.diff(self.groups, prepend=-1), 0, np.diff(self.times, prepend=0))

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each measured value, column by column."""
        columns, rows = np.nonzero(~np.isnan(self.measured.T))
        return rows, columns

    def take(self, rows: np.ndarray) -> Courses:
        """Groups left without a row are dropped."""
        kept, groups = np.unique(self.groups[rows], return_inverse=True)
        inputs = {name: column[rows] for name, column in self.inputs.items()}
        labels = tuple(self.labels[group] for group in kept)
        measured, errors = self.measured[rows], self.errors[rows]
        return Courses(self.times[rows], inputs, measured, errors, groups, labels, self.places[rows])

    def only(self, rows: np.ndarray) -> Courses:
        """With the measurements of the rows in this mask alone. The others still give their inputs."""
        return replace(self, measured=np.where(rows[:, None], self.measured, np.nan))

    def thinned(self, count: int) -> Courses:
        """About so many rows, evenly spread. Those where an input changes stay, or else the end goes."""
        if len(self.times) <= count:
            return self
        is_measured = ~np.isnan(self.measured)
        strides = -(-is_measured.sum(axis=0) // count)
        kept = (is_measured & (is_measured.cumsum(axis=0) % strides == 0)).any(axis=1) | (self.gaps == 0)
        kept |= np.any([np.diff(x, prepend=0) != 0 for x in self.inputs.values()], axis=0)
        positions = np.cumsum(kept) - np.cumsum(kept)[self.firsts][self.groups]
        few = self.take(np.flatnonzero(kept & (positions < max(_FEWEST, 2 * count / len(self.labels)))))
        return self if np.isnan(few.measured).all(axis=0).any() else few

    def cut(self, rows: int) -> Courses:
        """Each trajectory in even pieces of at least so many rows, each of which is a group."""
        lengths = np.bincount(self.groups)
        counts = np.maximum(lengths // rows, 1)
        own = self.positions * counts[self.groups] // lengths[self.groups]
        groups = (np.cumsum(counts) - counts)[self.groups] + own
        return replace(self, groups=groups, labels=tuple(map(str, range(counts.sum()))))

    def refined(self, shares: np.ndarray) -> Courses:
        """Before each row, one without measurements at each of these shares of the gap that it ends."""
        rows = np.arange(len(self.times))
        before = np.repeat((rows - (self.gaps > 0))[:, None], len(shares), axis=1)
        fine = self.take(np.column_stack([before, rows]).ravel())
        times = self.times[:, None] - self.gaps[:, None] * (1 - np.append(shares, 1))
        is_own = np.tile(np.arange(len(shares) + 1) == len(shares), len(rows))
        return replace(fine, times=times.ravel()).only(is_own)

    def started(self, times: np.ndarray) -> Courses:
        """With a row at each group's start, where that is before its first row, whose inputs it takes."""
        late = np.flatnonzero(times < self.times[self.firsts])
        rows = np.insert(np.arange(len(self.times)), self.firsts[late], self.firsts[late])
        longer, added = self.take(rows), self.firsts[late] + np.arange(len(late))
        longer.times[added], longer.measured[added], longer.places[added] = times[late], np.nan, ADDED
        return longer


@dataclass(frozen=True)
class Reading:
    """The columns that a simulation needs. A clock of dates counts from `origin`, in days since 1970."""

    time: Column
    inputs: tuple[Column, ...]
    group: Column | None
    day: float
    origin: float | None = None

    def courses(self, table: Table, measured: np.ndarray | None = None) -> Courses:
        """Rows without a time or a label are left out. A blank input keeps the value before it."""
        (times,) = table.select([self.time.header], missing=True, dates=self.origin is not None)
        is_date = self.origin is not None and table.is_date(self.time.header)
        times = (times - self.origin) * self.day if is_date else times * self.time.unit.scale
        labels: tuple[str, ...] = ("",)
        groups = np.zeros(table.rows, int)
        if self.group:
            labels, groups = table.labels(self.group.header, missing=True)
        measured = np.empty((table.rows, 0)) if measured is None else measured
        inputs = dict(zip((one.name for one in self.inputs), cells_of(self.inputs, table).T, strict=True))
        whole = Courses(times, inputs, measured, measured * np.nan, groups, labels, np.arange(table.rows))
        order = np.lexsort((times, groups))
        if not len(order := order[~np.isnan(times[order]) & (groups[order] >= 0)]):
            raise DataError(Diagnostic("no-rows", f"no row of {table.name} has a time", self.time.span))
        courses = whole.take(order)
        return replace(courses, inputs={one.name: _held(one, courses, table) for one in self.inputs})


def cells_of(columns: Sequence[Column], table: Table) -> np.ndarray:
    """As `[row, column]`, in working units."""
    raw = table.select([column.header for column in columns], missing=True)
    converted = [x * one.unit.scale + one.unit.offset for one, x in zip(columns, raw, strict=True)]
    return np.reshape(converted, (len(columns), table.rows)).T


def _held(column: Column, courses: Courses, table: Table) -> np.ndarray:
    values = courses.inputs[column.name]
    for row in courses.firsts[np.isnan(values[courses.firsts])][:1]:
        message = f'"{column.header}" is blank on {table.place(courses.places[row])} of {table.name}'
        hint = "an input is held from each row to the next, so a trajectory's first row needs one"
        raise DataError(Diagnostic("bad-value", message, column.span, hint))
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]


def reading_of(bound: BoundDynamics, table: Table) -> Reading:
    reading = Reading(bound.time, bound.inputs, bound.group, bound.day)
    if not table.is_date(bound.time.header):
        return reading
    (days,) = table.select([bound.time.header], missing=True, dates=True)
    return replace(reading, origin=float(np.nanmin(days)))


def read_courses(bound: BoundDynamics, reading: Reading, table: Table) -> tuple[Courses, list[str]]:
    """The trajectories to fit, and what a result must say about their reading."""
    courses = reading.courses(table, cells_of(bound.measured, table))
    errors, weight = np.ones((table.rows, len(bound.measured))), bound.rates[0].weight
    for i, column in enumerate(bound.measured):
        if sigma := bound.sigmas.get(column.name):
            errors[:, i] = cells_of([sigma], table)[:, 0]
    if weight:
        with np.errstate(all="ignore"):
            errors = errors / np.sqrt(cells_of([weight], table))
    errors = errors[courses.places]
    courses = replace(courses, errors=errors, measured=np.where(errors == np.inf, np.nan, courses.measured))
    if faults := list(_faults(bound, courses, table)):
        raise DataError(*faults)
    notes = list(_notes(reading, courses, table))
    start = bound.start_time
    return courses if start is None else courses.started(np.full(len(courses.labels), start)), notes


def _notes(reading: Reading, courses: Courses, table: Table) -> Iterator[str]:
    yield from table.notes
    if len(lost := np.setdiff1d(np.arange(table.rows), courses.places)):
        yield f"Left out, for want of a time or a label: {table.place(*lost)}."
    if (np.diff(courses.places) < 0)[courses.gaps[1:] > 0].any():
        advice = "" if reading.group else " If they are separate experiments, name a `group` column."
        yield f"The times do not rise from row to row, so the rows were put in order of time.{advice}"
    if reading.origin is not None:
        first = np.datetime64(round(reading.origin * 86_400), "s").astype(str).removesuffix("T00:00:00")
        yield f"The clock starts at {first}, and counts in {reading.time.unit.text or 'days'}."


def _faults(bound: BoundDynamics, courses: Courses, table: Table) -> Iterator[Diagnostic]:
    def place(bad: np.ndarray) -> str:
        return f"{table.place(courses.places[bad.argmax()])} of {table.name}"

    time, is_first = bound.time, np.diff(courses.groups, prepend=-1) > 0
    if (repeats := (courses.gaps == 0) & ~is_first).any():
        row = int(repeats.argmax())
        rows = table.place(*sorted(courses.places[row - 1 : row + 1]))
        hint = "give each experiment or replicate its own label in a `group` column, or average the rows"
        yield Diagnostic("repeated-time", f"the time repeats on {rows} of {table.name}", time.span, hint)
    if bound.start_time is not None and (early := courses.times < bound.start_time).any():
        hint = "a trajectory is simulated forwards: move `at` to the first time or before it"
        yield Diagnostic("early-row", f"{place(early)} lies before the start", time.span, hint)
    for column, cells, errors in zip(bound.measured, courses.measured.T, courses.errors.T, strict=True):
        if np.isnan(cells).all():
            hint = "a state that was not measured is `hidden`"
            yield Diagnostic("no-rows", f'"{column.header}" is blank in every row', column.span, hint)
        if (bad := ~(errors > 0) & ~np.isnan(cells)).any():
            message = f'"{column.header}" has no positive sigma or weight on {place(bad)}'
            yield Diagnostic("bad-value", message, column.span, "mend it, or leave the measurement blank")
        if (bad := np.abs(cells) > 1e140).any() or 0 < np.nanmax(np.abs(cells), initial=0) < 1e-140:
            message = f'the size of "{column.header}" is outside 1e-140 to 1e+140'
            yield Diagnostic("target-size", message, column.span, "give it in another unit")
        if bound.rates[0].noise == "poisson" and (bad := cells < 0).any():
            message = f'"{column.header}" is negative on {place(bad)}'
            yield Diagnostic("bad-value", message, column.span, "`noise poisson` is for counts")
    for_starts = {name for start in bound.starts.values() for name in inputs_of(start)}
    for column in (column for column in bound.inputs if column.name in for_starts):
        if (changes := (np.diff(courses.inputs[column.name], prepend=0) != 0) & ~is_first).any():
            message = f'a start uses "{column.header}", which changes within a trajectory on {place(changes)}'
            hint = "repeat its value in every row of the group, or leave the later cells blank"
            yield Diagnostic("bad-value", message, column.span, hint)
