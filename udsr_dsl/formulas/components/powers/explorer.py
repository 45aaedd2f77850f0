"""The local search: keep a pool of fitted forms, and try the neighbours of a promising one."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.descent import (
    BRACKETS,
    EVERYTHING,
    NEW,
    OLD,
    SCALES,
    UNROUNDED,
    WAVES,
)
from udsr_dsl.formulas.components.powers.draws import drawn_forms
from udsr_dsl.formulas.components.powers.evaluation import FIRST_LOG
from udsr_dsl.formulas.components.powers.fitter import DRAW, ROUND, ROUND_BOLDLY, SIZES, Batch, Fitter, Plan
from udsr_dsl.formulas.components.powers.form import (
    SUM,
    Node,
    complexity,
    factor,
    fitted_numbers,
    outline,
    places,
    term,
)
from udsr_dsl.formulas.components.powers.growth import Grower
from udsr_dsl.formulas.components.powers.pieces import Pieces
from udsr_dsl.formulas.components.powers.reshaping import (
    hoisted,
    normalised,
    smaller,
    swapped,
    without_a_variable,
)
from udsr_dsl.formulas.components.powers.series import summed
from udsr_dsl.formulas.components.powers.variables import Variables
from udsr_dsl.formulas.fitting import description_length as prices
from udsr_dsl.formulas.fitting.workspace import TARGET

_START: Plan = ((SIZES, 0, 0), (SCALES, *tuning.LINEAR_SOLVE))
_SIMPLIFY: Plan = (*_START, (UNROUNDED, *tuning.SIMPLIFY), (EVERYTHING, *tuning.SIMPLIFY_ALL))
_CUT: Plan = (
    *_START,
    (OLD, *tuning.BRIEF_CUT),
    (ROUND_BOLDLY, tuning.ALL_ROUNDED_ROWS, 0),
    (UNROUNDED, *tuning.AFTER_CUT),
)
REFIT: Plan = ((UNROUNDED, *tuning.REFIT),)
_HELD: Plan = (*_START, *REFIT)


def careful(rows: int) -> Plan:
    """Fit everything, and round what so many rows allow."""
    return ((EVERYTHING, *tuning.CAREFUL), (ROUND, rows, 0), *REFIT)


def power_law(variables: Variables, fitter: Fitter) -> Iterator[Node]:
    """By least squares on logarithms, which needs no start, and gives the powers of signed variables too."""
    target, logs = fitter.sample[TARGET], fitter.sample[FIRST_LOG : FIRST_LOG + variables.count].T
    usable = (target != 0) & (logs > tuning.LOG_OF_NOTHING).all(axis=1)
    if usable.sum() > variables.count + 1:
        design = np.c_[logs[usable], np.ones(usable.sum())]
        powers = np.linalg.lstsq(design, np.log(np.abs(target[usable])))[0][:-1]
        powers = powers.clip(-tuning.MOST_REPEATS, tuning.MOST_REPEATS)
        powers = np.where(variables.signed, np.rint(powers), powers)
        yield factor(SUM, 1.0, term(1.0, tuple((powers + 0.0).tolist())))


@dataclass
class Member:
    form: Node
    loss: float
    complexity: float
    visits: int = 0
    sidesteps: int = 0


class Explorer:
    """Searches on one sample, from a constant, a single power law and the `seeds`. It adds to `scanned`.

    Without noise any added part lowers the loss, so complexity is priced higher unless the data are `noisy`.
    """

    def __init__(
        self,
        variables: Variables,
        fitter: Fitter,
        kinds: Collection[int],
        rng: np.random.Generator,
        seeds: Sequence[Node],
        noisy: bool,
        scanned: set[object],
    ) -> None:
        self._variables, self.fitter, self._kinds = variables, fitter, kinds
        self._rng, self._noisy, self._scanned, self._steps = rng, noisy, scanned, 0
        self._grower = Grower(fitter, Pieces(variables, fitter.sample, kinds, rng), kinds, rng)
        self._centres = tuple(variables.centres.tolist())
        self._least_parsimony = (
            tuning.NOISY_PARSIMONY_ROWS / fitter.rows if noisy else tuning.LOWEST_PARSIMONY
        )
        self._plain_within = prices.NOISY_PLAIN_WITHIN if noisy else prices.PLAIN_WITHIN
        self._signed = np.flatnonzero(variables.signed).tolist()
        self._pool: dict[object, Member] = {}
        constant, positive = factor(SUM, 1.0, term(1.0, (0.0,) * variables.count)), ~variables.signed
        self.members = [Member(constant, fitter.spread, complexity(constant, self._centres, 0.0))]
        starts = [constant, *self._some(power_law(variables, fitter), 1)]
        self._admit(self._fitted(starts, positive, (*_START, *careful(fitter.rows))))
        self._admit(self._fitted(self._some(seeds, len(seeds)), positive, REFIT))

    @property
    def exact(self) -> Member | None:
        exact = [member for member in self.members if member.loss <= self.fitter.floor]
        return min(exact, key=lambda member: member.complexity, default=None)

    def front(self) -> list[Member]:
        """The members that no simpler one matches, simplest first."""
        front: list[Member] = []
        for member in sorted(self.members, key=lambda m: (m.complexity, m.loss)):
            if not front or member.loss < front[-1].loss * (1 - 1 / self.fitter.rows):
                front.append(member)
        return front

    def rivals(self) -> list[Member]:
        """The members that these rows can hardly tell from the best, with the shortest descriptions first."""
        ranked, rows = sorted(self.members, key=self._length), self.fitter.rows
        bar = min(member.loss for member in ranked[: tuning.RIVALS]) * (1 + tuning.RIVAL_ROWS / rows)
        return [member for member in ranked if member.loss < bar][: tuning.RIVALS_LOOKED_AT]

    def _length(self, member: Member) -> float:
        return math.log(member.loss) + tuning.NOISY_PARSIMONY_ROWS / self.fitter.rows * member.complexity

    def step(self) -> None:
        if exact := self.exact:
            self._simplify(exact)
            return
        self._steps += 1
        if self._steps % tuning.SCAN_EVERY == 0:
            self._scan()
        if self._noisy and self._rng.random() < tuning.SIDEWAYS:
            self._step_sideways()
            return
        parent, parsimony = self._parent()
        form, loose = parent.form, self._loose(parent.form)
        if parent.visits and self._rng.random() < tuning.CUT_BACK:
            form = self._cut_back(form, loose)
        rough = parent.loss > tuning.ROUGH * self.fitter.spread
        if self._noisy and self._rng.random() < (
            tuning.GREEDY_IF_ROUGH if rough else tuning.GREEDY_OTHERWISE
        ):
            parent.visits += 1
            self._grow_greedily(form, parent.loss if form is parent.form else math.inf, parsimony)
            return
        reshaped = tuning.RESHAPED // (1 + parent.visits * (form is parent.form))
        forms = self._some(smaller(form), reshaped // 2) if reshaped > 1 else []
        forms += self._some(swapped(form, self._kinds), reshaped) if reshaped > 1 else []
        relatives = parent.form, self._accurate.form
        forms += self._grower.larger(form, relatives, loose, tuning.GROWN, tuning.GREED)
        parent.visits += 1
        self._fit_and_select(forms, loose, parsimony, tuning.FINISHED)

    @property
    def _accurate(self) -> Member:
        return min(self.members, key=lambda m: math.log(m.loss) + tuning.ACCURATE_PARSIMONY * m.complexity)

    def draw(self) -> None:
        """A step that races drawn forms, whole or grafted: each stage of their fit leaves fewer."""
        rng, leaders = self._rng, sorted(self.members, key=self._length)[: tuning.GRAFTED_ON]
        hosts = ([self._accurate], leaders, self.front())[rng.integers(3)]
        best = hosts[rng.integers(len(hosts))].form
        forms = drawn_forms(best, self._grower, self._variables, self._kinds, rng)
        loose = self._loose(best) & (self._variables.count > 1 and rng.random() < tuning.FREE_UNUSED)
        plan = (DRAW, 0, 0), *_START, (OLD, *tuning.FIRST_DRAWN)
        batch = self._fitted(forms, loose, plan, tuning.DRAWN_STARTS)
        batch.keep_best(tuning.DRAWN_KEPT, self._least_parsimony, self.fitter.floor)
        self.fitter.fit(batch, loose, ((OLD, *tuning.SECOND_DRAWN),))
        batch.keep_best(tuning.DRAWN_FINISHED, self._least_parsimony, self.fitter.floor)
        self._finish(batch, loose, OLD)

    def _scan(self) -> None:
        best = self._accurate
        self._admit_best(list(self._grower.scanned(best.form, self._scanned)))
        if not self._noisy:
            self._sum_series(best.form)

    def _sum_series(self, form: Node) -> None:
        forms = list(summed(form, self._kinds, self._scanned, self._rng))
        self._admit_best(self._some(forms, len(forms)))

    def _admit_best(self, forms: Sequence[Node]) -> None:
        if forms:
            batch = self._fitted(forms, np.zeros(self._variables.count, bool), _HELD)
            batch.losses[np.argsort(batch.losses)[tuning.SCANNED_KEPT :]] = math.inf
            self._admit(batch)

    def _step_sideways(self) -> None:
        """Under noise many forms fit alike, and growth leads nowhere. So try others of about one size."""
        wear = tuning.SIDEWAYS_WEAR * tuning.NOISY_PARSIMONY_ROWS / self.fitter.rows
        parent = min(self.members, key=lambda member: self._length(member) + wear * member.sidesteps)
        form, loose, fresh = parent.form, self._loose(parent.form), not parent.sidesteps
        parent.sidesteps += 1
        near = chain(smaller(form), swapped(form, self._kinds), hoisted(form)) if fresh else ()
        others = list(self._grower.instead(form, tuning.EXCHANGES))
        if others and not fresh and self._rng.random() < tuning.FREE_SIDEWAYS:
            self._fit_and_select(others, loose, self._least_parsimony, tuning.FINISHED_SIDEWAYS)
            return
        # With their exponents held, since a slight curvature cannot pin them down.
        batch = self._fitted([*self._some(near, tuning.NEIGHBOURS), *others], loose, _HELD)
        batch.losses[batch.losses > parent.loss * (1 + tuning.RIVAL_ROWS / self.fitter.rows)] = math.inf
        self._admit(batch)

    def _parent(self) -> tuple[Member, float]:
        """Each step draws its own price of complexity, and a form that has been tried often gives way."""
        gained = math.log(self.fitter.spread / min(member.loss for member in self.members))
        rate = gained / (tuning.NOISY_GAIN_UNITS if self._noisy else tuning.GAIN_UNITS)
        highest = min(tuning.PARSIMONY_LIMITS[1], max(tuning.PARSIMONY_LIMITS[0], rate))
        lowest = min(highest, self._least_parsimony)
        parsimony = lowest * (highest / lowest) ** self._rng.random()

        def cost(member: Member) -> float:
            wear = tuning.VISIT_COMPLEXITY * member.visits**0.5
            return math.log(member.loss) + parsimony * (member.complexity + wear)

        return min(self.members, key=cost), parsimony

    def _fit_and_select(
        self, forms: Sequence[Node], loose: np.ndarray, parsimony: float, finished: int
    ) -> None:
        """Fit all briefly, and the best to the end. Those are admitted partly rounded, and wholly."""
        rng, scope, plan = self._rng, OLD, [*_START, (OLD, *tuning.BRIEF)]
        if rng.random() < tuning.FREE_NEW:
            plan[-1:] = (OLD, *tuning.BRIEF_OLD), (OLD | NEW, *tuning.BRIEF_NEW)
            scope = OLD | NEW | BRACKETS * (rng.random() < tuning.FREE_BRACKETS)
            scope |= WAVES * (rng.random() < tuning.FREE_WAVES)
        batch = self._fitted(forms, loose, plan, 1 + (rng.random() < tuning.SECOND_START))
        batch.keep_best(finished, parsimony, self.fitter.floor)
        self._finish(batch, loose, scope)

    def _finish(self, batch: Batch, loose: np.ndarray, scope: int) -> None:
        fits: Plan = (scope, *tuning.FINISH), (UNROUNDED, 0, 0)
        for fit, rows in zip(fits, (self.fitter.rows / 2, tuning.ALL_ROUNDED_ROWS), strict=True):
            self.fitter.fit(batch, loose, (fit, (ROUND_BOLDLY, rows, 0), (UNROUNDED, *tuning.AFTER_ROUNDING)))
            self._admit(batch)

    def _grow_greedily(self, form: Node, loss: float, parsimony: float) -> None:
        """Add piece after piece while that pays, trying few each time and fitting coefficients only."""
        none = np.zeros(self._variables.count, bool)
        for _ in range(tuning.GREEDY_PIECES):
            forms = list(self._grower.larger(form, (form,), none, tuning.GREEDY_GROWN, tuning.GREEDY_GREED))
            batch = self._fitted(forms, none, (*_START, (UNROUNDED, *tuning.BRIEF_GREEDY)))
            best = int(np.argmin(np.log(batch.losses) + parsimony * np.diff(batch.starts)))
            batch.losses[np.arange(len(forms)) != best] = math.inf
            self.fitter.fit(batch, none, REFIT)
            grown = self._some([batch.form(best)], 1)
            if not (grown and batch.losses[best] < loss * math.exp(-tuning.GREEDY_TOLL * parsimony)):
                break
            self._admit(batch)
            form, loss = grown[0], float(batch.losses[best])

    def _simplify(self, exact: Member) -> None:
        exact.visits += 1
        form, loose = exact.form, self._loose(exact.form)
        forms = [form, *self._some(smaller(form), tuning.SIMPLER)]
        forms += self._some(swapped(form, self._kinds), tuning.SWAPPED)
        if fitted_numbers(form) > 1:  # it may be the first terms of a series
            forms += self._grower.instead(form, tuning.EXCHANGES)
            self._sum_series(form)
        batch = self._fitted(forms, loose, _SIMPLIFY)
        batch.losses[batch.losses > tuning.NEARLY_EXACT] = math.inf
        self.fitter.fit(batch, loose, careful(self.fitter.rows))
        self._admit(batch)

    def _cut_back(self, form: Node, loose: np.ndarray) -> Node:
        """Without some part, which may only have stood in for the right one."""
        cuts = self._some(without_a_variable(form), int(self._rng.random() < tuning.KIN_TOO))
        batch = self._fitted(cuts + self._some(smaller(form), tuning.CUTS_TRIED), loose, _CUT)
        self._admit(batch)
        usable = np.flatnonzero(batch.losses < math.inf).tolist()
        return next(iter(self._some(map(batch.form, usable), 1)), form)

    def _loose(self, form: Node) -> np.ndarray:
        """The variables whose powers are fitted: those in use, and in every other step the rest."""
        used = np.any([node.powers for _, node in places(form) if node.powers], axis=0)
        chance = tuning.ALL_LOOSE / len(used) * (self._rng.random() < tuning.FREE_UNUSED)
        return ~self._variables.signed & (used | (self._rng.random(len(used)) < chance))

    def _fitted(self, forms: Sequence[Node], loose: np.ndarray, plan: Plan, tries: int = 1) -> Batch:
        batch = Batch(forms, len(loose))
        self.fitter.fit(batch, loose, plan, tries)
        return batch

    def _some(self, forms: Iterable[Node], count: int) -> list[Node]:
        listed = list(forms)
        chosen = (
            normalised(listed[i], self._variables.are_signed)
            for i in self._rng.permutation(len(listed))[:count]
        )
        return [form for form in chosen if form and self._is_real(form)]

    def _is_real(self, form: Node) -> bool:
        """Whether every signed variable has whole powers."""
        return not any(node.powers[j] % 1 for j in self._signed for _, node in places(form) if node.powers)

    def _is_sober(self, form: Node) -> bool:
        """Under noise, a huge power of something near 1 only ever stands in for a plainer form."""
        if self._noisy and any(abs(n.number) > tuning.MOST_REPEATS for _, n in places(form) if not n.powers):
            return False
        return fitted_numbers(form) <= max(1, self.fitter.rows // 2)

    def _admit(self, batch: Batch) -> None:
        for n in np.flatnonzero(batch.losses < math.inf).tolist():
            form = normalised(batch.form(n), self._variables.are_signed)
            if form and self._is_real(form) and self._is_sober(form):
                loss = max(self.fitter.floor, float(batch.losses[n]))
                known = self._pool.get(key := outline(form))
                if known is None:
                    self._pool[key] = Member(form, loss, complexity(form, self._centres, self._plain_within))
                    self.members.append(self._pool[key])
                elif loss < known.loss:
                    known.visits *= loss > tuning.RENEWED * known.loss
                    known.form, known.loss, known.complexity = (
                        form,
                        loss,
                        complexity(form, self._centres, self._plain_within),
                    )
