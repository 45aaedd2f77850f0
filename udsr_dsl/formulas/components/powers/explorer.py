"""The local search: keep a pool of fitted forms, and try the neighbours of a promising one."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from udsr_dsl.formulas.components.powers.descent import (
    BRACKETS,
    EVERYTHING,
    NEW,
    OLD,
    SCALES,
    UNROUNDED,
    WAVES,
)
from udsr_dsl.formulas.components.powers.fitter import ROUND, ROUND_BOLDLY, SIZES, Batch, Fitter, Plan
from udsr_dsl.formulas.components.powers.form import (
    KIND,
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
from udsr_dsl.formulas.components.powers.reshaping import normalised, smaller, swapped
from udsr_dsl.formulas.components.powers.variables import Variables

_GROWN, _RESHAPED, _FINISHED = 18, 10, 2  # forms, in each step
_CLIMBED = 5
_ROUGH = 0.03  # of the loss of a constant; such a fit needs many more pieces
_FATIGUE = 3.0  # the complexity that a first visit adds to a form's
_ALL_LOOSE = 12  # with more variables than this, only a few beyond those in use are given powers

_START: Plan = ((SIZES, 0, 0), (SCALES, 1, 1e-9))
REFIT: Plan = ((UNROUNDED, 15, 1e-6),)


def careful(rows: int) -> Plan:
    """Fit everything, and round what so many rows allow."""
    return ((EVERYTHING, 20, 1e-5), (ROUND, rows, 0), *REFIT)


@dataclass
class Member:
    form: Node
    loss: float
    complexity: float
    visits: int = 0


class Explorer:
    """Searches on one sample, from a constant, a single power law and the `seeds`.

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
    ) -> None:
        self._variables, self.fitter, self._kinds, self._rng, self._noisy = (
            variables,
            fitter,
            kinds,
            rng,
            noisy,
        )
        self._grower = Grower(fitter, Pieces(variables, fitter.sample, kinds, rng), kinds, rng)
        self._centres, self._signed = (
            tuple(variables.centres.tolist()),
            np.flatnonzero(variables.signed).tolist(),
        )
        self._pool: dict[object, Member] = {}
        self.members: list[Member] = []
        constant, positive = factor(SUM, 1.0, term(1.0, (0.0,) * variables.count)), ~variables.signed
        self.members.append(Member(constant, fitter.spread, complexity(constant, self._centres)))
        self._admit(self._fitted([constant], positive, (*_START, *careful(fitter.rows))))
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

    def rivals(self, count: int) -> list[Member]:
        """The simplest members that these rows can hardly tell from the best. More rows may."""
        bar = min(member.loss for member in self.members) * (1 + 20 / self.fitter.rows)
        return sorted((m for m in self.members if m.loss < bar), key=lambda m: m.complexity)[:count]

    def step(self) -> None:
        if exact := self.exact:
            self._simplify(exact)
            return
        parent, parsimony = self._parent()
        form, loose = parent.form, self._loose(parent.form)
        if parent.visits and self._rng.random() < 0.4:
            form = self._cut_back(form, loose)
        if self._noisy and self._rng.random() < (0.6 if parent.loss > _ROUGH * self.fitter.spread else 0.15):
            parent.visits += 1
            self._climb(form, parent.loss if form is parent.form else math.inf, parsimony)
            return
        reshaped = _RESHAPED // (1 + parent.visits * (form is parent.form))
        forms = self._some(smaller(form), reshaped // 2) if reshaped > 1 else []
        forms += self._some(swapped(form, self._kinds), reshaped) if reshaped > 1 else []
        accurate = min(self.members, key=lambda m: math.log(m.loss) + 0.3 * m.complexity)
        forms += self._grower.larger(form, (parent.form, accurate.form), loose, _GROWN)
        parent.visits += 1
        self._race(forms, loose, parsimony)

    def _parent(self) -> tuple[Member, float]:
        """Each step draws its own price of complexity, and a form that has been tried often gives way."""
        gained = math.log(self.fitter.spread / min(member.loss for member in self.members))
        highest = min(2.0, max(0.03, gained / (12 if self._noisy else 4)))
        lowest = min(highest, 2.5 / self.fitter.rows if self._noisy else 0.4)
        parsimony = lowest * (highest / lowest) ** self._rng.random()

        def cost(member: Member) -> float:
            return math.log(member.loss) + parsimony * (member.complexity + _FATIGUE * member.visits**0.5)

        return min(self.members, key=cost), parsimony

    def _race(self, forms: Sequence[Node], loose: np.ndarray, parsimony: float) -> None:
        """Fit all briefly, and the best to the end. Those are admitted partly rounded, and wholly."""
        rng, scope, plan = self._rng, OLD, [*_START, (OLD, 14, 1e-3)]
        if rng.random() < 0.6:
            plan[-1:] = (OLD, 6, 1e-3), (OLD | NEW, 9, 1e-3)
            scope = OLD | NEW | BRACKETS * (rng.random() < 0.5) | WAVES * (rng.random() < 0.2)
        batch = self._fitted(forms, loose, plan, 1 + (rng.random() < 0.4))
        # A bracket and its anchor together count for less than any other node.
        sizes = np.add.reduceat(np.where(batch.tables[:, KIND] == SUM, -0.3, 1.0), batch.starts[:-1])
        costs = np.log(batch.losses + self.fitter.floor) + 1.5 * parsimony * sizes
        order = np.argsort(costs, kind="stable")
        distinct = order[np.diff(costs[order], prepend=-math.inf) > 1e-3]
        batch.losses[np.setdiff1d(order, distinct[:_FINISHED])] = math.inf
        for fit, rows in (((scope, 20, 1e-4), self.fitter.rows / 2), ((UNROUNDED, 0, 0), 3)):
            self.fitter.fit(batch, loose, (fit, (ROUND_BOLDLY, rows, 0), (UNROUNDED, 8, 1e-6)))
            self._admit(batch)

    def _climb(self, form: Node, loss: float, parsimony: float) -> None:
        """Add piece after piece while that pays, trying few each time and fitting coefficients only."""
        none = np.zeros(self._variables.count, bool)
        for _ in range(_CLIMBED):
            forms = list(self._grower.larger(form, (form,), none, 5, greed=5.0))
            batch = self._fitted(forms, none, (*_START, (UNROUNDED, 4, 1e-3)))
            best = int(np.argmin(np.log(batch.losses) + parsimony * np.diff(batch.starts)))
            batch.losses[np.arange(len(forms)) != best] = math.inf
            self.fitter.fit(batch, none, REFIT)
            grown = self._some([batch.form(best)], 1)
            if not (grown and batch.losses[best] < loss * math.exp(-2 * parsimony)):
                break
            self._admit(batch)
            form, loss = grown[0], float(batch.losses[best])

    def _simplify(self, exact: Member) -> None:
        exact.visits += 1
        form, loose = exact.form, self._loose(exact.form)
        forms = [form, *self._some(smaller(form), 30), *self._some(swapped(form, self._kinds), 20)]
        batch = self._fitted(forms, loose, (*_START, (UNROUNDED, 6, 1e-4), (EVERYTHING, 10, 1e-5)))
        batch.losses[batch.losses > 1e-10] = math.inf
        self.fitter.fit(batch, loose, careful(self.fitter.rows))
        self._admit(batch)

    def _cut_back(self, form: Node, loose: np.ndarray) -> Node:
        """Without some part, which may only have stood in for the right one."""
        plan = (*_START, (OLD, 8, 1e-3), (ROUND_BOLDLY, 3, 0), (UNROUNDED, 5, 1e-5))
        batch = self._fitted(self._some(smaller(form), 2), loose, plan)
        self._admit(batch)
        usable = np.flatnonzero(batch.losses < math.inf).tolist()
        return next(iter(self._some(map(batch.form, usable), 1)), form)

    def _loose(self, form: Node) -> np.ndarray:
        """The variables whose powers are fitted: those in use, and in every other step the rest."""
        used = np.any([node.powers for _, node in places(form) if node.powers], axis=0)
        chance = _ALL_LOOSE / len(used) * (self._rng.random() < 0.5)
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

    def _admit(self, batch: Batch) -> None:
        for n in np.flatnonzero(batch.losses < math.inf).tolist():
            form = normalised(batch.form(n), self._variables.are_signed)
            if form and self._is_real(form) and fitted_numbers(form) <= max(1, self.fitter.rows // 2):
                loss = max(self.fitter.floor, float(batch.losses[n]))
                known = self._pool.get(key := outline(form))
                if known is None:
                    self._pool[key] = Member(form, loss, complexity(form, self._centres))
                    self.members.append(self._pool[key])
                elif loss < known.loss:
                    known.visits *= loss > 0.9 * known.loss
                    known.form, known.loss, known.complexity = form, loss, complexity(form, self._centres)
