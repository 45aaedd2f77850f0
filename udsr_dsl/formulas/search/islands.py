"""A search on several cores: islands that search side by side, in threads, and share their finalists.

The home island has the first round to itself, on the caller's thread and with every job screening for it.
Many searches end there, and those never pay for a second island.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from udsr_dsl.expression.tree import Expr
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search.archive import Finalist
from udsr_dsl.formulas.search.budget import Budget
from udsr_dsl.formulas.search.loop import Reason
from udsr_dsl.formulas.search.migration import Letter, Mail
from udsr_dsl.formulas.search.race import Race
from udsr_dsl.formulas.search.state import Standing
from udsr_dsl.formulas.space.space import Space

MOST_ISLANDS = 4  # each holds the GIL for about a fifth of its time, so more would only queue for it
_LEAST_SHARE = 50_000  # evaluations that make an island worth having
_LONGEST_OPENING = 60_000  # evaluations
_SPENT = ("time", "evaluations")  # any other reason to stop holds for every island


class Islands:
    """The archive of `home`, which fits with `scorer`, ends up with the best of all."""

    def __init__(
        self, scorer: Scorer, rng: np.random.Generator, jobs: int, before: Standing | None = None
    ) -> None:
        self._space, self._rng, self._jobs, self._before = scorer.space, rng, jobs, before or Standing()
        self.scorer = scorer
        self.home = Race(scorer, rng, before=before)
        self._abroad: list[Standing] = []
        self.home.whole.load_kernels()
        self._scorers, self._races = [self.scorer], [self.home]
        self._guesses: list[tuple[Expr, Formula]] = []

    @property
    def evaluations(self) -> int:
        """Since `before`."""
        abroad = sum(standing.evaluations - self._before.evaluations for standing in self._abroad)
        return abroad + sum(race.evaluations for race in self._races)

    def standing(self) -> Standing:
        """Of islands elsewhere, the one with the shortest description passes on all but its finalists."""
        own = self.home.standing()
        lead = min(self._abroad, key=lambda standing: standing.bits, default=own)
        evaluations = self._before.evaluations + self.evaluations
        return replace(
            lead,
            powers_admitted=any(standing.powers_admitted for standing in (own, *self._abroad)),
            front=own.front,
            contenders=own.contenders,
            misshapen=own.misshapen,
            evaluations=evaluations,
        )

    def absorb(self, standings: Sequence[Standing]) -> None:
        """Take in what islands elsewhere, which also started from `before`, have found."""
        self._abroad += standings
        archive = self.home.whole.archive
        archive.adopt(
            finalist for standing in standings for finalist in (*standing.front, *standing.contenders[:1])
        )
        archive.misshapen = min([archive.misshapen, *(standing.misshapen for standing in standings)])

    def start_from(self, guess: Expr, fitted: Formula) -> None:
        self._guesses.append((guess, fitted))
        self.home.whole.start_from(guess, fitted)

    def open(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason | None:
        """Search for as long as that needs no controller, and say why if that was all."""
        while self.home.whole.opening and self.home.evaluations < _LONGEST_OPENING:
            if reason := self.home.advance(budget, watch):
                return reason
        return None

    def load_controller(self) -> None:
        with _one_torch_thread(self._space):
            self.home.whole.load_controller()

    def run(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason:
        """Search until there is a reason to stop. `watch` is called on this thread only."""
        with _one_torch_thread(self._space):
            reason = self.home.advance(budget, watch)
            if not reason and (count := self._islands_for(budget)) > 1:
                self._settle(count)
                return self._run_together(budget, watch)
            while not reason:
                reason = self.home.advance(budget, watch)
        return reason

    def _islands_for(self, budget: Budget) -> int:
        """Without GP, other islands could only repeat the controller's learning, or dilute `powers`."""
        pipeline = self._space.spec.pipeline
        if (
            self._jobs == 1
            or ((pipeline.dsr or pipeline.powers) and not pipeline.gp)
            or self._space.census(False).expressions
        ):
            return 1
        return int(min(self._jobs, MOST_ISLANDS, (budget.evaluations - self.evaluations) / _LEAST_SHARE))

    def _settle(self, count: int) -> None:
        self.scorer.threads, *threads = (len(range(i, self._jobs, count)) for i in range(count))
        for jobs, rng in zip(threads, self._rng.spawn(count - 1), strict=True):
            self._scorers.append(scorer := self.scorer.fork(jobs))
            self._races.append(race := Race(scorer, rng, False, Standing(controller=self._before.controller)))
            race.whole.load_controller()
            for guess in self._guesses:
                race.whole.start_from(*guess)

    def _run_together(self, budget: Budget, watch: Callable[[], None] | None) -> Reason:
        count, archive = len(self._races), self.home.whole.archive
        mail = Mail(count, counted=budget.ends == math.inf)
        ours = theirs = replace(budget, recalls=(*budget.recalls, mail.recall))
        if budget.evaluations < math.inf:
            theirs = replace(theirs, evaluations=(budget.evaluations - self.evaluations) // count)
            ours = replace(ours, evaluations=budget.evaluations - (count - 1) * theirs.evaluations)
        home, *others = (_Island(i, race, mail, archive.front) for i, race in enumerate(self._races))
        with ThreadPoolExecutor(count - 1, "udsr-island") as pool:
            try:
                abroad = [pool.submit(island.run, theirs) for island in others]
                reasons = [home.run(ours, watch), *(future.result() for future in abroad)]
            finally:
                mail.abandon()
        archives = [race.whole.archive for race in self._races[1:]]
        archive.adopt(finalist for other in archives for finalist in other.front)
        archive.misshapen = min(archive.misshapen, *(other.misshapen for other in archives))
        if archive.exact:
            return "exact"
        return min(reasons, key=lambda reason: _SPENT.index(reason) if reason in _SPENT else -1)

    def close(self) -> None:
        for race, scorer in zip(self._races, self._scorers, strict=False):
            race.close()
            scorer.close()


class _Island:
    """A race that writes to the others after each round. All of them begin with the finalists `known`."""

    def __init__(self, number: int, race: Race, mail: Mail, known: Iterable[Finalist]) -> None:
        self._number, self._race, self._mail = number, race, mail
        self._archive, self._known, self._origin = race.whole.archive, list(known), race.evaluations

    def run(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason:
        try:
            with _one_torch_thread(self._race.whole.space):
                return self._search(budget, watch)
        except BaseException:
            self._mail.abandon()
            raise

    def _search(self, budget: Budget, watch: Callable[[], None] | None) -> Reason:
        self._learn(self._known)
        while not (reason := self._race.advance(budget, watch)):
            self._write(None)
            letters = self._mail.collect(self._number)
            self._learn(finalist for letter in letters for finalist in letter.finalists)
            if any(letter.decisive for letter in letters):
                budget = replace(budget, ends=-math.inf)
        self._write(reason)
        return reason

    def _learn(self, finalists: Iterable[Finalist]) -> None:
        self._archive.adopt(finalists)
        self._known = list(self._archive.front)

    def _write(self, reason: Reason | None) -> None:
        news = tuple(f for f in self._archive.front if not any(f is known for known in self._known))
        sent, decisive = self._race.evaluations - self._origin, bool(reason) and reason not in _SPENT
        self._mail.send(Letter(self._number, sent, news, bool(reason), decisive))


@contextmanager
def _one_torch_thread(space: Space) -> Iterator[None]:
    """The network is too small to gain from threads, and their number would change its sums."""
    if not space.spec.pipeline.needs_torch:
        yield
        return
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
