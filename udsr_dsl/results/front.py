"""Tidy the finalists, score them as printed, and choose one."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from udsr_dsl.expression.printing import spelled_out
from udsr_dsl.expression.tree import Apply, Expr, Number, call, size
from udsr_dsl.fitting.formula import Fit, Refitter
from udsr_dsl.results.description import description_length
from udsr_dsl.results.rewriting import rewrites
from udsr_dsl.results.snapping import shorten, snap
from udsr_dsl.search.archive import Finalist
from udsr_dsl.space.nesting import Breach, Nesting

_MOST_FINALISTS = 24


@dataclass(frozen=True)
class Member:
    """A finished formula. `digits` are enough to show its numbers without visibly changing its error."""

    tokens: tuple[int, ...]
    expr: Expr
    loss: float
    bits: float
    digits: int

    @property
    def complexity(self) -> int:
        return size(self.expr)


class Finisher:
    """Numbers are snapped on the rows of `trial`, then polished and scored on those of `final`."""

    def __init__(self, nesting: Nesting, trial: Refitter, final: Refitter, deadline: float) -> None:
        self._nesting, self._trial, self._final, self._deadline = nesting, trial, final, deadline
        self._floor = final.yardstick.floor
        self._positive = {name for name, column in final.data.inputs.items() if column.min() > 0}

    def front(self, finalists: Sequence[Finalist]) -> list[Member]:
        """The undominated formulas, simplest first. The likeliest choices are finished first."""
        fits = [self._trial.refit(finalist.formula, steps=0) for finalist in finalists]
        order = sorted(range(len(fits)), key=lambda i: self._bits(fits[i], self._trial))
        members: list[Member] = []
        for i in _best_then_spread(order):
            if members and not self._in_time():
                break
            if member := self._finish(finalists[i]):
                members.append(member)
        exact = min((m for m in members if m.loss <= self._floor), key=lambda m: m.bits, default=None)
        front: list[Member] = []
        for member in sorted(members, key=lambda m: (m.complexity, m.loss)):
            rival = member.loss <= self._floor and member is not exact
            if not rival and (not front or member.loss < front[-1].loss * (1 - 1e-9)):
                front.append(member)
        return front

    def _in_time(self) -> bool:
        return time.perf_counter() < self._deadline

    def _bits(self, fit: Fit, refitter: Refitter) -> float:
        return description_length(fit, refitter.data.rows, self._floor)

    def _finish(self, finalist: Finalist) -> Member | None:
        literal = self._trial.refit(finalist.formula, steps=30)
        # Writing out defs, features and LINEAR shows operators that the rules never saw as tokens.
        excused = self._breaches(literal)
        best = literal
        for _ in range(2):  # merged numbers can snap where their parts could not
            snapped = snap(best, self._trial, self._in_time)
            tidy = self._tidiest(snapped, excused)
            if tidy is None or tidy.formula == best.formula:
                break
            best = tidy
            if not best.formula.values:
                break
        fit = shorten(self._final.refit(best.formula, steps=10), self._final)
        expr = spelled_out(fit.formula.filled())
        loss = self._final.loss(expr)
        if loss == math.inf:
            return None
        return Member(finalist.tokens, expr, loss, self._bits(fit, self._final), self._digits(expr))

    def _breaches(self, fit: Fit) -> set[Breach]:
        return self._nesting.breaches(fit.formula.filled())

    def _tidiest(self, fit: Fit, excused: set[Breach]) -> Fit | None:
        """The smallest form that fits as well, has no more fitted numbers, and breaks no nesting rule."""
        forms = [fit.formula.with_expr(_pruned(fit.formula.expr))]
        for form in rewrites(forms[0], self._positive):
            forms.insert(-1, form)
            if not self._in_time():
                break
        allowed = max(self._floor, fit.loss * (1 + 1e-6))
        for form in sorted(forms, key=lambda form: (size(spelled_out(form.expr)), len(form.values))):
            if len(form.values) <= len(fit.formula.values):
                trial = self._trial.refit(form, steps=0)
                if trial.loss <= allowed and self._breaches(trial) <= excused:
                    return trial
        return None

    def _digits(self, expr: Expr) -> int:
        allowed = max(self._floor, self._trial.loss(expr) * 1.01)
        return next((n for n in (4, 6, 8, 11) if self._trial.loss(_rounded(expr, n)) <= allowed), 17)


def _best_then_spread(order: list[int]) -> list[int]:
    """The most promising finalists, then as many of the others as a readable front holds, smallest first."""
    head, rest = order[:4], sorted(order[4:])
    room = _MOST_FINALISTS - len(head)
    return head + (rest if len(rest) <= room else [rest[i * len(rest) // room] for i in range(room)])


def _rounded(expr: Expr, digits: int) -> Expr:
    if isinstance(expr, Apply):
        return Apply(expr.name, tuple(_rounded(arg, digits) for arg in expr.args))
    return Number(float(f"{expr.value:.{digits}g}")) if isinstance(expr, Number) else expr


def _pruned(expr: Expr) -> Expr:
    """Without the zeros and ones that snapping leaves, and otherwise exactly as found."""
    if not isinstance(expr, Apply):
        return expr
    match call(expr.name, *map(_pruned, expr.args)):
        case Apply("*", (Number(0), _) | (_, Number(0))) | Apply("/", (Number(0), _)):
            return Number(0)
        case Apply("+", (Number(0), kept)) | Apply("+" | "-", (kept, Number(0))):
            return kept
        case Apply("*", (Number(1), kept)) | Apply("*" | "/" | "^", (kept, Number(1))):
            return kept
        case node:
            return node
