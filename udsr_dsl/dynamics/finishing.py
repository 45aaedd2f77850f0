"""The best systems of a search or a fit, made ready for a result: simulated freely, checked and ranked."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.dynamics.fitting import FINAL, PATIENT, Fitter, Trial
from udsr_dsl.dynamics.laws import Laws
from udsr_dsl.dynamics.prices import BITS_PER_DEVIANCE, fit_bits
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.terms import Filling, key_of, numbers_of
from udsr_dsl.expression.tree import Number, Symbol, call, evaluate, inputs_of, size, write_out
from udsr_dsl.formulas.fitting import mending
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.properties.checker import Verdict
from udsr_dsl.formulas.results.choice import NEAR_TIE_BITS

_MOST_TIES = 5
_AS_GOOD = 4.0  # a deviance
_HARMLESS = 0.01  # likewise
_POINTS, _SAME_RATE = 32, 0.01  # at which two laws are compared, and the share by which they may differ
_ROUNDING = 3e-6  # how far a number of an exact fit may move to become short
_LOST, _TRACKED = 0.5, 0.5  # unexplained by a free simulation, and by a pulled one against standing still


@dataclass(frozen=True)
class Member:
    """If a required property binds, `free` is the fit without it, which breaks the `binding` ones."""

    problem: Problem
    trial: Trial
    filling: Filling
    bits: float
    verdicts: Sequence[Verdict]
    free: Trial | None = None
    binding: Sequence[Verdict] = ()

    @property
    def complexity(self) -> int:
        return sum(map(size, self.problem.equations(self.trial.formula).values()))

    @property
    def holds(self) -> bool:
        return all(verdict.holds for verdict in self.verdicts)

    @property
    def shared(self) -> int:
        return len(self.trial.formula.values)


def unexplained(problem: Problem, predicted: np.ndarray) -> float:
    """1 - R², with each measured column about its own mean, and without the outliers."""
    kept = ~problem.noise.outliers
    values, columns = problem.noise.values[kept], problem.courses.cells[1][kept]
    means = np.bincount(columns, values) / np.maximum(np.bincount(columns), 1)
    return float(
        np.sum((values - predicted[kept]) ** 2) / (np.sum((values - means[columns]) ** 2) or math.inf)
    )


def squared_errors(problem: Problem, predicted: np.ndarray) -> np.ndarray:
    """In declared units, and without the outliers."""
    scales = np.array([column.unit.scale for column in problem.bound.measured])[problem.courses.cells[1]]
    return ((problem.noise.values - predicted) / scales)[~problem.noise.outliers] ** 2


def tracks(problem: Problem, pulled: Trial, free: Trial | None) -> bool:
    """Whether a system follows the data from row to row, and yet no free simulation stays near them."""
    if not pulled.pull or (free and unexplained(problem, free.predicted) < _LOST):
        return False
    values = problem.noise.values
    return bool(np.sum((values - pulled.predicted) ** 2) < _TRACKED * np.sum(np.diff(values) ** 2))


def measured(
    problem: Problem, laws: Laws, trial: Trial, filling: Filling, shape_bits: float, mend: bool = True
) -> Member:
    fitter, verdicts = Fitter(problem, trial.formula), laws.verdicts(trial)
    broken = [verdict for verdict in verdicts if not verdict.holds]
    if broken and mend and (kept := laws.mended(fitter, trial, mending.FULL)):
        return Member(
            problem, kept, filling, shape_bits + fit_bits(fitter, kept), laws.verdicts(kept), trial, broken
        )
    return Member(problem, trial, filling, shape_bits + fit_bits(fitter, trial), verdicts)


def polished(member: Member, laws: Laws, spend: Callable[[], bool]) -> Member:
    """Fitted to the last digit, and without numbers that say nothing."""
    problem, start = member.problem, member.free or member.trial
    trial = Fitter(problem, start.formula, spend).fit(start, start.pull, FINAL) or start
    for change in _plainer(problem, member.filling, trial):
        formula, fixed = change(trial.formula)
        fitter = Fitter(problem, formula, spend)
        plainer = fitter.fit(
            fitter.start, trial.pull, PATIENT._replace(tolerance=trial.tolerance), fixed=fixed
        )
        if (
            plainer
            and _is_as_good(problem, plainer, trial, change.allowed)
            and laws.keeps_form(plainer.formula)
        ):
            trial = plainer if fixed else fitter.fit(plainer, plainer.pull, FINAL) or plainer
    found = replace(measured(problem, laws, trial, member.filling, 0), bits=member.bits)
    return found if found.holds and laws.keeps_form(found.trial.formula) else member


def _is_as_good(problem: Problem, new: Trial, old: Trial, allowed: float) -> bool:
    is_exact = problem.noise.is_exact(old.predicted) and problem.noise.is_exact(new.predicted)
    return is_exact or new.deviance < old.deviance + allowed


@dataclass(frozen=True)
class _Change:
    """The number `name` becomes `sign` times the number `other`, or `sign` itself. Or else all round."""

    allowed: float
    name: str = ""
    sign: float = 1.0
    other: str = ""

    def __call__(self, formula: Formula) -> tuple[Formula, list[str]]:
        if not self.name:
            values = {name: _short(x) for name, x in formula.values.items()}
            return replace(formula, values=values), list(values)
        if not {self.name, self.other or self.name} <= formula.values.keys():
            return formula, []
        tied = Symbol(self.other) if self.sign > 0 else call("neg", Symbol(self.other))
        return formula.with_number_fixed(self.name, tied if self.other else Number(self.sign)), []


def _short(value: float) -> float:
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 6))
    return next((x for x in rounded if abs(x - value) <= _ROUNDING * abs(value)), value)


def _plainer(problem: Problem, filling: Filling, trial: Trial) -> Iterator[_Change]:
    """A coefficient beside a param goes. Where something is conserved, rates may share a coefficient."""
    names, values = numbers_of(problem, filling), trial.formula.values
    params, coefficients = {param.name for param in problem.bound.spec.params}, []
    for hole in problem.holes:
        for term, own in zip(filling[hole.name], names[hole.name], strict=True):
            if term.has_coefficient and own[0] in values:
                coefficients.append((term.shape, own[0]))
                used = inputs_of(trial.formula.with_holes_filled(call("", *problem.calls(hole.name))))
                if params.intersection([*used, *inputs_of(write_out(term.shape, hole.definitions))]):
                    yield _Change(_HARMLESS, own[0], math.copysign(1, values[own[0]]))
    for (shape, name), (same, other) in itertools.combinations(coefficients if problem.solved else (), 2):
        if shape == same:
            yield _Change(2 * _AS_GOOD, other, math.copysign(1, values[name] * values[other]), name)
    if filling and problem.noise.is_exact(trial.predicted):
        yield _Change(0)


def front_of(members: Sequence[Member], best: Member) -> list[Member]:
    """From simple to accurate."""
    front: list[Member] = []
    members = [one for one in members if one is best or unexplained(one.problem, one.trial.predicted) < 1]
    for member in sorted(members, key=lambda one: (one.complexity, one is not best, one.trial.deviance)):
        upstages = member.complexity <= best.complexity and member.trial.deviance <= best.trial.deviance
        is_better = not front or member.trial.deviance < front[-1].trial.deviance - _HARMLESS
        front += [member] * (member is best or (is_better and not upstages))
    return front


def _is_same_law(one: Member, other: Member) -> bool:
    """Whether the rates agree all around the measured states, and not only along them."""
    problem, rng = one.problem, np.random.default_rng(0)
    courses, point = (
        problem.courses,
        {name: x * rng.uniform(0.1, 1.5, _POINTS) for name, x in problem.sizes.items()},
    )
    point |= {
        name: rng.choice(x, _POINTS)
        for name, x in {problem.system.time: courses.times, **courses.inputs}.items()
    }
    ours, theirs = (
        np.array(
            [
                evaluate(x, {**point, **f.values, **{n: g[0] for n, g in f.groups.items()}})
                + np.zeros(_POINTS)
                for x in problem.equations(f).values()
            ]
        )
        for f in (one.trial.formula, other.trial.formula)
    )
    return bool((np.abs(ours - theirs) <= _SAME_RATE * np.abs(ours).mean(axis=1, keepdims=True)).all())


def ties_of(members: Sequence[Member], best: Member) -> list[Member]:
    """Rivals that the data support about as well. One that only adds terms to the best is no rival."""
    noise, key = best.problem.noise, key_of(best.filling)

    def is_tie(one: Member) -> bool:
        behind = one.trial.deviance - best.trial.deviance
        if not key:
            return behind < NEAR_TIE_BITS / BITS_PER_DEVIANCE / 2
        if key <= key_of(one.filling):
            return False
        both_exact = noise.is_exact(one.trial.predicted) and noise.is_at_floor(one.trial.predicted)
        as_good = behind < _AS_GOOD and one.shared <= best.shared
        return both_exact or as_good or one.bits < best.bits + NEAR_TIE_BITS

    ties: list[Member] = []
    for one in sorted(members, key=lambda one: one.bits):
        is_new = not key or not any(_is_same_law(one, other) for other in (best, *ties))
        ties += [one] * (one is not best and is_new and is_tie(one))
    return ties[:_MOST_TIES]
