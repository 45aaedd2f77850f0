"""Fit one formula on all rows, and score it as printed."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.expression.tree import Apply, Expr, Number, size
from udsr_dsl.formulas.fitting.description_length import LENIENT_SHARE, description_length
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.mending import FULL, mended
from udsr_dsl.formulas.fitting.orthogonal import steadied
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Fit, integer_exponents
from udsr_dsl.formulas.fitting.snapping import shorten
from udsr_dsl.formulas.fitting.spikes import has_spike
from udsr_dsl.formulas.fitting.thresholds import placed
from udsr_dsl.formulas.properties.checker import Verdict
from udsr_dsl.formulas.properties.rounding_error import likely_error
from udsr_dsl.formulas.results.conversion import printed
from udsr_dsl.formulas.results.plain_phases import in_phase
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.properties import Within

_ROUNDING_ROWS = 256  # a formula that cancels badly does so on most rows
_POLISHING_WORK = 300_000  # rows times steps, for the last fit of each formula that was searched for
_BINDS = "`{}` binds: the best free fit breaks it, and this is the best fit that keeps it."


@dataclass(frozen=True)
class FreeFit:
    """What a formula's fit would be without the required properties, and those of them that it breaks.

    Errors come from the `measured` fit: this one, unless the properties only chose another free optimum.
    """

    expr: Expr
    loss: float
    bits: float
    broken: tuple[Verdict, ...]
    measured: Fit


@dataclass(frozen=True)
class Member:
    """A finished formula: `fit` in working units on all rows, and `expr` as it is printed.

    `loss` leaves out the priors on params. `digits` are enough to show its numbers without visibly changing
    its error. `notes` are sentences for the result, should it be chosen. It has a `free` fit if a required
    property binds.
    """

    tokens: tuple[int, ...]
    fit: Fit
    expr: Expr
    loss: float
    bits: float
    digits: int
    verdicts: tuple[Verdict, ...]
    notes: tuple[str, ...] = ()
    free: FreeFit | None = None
    rows: int = 0

    @property
    def complexity(self) -> int:
        return size(self.expr)

    @property
    def has_shape(self) -> bool:
        return all(verdict.holds for verdict in self.verdicts)


class Finisher:
    """A formula keeps its form. In an `unexplained` problem its structure costs less."""

    def __init__(self, space: Space, problem: Problem, deadline: float, unexplained: bool = False) -> None:
        self.structure_share = LENIENT_SHARE if unexplained else 1.0
        self._space, self._problem, self._deadline = space, problem, deadline
        self._trial, self._final, self._floor = problem.trial, problem.final, problem.likelihood.floor

    def in_time(self) -> bool:
        return time.perf_counter() < self._deadline

    def measure(self, tokens: tuple[int, ...], formula: Formula, polish: bool = True) -> Member | None:
        """Fit a formula on all rows, in the form that it has. None if it is undefined on some.

        If the fit breaks a required property, it gives the best that does not, should there be one.
        """
        steps = polish * max(10, min(300, _POLISHING_WORK // self._final.data.rows) if tokens else 300)
        shape, whole = self._problem.shape, integer_exponents(formula, self._trial)
        start = placed(formula, self._final, whole) if polish else formula
        fit, free = in_phase(self._final.refit(start, steps, whole), self._final, shape.holds), None
        fit = shorten(steadied(fit, self._final, whole) if polish else fit, self._final)
        if polish and shape.requirements and fit.loss < math.inf:
            nearest = best = self._without_traces(fit)
            fit = (
                self._kept(nearest, formula, whole) if shape.broken(nearest.formula, prove=True) else nearest
            )
            if not tokens and (optimum := shape.free_optima.get(formula.expr)):
                best = self._final.refit(optimum, steps, whole)
            free = self._free_fit(best, fit, is_held=fit is not nearest)
        loss = self._final.loss(fit.formula)
        if loss == math.inf or (tokens and self._is_artefact(fit.formula, loss)):
            return None
        digits, verdicts = self._digits(fit.formula, bound=bool(free)), tuple(shape.verdicts(fit.formula))
        notes = tuple(_BINDS.format(verdict.property.text) for verdict in free.broken) if free else ()
        expr, bits, rows = self._printed(fit), self._bits(fit), self._final.data.rows
        return Member(tokens, fit, expr, loss, bits, digits, verdicts, notes, free, rows)

    def _kept(self, free: Fit, given: Formula, whole: list[str]) -> Fit:
        """The best fit with the properties, from the `given` numbers if they had them, or else `free`."""
        shape = self._problem.shape
        start = given if shape.holds(given) else None
        fits = [mended(free, self._final, shape, FULL, whole, start, in_time=self.in_time)]
        if start and not shape.broken(start, prove=True):
            fits.append(self._final.refit(start, steps=0))
        return min(filter(None, fits), key=lambda fit: fit.loss, default=free)

    def _free_fit(self, free: Fit, kept: Fit, is_held: bool) -> FreeFit | None:
        """None unless a property binds. An exact fit misses an equality by rounding alone."""
        shape = self._problem.shape
        broken = [] if shape.broken(kept.formula, prove=True) else shape.broken(free.formula, prove=True)
        if kept.loss <= self._floor:
            broken = [verdict for verdict in broken if isinstance(verdict.property, Within)]
        if not broken:
            return None
        loss, measured = self._final.loss(free.formula), free if is_held else kept
        return FreeFit(self._printed(free), loss, self._bits(free), tuple(broken), measured)

    def _without_traces(self, fit: Fit) -> Fit:
        """An exact fit may keep a property only by a number that the data take for 0. Then that binds."""
        traces = abs(fit.numbers) * np.sqrt(np.diag(fit.curvature)) < math.sqrt(self._floor)
        if fit.loss > self._floor or not traces.any():
            return fit
        bare = self._final.refit(fit.with_numbers(np.where(traces, 0, fit.numbers)), steps=0)
        return bare if bare.loss <= self._floor and not self._problem.shape.holds(bare.formula) else fit

    def _printed(self, fit: Fit) -> Expr:
        return printed(fit.formula, self._problem.spec)

    def _bits(self, fit: Fit) -> float:
        return description_length(fit, self._final, self.structure_share) + self._problem.shape.doubt(
            fit.formula
        )

    def _is_artefact(self, formula: Formula, loss: float) -> bool:
        """The last fit can narrow a broad peak to a spike."""
        return has_spike(formula, self._trial) or self._rests_on_rounding(formula, loss)

    def _rests_on_rounding(self, formula: Formula, loss: float) -> bool:
        """Whether a formula cancels so badly that more precise arithmetic would give it another error."""
        data = self._trial.data
        columns = {
            name: x[:_ROUNDING_ROWS] if np.ndim(x) else x for name, x in formula.numbers_on(data).items()
        }
        weights = self._problem.likelihood.weights(data)[:_ROUNDING_ROWS] / self._problem.likelihood.spread
        drift = np.mean((likely_error(formula.expr, columns) * weights) ** 2)
        return bool(drift > max(1e-8 * loss, 1e4 * self._floor))

    def _digits(self, formula: Formula, bound: bool) -> int:
        """A formula that is `bound` by a property must keep it as it is shown, too."""
        filled = Formula(formula.filled(), {}, groups=formula.groups)
        allowed = max(self._floor, self._trial.loss(filled) * 1.01)
        for n in (5, 7, 9, 12):
            shown = replace(filled, skeleton=_rounded(filled.expr, n))
            if self._trial.loss(shown) <= allowed and (not bound or self._problem.shape.holds(shown)):
                return n
        return 17


def _rounded(expr: Expr, digits: int) -> Expr:
    if isinstance(expr, Apply):
        return Apply(expr.name, tuple(_rounded(arg, digits) for arg in expr.args))
    return Number(float(f"{expr.value:.{digits}g}")) if isinstance(expr, Number) else expr
