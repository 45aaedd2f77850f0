"""The search for what stands in the holes.

The weak form opens it. Then each good system in turn has each of its holes screened along its own trajectory,
and the best proposals are fitted by simulation. When that brings nothing new, the components are asked.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.dynamics.components import found_by_components
from udsr_dsl.dynamics.fitting import BRIEF, PULLS, Fitter, Trial, deviance_of
from udsr_dsl.dynamics.laws import Laws
from udsr_dsl.dynamics.meter import Meter
from udsr_dsl.dynamics.noise import correlation
from udsr_dsl.dynamics.prices import BITS_PER_DEVIANCE, TYPICAL_DIGITS, fit_bits, shape_bits
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.pruning import pruned, without_traces
from udsr_dsl.dynamics.references import AlongModel
from udsr_dsl.dynamics.screening import Proposal, Screen
from udsr_dsl.dynamics.starts import natural_sizes
from udsr_dsl.dynamics.terms import Filling, Terms, formula_of, key_of, merged, refilled, variations
from udsr_dsl.dynamics.vocabulary import Vocabulary
from udsr_dsl.formulas.fitting import mending
from udsr_dsl.formulas.fitting.formula import Formula

_REACH = 25.0  # bits behind the best, within which a system is fitted to the end and checked
_PROMISING = -6.0  # the least gain of a proposal that is fitted, in bits against the best
_BREADTH, _STONES = 5, 2  # the systems that are expanded before the search asks for help, and unlawful ones
_FITTED, _SHORT = 6, 3  # proposals of one screen that are fitted, and the terms of a short one
_TURNS = 3  # one step in so many starts from a short system, since on clean data any further term pays
_PRUNED_REACH = 60.0  # the same, within which the terms that do not pay are looked for
_THRIFTS = (0.0, 0.5, 1.5)  # a surcharge on each term, in bits for each row
_VARIED = 5  # terms at most, of a sum whose terms are each dropped and varied
_ROUNDS = 6  # steps for each hole between calls for help, since a long sum can always gain a little more
_PATIENCE, _PATIENCE_PER_HOLE = 6, 3  # steps without a gain, once there is nothing left to explain
_FIRST_HELP = 10_000  # evaluations for each hole, which double from round to round
_ROWS_PER_NUMBER = 2


@dataclass(frozen=True)
class Candidate:
    """One that is far behind is not checked, and so is not known to be lawful."""

    filling: Filling
    trial: Trial
    bits: float
    is_lawful: bool

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.is_lawful, self.bits

    @property
    def size(self) -> int:
        return sum(len(term.numbers) or 1 for terms in self.filling.values() for term in terms)


class Search:
    """`report` is called whenever the search has made a step."""

    def __init__(
        self, problem: Problem, meter: Meter, rng: np.random.Generator, report: Callable[[], None]
    ) -> None:
        self.problem, self.meter, self.rng, self.report = problem, meter, rng, report
        self.laws = Laws(problem)
        first = problem.first_guess()
        self.defaults = merged(first, natural_sizes(problem, problem.completed(first)))
        self.vocabularies = {hole.name: Vocabulary(problem, hole, self.defaults) for hole in problem.holes}
        self.is_free = all(one.is_free for one in self.vocabularies.values())
        self.pool: dict[Hashable, Candidate] = {}
        self.best: Candidate | None = None
        self._tried: dict[Hashable, float] = {}  # the bits that were promised for it
        self._expanded: dict[Hashable, dict[str, list[Proposal]]] = {}
        self.first_screens: dict[str, Screen] = {}
        self._helped, self._steps, self._improved_at = 0, 1, 0

    @property
    def ranked(self) -> list[Candidate]:
        return sorted(self.pool.values(), key=lambda one: one.bits)

    @property
    def _bar(self) -> float:
        return self.best.bits if self.best else math.inf

    def offer(
        self,
        filling: Filling,
        around: Formula,
        pull: float,
        promised: float = math.inf,
        is_stone: bool = False,
    ) -> None:
        """Fit a system, unless it was tried with as good a promise. A stone is fitted however long it is."""
        key, problem = key_of(filling), self.problem
        is_stale = key in self._tried and promised > min(self._tried[key], self._bar) - 2
        if is_stale or (self.meter.reason and self.best):
            return
        self._tried[key] = promised
        formula = formula_of(problem, filling, merged(self.defaults, around))
        count = sum(len(term.numbers) for terms in filling.values() for term in terms)
        if count > max(1, len(problem.noise.values) / _ROWS_PER_NUMBER):
            return
        fitter = Fitter(problem, formula, self.meter.spend)
        room = self._bar + _REACH - shape_bits(problem, filling) - TYPICAL_DIGITS / 2 * count
        room = math.inf if is_stone else room
        trial = fitter.fit(fitter.start, pull, BRIEF, room / BITS_PER_DEVIANCE)
        is_lost = not trial or (promised < self._bar and BITS_PER_DEVIANCE * trial.deviance > room)
        if is_lost and pull < PULLS[1] and (steadier := fitter.fit(fitter.start, PULLS[1], BRIEF)):
            trial = min(filter(None, (trial, steadier, fitter.released(steadier, BRIEF))), key=deviance_of)
        if not trial:
            return
        if self.is_free and (bare := without_traces(filling, fitter, trial)):
            self.offer(bare, trial.formula, trial.pull, self._bar - _REACH)
        elif (
            (found := self._keep(filling, fitter, trial))
            and self.is_free
            and found.bits < self._bar + _PRUNED_REACH
        ):
            gain, shorter, around = pruned(found.filling, fitter, found.trial)
            is_whole = all(shorter[name] or not one.is_linear for name, one in self.vocabularies.items())
            if gain > 0 and is_whole and found.bits - gain < self._bar - _PROMISING:
                self.offer(shorter, around, found.trial.pull, found.bits - gain)

    def _keep(self, filling: Filling, fitter: Fitter, trial: Trial) -> Candidate | None:
        def judged(trial: Trial, is_lawful: bool = False) -> Candidate:
            own = refilled(self.problem, filling, trial.formula)
            return Candidate(own, trial, shape_bits(self.problem, own) + fit_bits(fitter, trial), is_lawful)

        found, key = judged(trial), key_of(filling)
        if found.bits < self._bar + _REACH:
            found = judged(trial := self._at_best_pull(fitter, trial))
        if found.bits < self._bar + _REACH:
            if not self.laws.keeps_form(trial.formula):
                return None
            if not self.laws.verdicts(trial, prove=False):
                found = replace(found, is_lawful=True)
            elif found.bits < self._bar and (mended := self.laws.mended(fitter, trial, mending.BRIEF)):
                found = judged(mended, is_lawful=True)
        if key not in self.pool or found.rank < self.pool[key].rank:
            self.pool[key] = found
            self._improved_at = (
                self._steps if found.is_lawful and found.bits < self._bar - 1 else self._improved_at
            )
            self.best = found if found.is_lawful and found.bits < self._bar else self.best
        return found

    def _at_best_pull(self, fitter: Fitter, trial: Trial) -> Trial:
        """A pull lets noise in and keeps a wrong model on course, so the right one does best without."""
        trial = fitter.fit(trial, trial.pull, BRIEF._replace(steps=2 * BRIEF.steps)) or trial
        for pull in (pull for pull in PULLS if pull < trial.pull):
            weaker = fitter.fit(trial, pull, BRIEF, trial.deviance + 2)
            if not weaker or weaker.deviance > trial.deviance + 2:
                break
            trial = weaker
        return trial

    def shortlist(self, name: str, screen: Screen, least: float, filling: Filling) -> list[Proposal]:
        """The leads that promise most, and the best of each tier, among those that the rules admit.

        Until the data are explained, a screen can err, so the best of each short size is taken on trust.
        """
        vocabulary, sizes = self.vocabularies[name], set(() if self._is_explained else range(1, _SHORT + 1))
        positive = [
            leaf for leaf, symbol in vocabulary.leaves.items() if screen.calls[0][symbol.name].min() > 0
        ]
        wanted, found, others = _FITTED, dict[Hashable, Proposal](), key_of({**filling, name: ()})
        for lead in screen.leads():
            key, count = others.union((name, shape) for shape in lead.shapes), len(lead.shapes)
            is_new = key not in self._tried or lead.gain > least - _PROMISING + 2
            is_promising = (
                is_new
                and lead.gain > least
                and (wanted > 0 or all(x.tier != lead.tier for x in found.values()))
            )
            if key in found or not (is_promising or count in sizes) or (self.meter.reason and found):
                continue
            if terms := vocabulary.admitted((proposal := lead.proposal()).terms, positive):
                found[key], wanted = proposal._replace(terms=terms), wanted - is_promising
                sizes.discard(count)
        return list(found.values())

    def offer_together(self, lists: Mapping[str, Sequence[Proposal]], around: Formula, pull: float) -> None:
        """One wrong rate can hide that another is right. So all holes change at once, with like thrift."""
        for thrift in _THRIFTS:
            price = thrift * len(self.problem.noise.values) / len(self.problem.system.outputs)
            picks = {
                name: max(each, key=lambda x: x.gain - price * len(x.terms)) for name, each in lists.items()
            }
            if self.verdict() != "exact":
                self.offer({name: one.terms for name, one in picks.items()}, around, pull)

    def _expand(self, parent: Candidate, name: str) -> None:
        problem, trial, vocabulary = self.problem, parent.trial, self.vocabularies[name]
        screen = Screen(AlongModel(problem, trial), vocabulary, parent.filling)
        least = parent.bits - min(self._bar, parent.bits) + _PROMISING
        lists = self._expanded.setdefault(key_of(parent.filling), {})
        lists[name] = self.shortlist(name, screen, least, parent.filling)
        for proposal in lists[name]:
            filling = {**refilled(problem, parent.filling, proposal.around), name: proposal.terms}
            self.offer(filling, proposal.around, trial.pull, parent.bits - proposal.gain)
        if 1 < len(lists) == len(self.vocabularies) and all(lists.values()) and not self.verdict():
            self.offer_together(lists, trial.formula, trial.pull)
        for terms in _neighbours(parent.filling[name]) if len(parent.filling[name]) <= _VARIED else ():
            if (admitted := vocabulary.admitted(terms)) is not None:
                self.offer({**parent.filling, name: admitted}, trial.formula, trial.pull)

    def _share_out(self, parent: Candidate, name: str) -> None:
        """A per-group param that is not in use yet takes the place of each coefficient in turn."""
        vocabulary, terms, formula = self.vocabularies[name], parent.filling[name], parent.trial.formula
        for param, i in itertools.product(vocabulary.per_group, range(len(terms))):
            if terms[i].has_coefficient and param not in formula.groups:
                groups = {**formula.groups, param: terms[i].numbers[:1] * len(self.problem.courses.labels)}
                if admitted := vocabulary.admitted((*terms[:i], terms[i].scaled_by(param), *terms[i + 1 :])):
                    self.offer(
                        {**parent.filling, name: admitted}, replace(formula, groups=groups), parent.trial.pull
                    )

    def _next(self) -> tuple[Candidate, str] | None:
        """After the best come the closest fit, the best of each smaller size, and the runners-up."""
        ranked = self.ranked
        lawful = [one for one in ranked if one.is_lawful][: _BREADTH * (1 + self._helped)]
        stones = [one for one in ranked[:_STONES] if not one.is_lawful]
        closest = sorted(ranked, key=lambda one: one.trial.deviance)[:1]
        by_size = {one.size: one for one in reversed(ranked) if one.size < ranked[0].size}
        smaller = [by_size[size] for size in sorted(by_size) if size >= len(self.vocabularies)]
        is_explained = self._is_explained
        lawful = lawful[:1] if is_explained and self.verdict() == "exact" and not self._helped else lawful
        order = [*lawful[:1], *([] if is_explained else [*closest, *smaller]), *lawful[1:], *stones]
        order = [*smaller[:_BREADTH], *order] if self._steps % _TURNS == 0 and not is_explained else order
        self._steps += 1
        for parent, name in itertools.product(order, self.vocabularies):
            if name not in self._expanded.get(key_of(parent.filling), ()):
                return parent, name
        return None

    def descend(self, rounds: int = _ROUNDS) -> None:
        """Until the best systems have no better neighbour, or for so many steps for each hole.

        Once the best leaves nothing to explain, it goes on as long as that keeps changing.
        """
        holes, first = len(self.vocabularies), self._steps

        def is_over() -> bool:
            if self.verdict():
                return self._steps >= max(first, self._improved_at) + _PATIENCE + _PATIENCE_PER_HOLE * holes
            return self._steps >= first + rounds * holes * (1 + self._helped)

        while not (self.meter.reason or is_over()) and (step := self._next()):
            self._share_out(*step)
            self._expand(*step)
            self.report()

    def ask_components(self) -> bool:
        """False if there is no hole that they could search."""
        holes = {name: one for name, one in self.vocabularies.items() if not one.is_linear}
        for position, (name, vocabulary) in enumerate(holes.items()):
            parent = self.best or next(iter(self.ranked), None)
            if self.meter.reason or not (parent or name in self.first_screens):
                continue
            screen = (
                Screen(AlongModel(self.problem, parent.trial), vocabulary, parent.filling)
                if parent
                else self.first_screens[name]
            )
            evaluations, shares = _FIRST_HELP * 2**self._helped, len(holes) - position + 1
            for terms in found_by_components(vocabulary, screen, self.meter, evaluations, shares):
                if parent:
                    self.offer({**parent.filling, name: terms}, parent.trial.formula, parent.trial.pull)
                elif len(self.vocabularies) == 1:
                    self.offer({name: terms}, self.defaults, PULLS[1])
            self.report()
        self._helped += 1
        return bool(holes and self.pool)

    @property
    def _is_explained(self) -> bool:
        """A long sum that is exact may only be a series for a short one."""
        is_long = self.best and max(map(len, self.best.filling.values())) > _SHORT
        return self.verdict() == "noise" or (self.verdict() == "exact" and not is_long)

    def verdict(self) -> str | None:
        """ "exact" or "noise" if the best system leaves nothing to explain."""
        if not self.best:
            return None
        trial, noise = self.best.trial, self.problem.noise
        if noise.is_exact(trial.predicted) and not trial.pull:
            return "exact"
        residuals = noise.residuals(trial.predicted)
        is_plain = not correlation(self.problem.courses, residuals)[1] and trial.pull < PULLS[2]
        return "noise" if is_plain else None

    def restart(self, problem: Problem, kept: Iterable[tuple[Filling, Formula, float]]) -> None:
        """Under other noise or on other courses, from these systems and their pulls."""
        self.problem, self.pool, self.best, self._tried, self._expanded = problem, {}, None, {}, {}
        self.laws = Laws(problem)
        for filling, around, pull in kept:
            self.offer(filling, around, pull)


def _neighbours(terms: Terms) -> Iterator[Terms]:
    for i, term in enumerate(terms):
        yield terms[:i] + terms[i + 1 :]
        yield from ((*terms[:i], other, *terms[i + 1 :]) for other in variations(term))
