"""The local search: keep a pool of fitted forms, and try the neighbours of a promising one."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from udsr_dsl.powers.descent import BRACKETS, EVERYTHING, NEW, OLD, SCALES, UNROUNDED, WAVES
from udsr_dsl.powers.fitter import ROUND, ROUND_BOLDLY, SIZES, Batch, Fitter, Plan
from udsr_dsl.powers.form import KIND, SUM, Node, complexity, factor, outline, places, term
from udsr_dsl.powers.growth import Grower
from udsr_dsl.powers.pieces import Pieces
from udsr_dsl.powers.reshaping import normalised, smaller, swapped
from udsr_dsl.powers.variables import Variables

import os
P = eval(os.environ.get("P", "{}"))
_GROWN, _RESHAPED, _SETTLED = P.get("grown", 18), P.get("resh", 10), P.get("settled", 2)  # forms, for each parent
_HIGHEST_PARSIMONY = P.get("pars", 2.0)
_FATIGUE = P.get("fat", 3)
_ALL_LOOSE = 12  # with more variables than this, only a few beyond those in use are given powers

_START: Plan = ((SIZES, 0, 0), (SCALES, 1, 1e-9))
REFIT: Plan = ((UNROUNDED, 15, 1e-6),)


def settling(rows: int) -> Plan:
    """Fit everything, and round what so many rows allow."""
    return ((EVERYTHING, 20, 1e-5), (ROUND, rows, 0), *REFIT)


@dataclass
class Member:
    form: Node
    loss: float
    complexity: float
    visits: int = 0


class Explorer:
    """Searches on one sample, from the given forms and the plainest ones."""

    def __init__(
        self,
        variables: Variables,
        fitter: Fitter,
        kinds: Collection[int],
        rng: np.random.Generator,
        seeds: Sequence[Node] = (),
    ) -> None:
        self._variables, self.fitter, self._kinds, self._rng = variables, fitter, kinds, rng
        self._grower = Grower(fitter, Pieces(variables, fitter.sample, kinds, rng), kinds, rng)
        self._centres = tuple(variables.centres.tolist())
        self._pool: dict[object, Member] = {}
        self.members: list[Member] = []
        constant, positive = factor(SUM, 1.0, term(1.0, (0.0,) * variables.count)), ~variables.signed
        for loose in (np.zeros_like(positive), positive):
            self._admit(self._fitted([constant], loose, (*_START, *settling(fitter.rows))))
        self._admit(self._fitted(seeds, positive, REFIT))

    def _fitted(self, forms: Sequence[Node], loose: np.ndarray, plan: Plan, tries: int = 1) -> Batch:
        batch = Batch(forms, len(loose))
        self.fitter.fit(batch, loose, plan, tries)
        return batch

    def _admit(self, batch: Batch) -> None:
        for n in np.flatnonzero(batch.losses < math.inf).tolist():
            if (form := normalised(batch.form(n))) and self._is_real(form):
                loss = max(self.fitter.floor, float(batch.losses[n]))
                known = self._pool.get(key := outline(form))
                if known is None:
                    self._pool[key] = Member(form, loss, complexity(form, self._centres))
                    self.members.append(self._pool[key])
                elif loss < known.loss:
                    known.visits *= loss > 0.9 * known.loss
                    known.form, known.loss, known.complexity = form, loss, complexity(form, self._centres)

    def _is_real(self, form: Node) -> bool:
        signed = np.flatnonzero(self._variables.signed).tolist()
        return not signed or not any(node.powers[j] % 1 for _, node in places(form) if node.powers for j in signed)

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

    @property
    def exact(self) -> Member | None:
        exact = [member for member in self.members if member.loss <= self.fitter.floor]
        return min(exact, key=lambda member: member.complexity, default=None)

    def _loose(self, form: Node) -> np.ndarray:
        used = np.any([node.powers for _, node in places(form) if node.powers], axis=0)
        chance = min(1.0, _ALL_LOOSE / len(used)) * (self._rng.random() < P.get("loose", 0.5))
        return ~self._variables.signed & (used | (self._rng.random(len(used)) < chance))

    def _some(self, forms: Iterable[Node], count: int) -> list[Node]:
        listed = list(forms)
        chosen = (normalised(listed[i]) for i in self._rng.permutation(len(listed))[:count])
        return [form for form in chosen if form and self._is_real(form)]

    def _parent(self) -> tuple[Member, float]:
        """Each step draws its own price of complexity, and a form that has been tried often gives way."""
        losses = [member.loss for member in self.members]
        highest = min(_HIGHEST_PARSIMONY, max(0.03, math.log(losses[0] / min(losses)) / (12 if self.fitter.rows > 64 else 4)))
        lowest = min(highest, P.get("low", 28) / self.fitter.rows * (0.12 if self.fitter.rows > 64 else 1))
        parsimony = lowest * (highest / lowest) ** self._rng.random()
        return min(
            self.members,
            key=lambda m: math.log(m.loss) + parsimony * (m.complexity + _FATIGUE * math.sqrt(m.visits)),
        ), parsimony

    def _simplify(self, exact: Member) -> None:
        exact.visits += 1
        loose = self._loose(exact.form)
        forms = [exact.form, *self._some(smaller(exact.form), 30), *self._some(swapped(exact.form, self._kinds), 20)]
        batch = self._fitted(forms, loose, (*_START, (UNROUNDED, 6, 1e-4), (EVERYTHING, 10, 1e-5)))
        batch.losses[batch.losses > 1e-10] = math.inf
        self.fitter.fit(batch, loose, settling(self.fitter.rows))
        self._admit(batch)

    def _cut_back(self, form: Node, loose: np.ndarray) -> Node:
        """Without some part, which may only have stood in for the right one."""
        plan = (*_START, (OLD, 8, 1e-3), (ROUND_BOLDLY, 3, 0), (UNROUNDED, 5, 1e-5))
        batch = self._fitted(self._some(smaller(form), 2), loose, plan)
        self._admit(batch)
        usable = np.flatnonzero(batch.losses < math.inf).tolist()
        return next(iter(self._some(map(batch.form, usable), 1)), form)

    def step(self) -> None:
        if exact := self.exact:
            self._simplify(exact)
            return
        (parent, parsimony), rng = self._parent(), self._rng
        form, loose = parent.form, self._loose(parent.form)
        if parent.visits and rng.random() < P.get("kick", 0.4):
            form = self._cut_back(form, loose)
        reshaped = _RESHAPED // (1 + parent.visits * (form is parent.form))
        forms = self._some(smaller(form), reshaped // 2) if reshaped > 1 else []
        forms += self._some(swapped(form, self._kinds), reshaped) if reshaped > 1 else []
        relatives = parent.form, min(self.members, key=lambda m: math.log(m.loss) + 0.3 * m.complexity).form
        forms += self._grower.larger(form, relatives, loose, _GROWN)
        parent.visits += 1
        plan, scope = [*_START, (OLD, P.get("s1", 6), 1e-3)], OLD
        if rng.random() < P.get("dense", 0.6):
            plan.append((OLD | NEW, P.get("s2", 9), 1e-3))
            scope = OLD | NEW | BRACKETS * (rng.random() < 0.5) | WAVES * (rng.random() < 0.2)
        else:
            plan[-1] = (OLD, 14, 1e-3)
        batch = self._fitted(forms, loose, plan, 1 + (rng.random() < 0.4))
        sizes = np.add.reduceat(np.where(batch.tables[:, KIND] == SUM, -0.3, 1.0), batch.starts[:-1])
        gains = np.log(batch.losses + self.fitter.floor) + P.get("w", 1.5) * parsimony * sizes
        order = np.argsort(gains, kind="stable")
        repeats = np.flatnonzero(np.abs(np.diff(gains[order], prepend=-math.inf)) < 1e-3)
        batch.losses[np.setdiff1d(order, np.delete(order, repeats)[:_SETTLED])] = math.inf
        self.fitter.fit(batch, loose, [(scope, P.get("s3", 20), 1e-4)])
        for rows in (self.fitter.rows / 2, 3):
            self.fitter.fit(batch, loose, [(scope if rows > 3 else UNROUNDED, 0, 0), (ROUND_BOLDLY, rows, 0), (UNROUNDED, 8, 1e-6)])
            self._admit(batch)
