"""The best carefully fitted formula of each size, and the expressions that came close."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.expression.tree import call
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.formulas.fitting.admission import keeps_rules
from udsr_dsl.formulas.fitting.description_length import (
    NODE_BITS,
    description_length,
    is_coincidence,
    number_bits,
    residual_bits,
)
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless, new_number
from udsr_dsl.formulas.fitting.mending import BRIEF, mended
from udsr_dsl.formulas.fitting.refitter import Fit, integer_exponents
from udsr_dsl.formulas.fitting.scorer import Candidate, Misshapen, Scorer
from udsr_dsl.formulas.fitting.snapping import snapped_length
from udsr_dsl.formulas.fitting.spikes import has_spike
from udsr_dsl.formulas.fitting.thresholds import ROUGH, may_jump, placed
from udsr_dsl.language.bound import UNBOUNDED
from udsr_dsl.language.properties import Within

_LARGEST = 400  # all larger sizes share the last bar
_SPRAWLING = 45  # nodes; larger ones are mostly series, and only the most promising is worth a careful fit
_FEWER_TERMS = (1, 2, 3, 5)  # a LINEAR is also fitted with these many, for the small end of the front
_NEARLY_EXACT = 1e-12  # a screened loss that a careful fit may well make exact
_AS_SCREENED = 2.0  # within this factor, a careful fit has found the optimum that screening did
_RUNNERS_UP = 4  # of each size, which are fitted only if ties are looked for there
_RUNNER_PARSIMONY = 0.1  # of log loss for a node, in ranking them
_NEAR = 2  # times a finalist's loss: the worst that more rows or fewer digits may still turn into a rival
_SAME, _BETTER = 1e-6, 1e-4  # relative differences of careful and of screened losses that do not count
# What each further node must save, beyond the size of the favourite. Smaller gains are countless, each cost a
# careful fit, and could never be chosen.
_LEAST_NODE_BITS = 0.5
_CONTENDERS = 6  # as many as are tidied first
_WITHIN_REACH = 12.0  # bits behind the favourite, if its numbers were free, which snapping might make up
_GRACE = 0.2  # seconds past a time limit, in which the usual queue is worked off
_WORTH_MENDING = 8.0  # bits behind the favourite; one further back could be neither the choice nor a tie
_MENDED_AT_ONCE = 3  # of the expressions that screening saw break a property
_MOST_DOUBLINGS = 40  # of its error, however many bits a formula has to spare
_LONGER = 1.3  # times the size of an exact favourite, beyond which no formula tidies to a shorter one
_FITTED_ROWS, _POLISHING_STEPS = 512, 2  # the fewest rows that a candidate of a large table was fitted on
_TWINS = 0.005  # in chi-square
_SPARE_ROWS = 2  # beyond its numbers, without which a formula can pass through any points
_GROUP_STEPS = 20  # to fit the groups that the careful fit did not see


@dataclass(frozen=True)
class Finalist:
    """`screened` and `careful` are the losses on those rows, which a rival has to come near in turn."""

    tokens: tuple[int, ...]
    formula: Formula
    size: int
    loss: float
    careful: float
    screened: float
    bits: float


class Archive:
    """`contenders` have the shortest descriptions, in order, whether or not they are on the front.

    `misshapen` is the best expression that broke a property, with its screened loss. `turned_away` is the
    finalist with the shortest description of those that broke one, as it was fitted without regard to them.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._problem = scorer, scorer.problem
        self.ends = math.inf  # on the clock; well after it, only the most promising expression is fitted
        self._may_jump = may_jump(scorer.space.spec)  # the kernels' fits cannot move such a threshold
        self.front: list[Finalist] = []
        self.contenders: list[Finalist] = []
        self.misshapen: tuple[float, tuple[int, ...]] = math.inf, ()
        self.turned_away: Finalist | None = None
        self._bars = np.full(_LARGEST + 1, math.inf)
        self._runner_bars = self._bars.copy()
        self._mending_bars = self._bars.copy()
        self._to_mend: dict[int, tuple[float, tuple[int, ...]]] = {}
        self._mended: set[str] = set()
        self._waiting: dict[int, tuple[float, tuple[int, ...]]] = {}
        self._runners: dict[int, dict[float, tuple[int, ...]]] = defaultdict(dict)

    def restore(
        self,
        front: Sequence[Finalist],
        contenders: Sequence[Finalist],
        misshapen: tuple[float, tuple[int, ...]],
    ) -> None:
        self.contenders, self.misshapen = list(contenders), misshapen
        for finalist in front:
            self._admit(finalist)

    def adopt(self, finalists: Iterable[Finalist]) -> None:
        """Islands fit on the same rows, so a finalist's losses hold on any of them."""
        for new in sorted(finalists, key=lambda f: (f.size, f.loss)):
            beaten = any(old.size <= new.size and old.loss <= new.loss for old in self.front)
            if not beaten or (self.contenders and new.bits < self.contenders[-1].bits):
                self.offer(Candidate(new.tokens, new.formula, 0, new.careful, new.size), new.screened)

    @property
    def exact(self) -> Finalist | None:
        return self.front[-1] if self.front and self.front[-1].loss <= self._scorer.likelihood.floor else None

    @property
    def favourite(self) -> Finalist | None:
        """The finalist whose description promises to be the shortest."""
        return self.contenders[0] if self.contenders else None

    def notice(self, scored: Scored, rows: np.ndarray, misshapen: Misshapen) -> None:
        """Queue the best of each size that beats every finalist no larger. An exact fit does not wait."""
        if len(misshapen.rows):
            self._notice_misshapen(scored, misshapen)
            rows = np.setdiff1d(rows, misshapen.rows, assume_unique=True)
        urgent, sizes = False, np.minimum(scored.sizes, _LARGEST)
        bars = np.maximum(self._bars, np.minimum(self._runner_bars, _NEAR * self._bars))
        for i in rows[scored.losses[rows] < bars[sizes[rows]]]:
            loss, size, tokens = float(scored.losses[i]), int(sizes[i]), scored.population.expression(i)
            self._note_runner(size, loss, tokens)
            if loss < min(self._bars[size], self._waiting.get(size, (math.inf,))[0]):
                self._waiting[size] = loss, tokens
                urgent |= loss < _NEARLY_EXACT
        if urgent:
            self.promote()

    def _notice_misshapen(self, scored: Scored, misshapen: Misshapen) -> None:
        """One is queued to be mended if, with its penalty, it also beats all such before it and no larger."""
        rows = misshapen.rows
        raised, sizes = scored.losses[rows], np.minimum(scored.sizes[rows], _LARGEST)
        closest = float(raised.min()), scored.population.expression(rows[raised.argmin()])
        self.misshapen = min(self.misshapen, closest)
        for k in np.flatnonzero(
            (misshapen.losses < self._bars[sizes]) & (raised < self._mending_bars[sizes])
        ):
            if raised[k] < self._mending_bars[size := int(sizes[k])]:
                self._mending_bars[size:] = np.minimum(self._mending_bars[size:], raised[k] * (1 - _BETTER))
                self._to_mend[size] = float(misshapen.losses[k]), scored.population.expression(rows[k])

    def _note_runner(self, size: int, loss: float, tokens: tuple[int, ...]) -> None:
        """Expressions with the same loss are taken to be the same formula."""
        runners = self._runners[size]
        runners.setdefault(float(f"{loss:.3g}"), tokens)
        if len(runners) > _RUNNERS_UP:
            del runners[max(runners)]
            self._runner_bars[size] = max(runners)

    def runners_up(self, chosen: Finalist) -> Iterator[Finalist]:
        """Other formulas of about the size and loss of this one, most promising first."""
        known = {finalist.tokens for finalist in self.front}
        near = [
            (math.log(loss) + _RUNNER_PARSIMONY * size, tokens)
            for size in range(chosen.size + 3)
            for loss, tokens in self._runners.get(size, {}).items()
            if loss < _NEAR * chosen.screened and tokens not in known
        ]
        for _, tokens in sorted(near):
            candidate = self._scorer.fit(tokens, enough=_AS_SCREENED * chosen.screened)
            finalist = candidate and self._finalist(candidate, candidate.loss)
            if finalist and keeps_rules(self._scorer.space, finalist.formula):
                yield finalist

    def promote(self) -> None:
        waiting, self._waiting = self._waiting, {}
        best = min(waiting, key=lambda size: self._least_bits(waiting[size][0], size), default=None)
        for size, (screened, tokens) in sorted(waiting.items()):
            if screened < self._bars[size] and (size == best or not (size > _SPRAWLING or self._is_overdue)):
                self.consider(tokens, screened, enough=_AS_SCREENED * screened)
        waiting, self._to_mend = self._to_mend, {}
        least_bits = {size: self._least_bits(screened, size) for size, (screened, _) in waiting.items()}
        for size in sorted(waiting, key=least_bits.__getitem__)[:_MENDED_AT_ONCE]:
            if self._lead_over(least_bits[size]) < _WORTH_MENDING and not (self.front and self._is_overdue):
                screened, tokens = waiting[size]
                self.consider(tokens, screened, enough=_AS_SCREENED * screened)

    def _least_bits(self, screened: float, size: int) -> float:
        return residual_bits(screened, self._problem.trial) + NODE_BITS * size

    @property
    def _is_overdue(self) -> bool:
        return time.perf_counter() > self.ends + _GRACE

    def _lead_over(self, bits: float) -> float:
        return bits - self.favourite.bits if self.favourite else -math.inf

    def consider(
        self, tokens: tuple[int, ...], screened: float, starts: int = 4, enough: float = 0.0
    ) -> None:
        """Fit an expression carefully, also with fewer terms, and admit what belongs on the front."""
        trial = self._problem.trial
        if full := self._scorer.fit(tokens, starts=starts, enough=enough):
            if self._may_jump and (moved := placed(full.formula, trial, effort=ROUGH)) is not full.formula:
                full, screened = replace(full, formula=moved, loss=trial.loss(moved)), math.inf
            self.offer(full, screened if screened < math.inf else full.loss)
            for limit in (limit for limit in _FEWER_TERMS if limit < full.terms):
                if not self._is_overdue and (shorter := self._scorer.fit(tokens, limit, starts // 4)):
                    self.offer(shorter, shorter.loss)

    def _finalist(self, candidate: Candidate, screened: float) -> Finalist | None:
        fit = self._problem.trial.refit(candidate.formula, _GROUP_STEPS if candidate.formula.groups else 0)
        if fit.loss == math.inf:
            return None
        fit, bits = self._described(fit)
        loss = max(self._scorer.likelihood.floor, fit.loss)
        # Exact on the screening rows alone must not shut out what is exact on all.
        screened, careful = (max(part, min(loss, _NEARLY_EXACT)) for part in (screened, candidate.loss))
        bits += self._problem.shape.doubt(fit.formula)
        return Finalist(candidate.tokens, fit.formula, candidate.size, loss, careful, screened, bits)

    def _described(self, fit: Fit) -> tuple[Fit, float]:
        """A rival of the favourite is polished, since numbers from fewer rows are many bits off."""
        trial, favourite = self._problem.trial, self.favourite
        bits, unfitted = description_length(fit, trial), len(fit.numbers) * trial.data.rows / _FITTED_ROWS
        if favourite and bits - number_bits(fit, trial) - unfitted > favourite.bits + _WITHIN_REACH:
            return fit, bits
        if trial.data.rows > _FITTED_ROWS and fit.loss > _NEARLY_EXACT:
            better = trial.refit(fit.formula, _POLISHING_STEPS, integer_exponents(fit.formula, trial))
            fit = better if self._problem.shape.holds(better.formula) else fit
        return fit, snapped_length(fit, trial)

    def offer(self, candidate: Candidate, screened: float) -> None:
        holder = next((f for f in reversed(self.front) if f.size <= candidate.size), None)
        if holder and not candidate.loss < _NEAR * holder.careful:
            return
        if (exact := self.exact) and candidate.size > _LONGER * exact.size and self.favourite is exact:
            return
        if (self.front and self._interpolates(candidate.formula)) or not (
            newcomer := self._finalist(candidate, screened)
        ):
            return
        leads = not holder or newcomer.loss < holder.loss * (1 - _SAME)
        twins = [f for f in self.contenders if self.are_twins(f, newcomer)]
        contends = all(newcomer.bits < f.bits for f in twins or self.contenders[_CONTENDERS - 1 :])
        if not (leads or contends) or has_spike(newcomer.formula, self._problem.trial):
            return
        if not keeps_rules(self._scorer.space, newcomer.formula):
            return
        if not self._problem.shape.holds(newcomer.formula):
            self._turn_away(newcomer)
            return
        if contends:
            rivals = [f for f in self.contenders if not any(f is twin for twin in twins)]
            self.contenders = sorted([*rivals, newcomer], key=lambda f: f.bits)[:_CONTENDERS]
        is_open, rows = holder and newcomer is not self.favourite, self._problem.data.rows
        if leads and not (is_open and is_coincidence(newcomer.formula, newcomer.loss, rows)):
            self._admit(newcomer)

    def are_twins(self, one: Finalist, other: Finalist) -> bool:
        """One function in two spellings, neither of which is fitted to the last digit."""
        return math.isclose(one.loss, other.loss, rel_tol=max(_SAME, _TWINS / self._problem.trial.data.rows))

    def _interpolates(self, formula: Formula) -> bool:
        nameless = sum(map(is_nameless, formula.values))
        return nameless > 1 and len(formula.values) + _SPARE_ROWS > self._problem.data.rows

    def _turn_away(self, free: Finalist) -> None:
        """If it could be the choice, its best fit that keeps the properties is offered in its place."""
        self.misshapen = min(self.misshapen, (2 * free.screened, free.tokens))
        if not self.turned_away or free.bits < self.turned_away.bits:
            self.turned_away = free
        if (key := f"{free.size} {free.loss:.4g}") not in self._mended:
            self._mended.add(key)
            if not self._mend(free) and (lifted := self._with_offset(free)):
                self._mend(lifted)

    def _mend(self, free: Finalist) -> bool:
        """False if it was worth mending, and could not be."""
        spare, trial = _WORTH_MENDING - self._lead_over(free.bits), self._problem.trial
        if spare < 0:
            return True
        ceiling = trial.likelihood.noise_level(free.loss) * 4 ** min(spare / trial.data.rows, _MOST_DOUBLINGS)
        fit, whole = trial.refit(free.formula, steps=0), integer_exponents(free.formula, trial)
        if kept := mended(fit, trial, self._problem.shape, BRIEF, whole, ceiling=ceiling):
            self.offer(Candidate(free.tokens, kept.formula, 0, kept.loss, free.size), kept.loss)
        return bool(kept)

    def _with_offset(self, free: Finalist) -> Finalist | None:
        """A formula that touches a strict bound, as a square does, may have no number that can lift it."""
        space, formula = self._scorer.space, free.formula
        broken = self._problem.shape.broken(formula, prove=False)
        touches = all(isinstance(v.property, Within) and v.property.strict for v in broken)
        if not (touches and len(formula.bodies) == 1 and {"+", "CONST"} <= set(space.names)):
            return None
        tokens = (space.names.index("+"), *free.tokens, constant := space.names.index("CONST"))
        if (
            space.spec.tokens[constant].range != UNBOUNDED
            or len(tokens) > space.width
            or not space.admits_one(tokens)
        ):
            return None
        values = dict(formula.values)
        bodies = {hole: call("+", body, new_number(values, 0.0)) for hole, body in formula.bodies.items()}
        lifted = Candidate(
            tokens, replace(formula, values=values, bodies=bodies), 0, free.careful, free.size + 2
        )
        return self._finalist(lifted, free.screened)

    def _admit(self, newcomer: Finalist) -> None:
        survivors = [f for f in self.front if f.size < newcomer.size or f.loss < newcomer.loss]
        self.front = sorted([*survivors, newcomer], key=lambda f: f.size)
        self._bars[:] = math.inf
        steps = 4 ** (-_LEAST_NODE_BITS * np.arange(_LARGEST + 1) / self._problem.trial.data.rows)
        for finalist in self.front:
            bars = self._bars[min(finalist.size, _LARGEST) :]
            is_long = self.favourite and finalist.size >= self.favourite.size
            shares = steps[: len(bars)] if is_long else 1
            np.minimum(bars, finalist.screened * (1 - _BETTER) * shares, out=bars)
        self._scorer.start_from(self.front[-1].formula)
