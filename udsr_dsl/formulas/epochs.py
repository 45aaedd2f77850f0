"""A search in legs, each of which starts afresh from the checkpoint that the one before it left.

Under a limit on evaluations alone, legs end at fixed counts whether or not the run is saved. A resumed run
therefore repeats an unbroken one exactly, although a checkpoint holds only a little of a search's state.
Under a time limit one leg runs to the end, and leaves checkpoints as it goes.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Expr
from udsr_dsl.family.request import INTERRUPTED, Progress, Request
from udsr_dsl.formulas.checkpoint import Checkpoint, from_record, to_record
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.results.conversion import as_declared
from udsr_dsl.formulas.results.evidence import Step
from udsr_dsl.formulas.results.summary import r2_text
from udsr_dsl.formulas.search.budget import Budget
from udsr_dsl.formulas.search.islands import MOST_ISLANDS, Islands
from udsr_dsl.formulas.search.loop import Reason
from udsr_dsl.formulas.search.state import Standing

if TYPE_CHECKING:
    from udsr_dsl.formulas.search.remote import RemoteIslands

# Evaluations of each island in a leg. Legs grow with the work done, since a new leg forgets what was tried.
SHORTEST_LEG, LONGEST_LEG = 100_000, 1_000_000
SHORTEST_REMOTE_LEG = 50_000
_WITH_AIF = 2.5  # times as long, because a new leg analyses the data again
_STREAM = 2


class Campaign:
    """`islands` are those of the current leg. `start` is when an unbroken search would have begun."""

    def __init__(
        self,
        scorer: Scorer,
        rng: np.random.Generator,
        request: Request,
        checkpoint: Checkpoint,
        remote: RemoteIslands | None,
    ) -> None:
        self._scorer, self._request, self._remote, self._checkpoint = scorer, request, remote, checkpoint
        self._space, self._counted = scorer.space, request.stop.seconds is None
        self.islands = (
            self._islands_from(checkpoint) if checkpoint.leg else Islands(scorer, rng, request.jobs)
        )
        if self._counted and checkpoint.leg and bool(checkpoint.remote) != bool(remote):
            where = "on" if checkpoint.remote else "without"
            request.say(
                f"this run began {where} a cluster, so its result will not be that of an unbroken one"
            )
        self.course = list(checkpoint.course)
        self.start = time.perf_counter() - checkpoint.seconds

    def _islands_from(self, checkpoint: Checkpoint) -> Islands:
        rng, jobs = np.random.default_rng([self._request.seed, _STREAM, checkpoint.leg]), self._request.jobs
        return Islands(self._scorer.fork(jobs), rng, jobs, checkpoint.standing)

    def run(self, guesses: Sequence[tuple[Expr, Formula]], seconds: float) -> str:
        """Search until `seconds` after `start`, and say why it stopped."""
        request = self._request
        with request.interruptible():
            while True:
                for guess in guesses:
                    self.islands.start_from(*guess)
                left = (request.stop.evaluations or math.inf) - self._checkpoint.standing.evaluations
                allowed = self._leg_length(left)
                if self._remote:
                    reason, spent = self._run_remotely(self._remote, guesses, allowed, seconds)
                else:
                    reason, spent = self._run_here(allowed, seconds), self.islands.evaluations
                self._report()
                # An exact fit that was found as the leg ended has not had its look for a simpler one.
                goes_on = spent < left and (
                    reason == "evaluations" or (reason == "exact" and spent >= allowed)
                )
                if request.interrupt.is_set() or not goes_on:
                    break
                self._next_leg()
            if not self._counted:
                self._save()
        return INTERRUPTED if request.interrupt.is_set() else reason

    def _leg_length(self, left: float) -> float:
        if not (self._counted or self._remote):
            return left
        islands = self._remote.recount() if self._remote else min(self._request.jobs, MOST_ISLANDS)
        shortest = SHORTEST_REMOTE_LEG if self._remote else SHORTEST_LEG
        factor = _WITH_AIF if self._space.spec.pipeline.aif else 1
        done = self._checkpoint.standing.evaluations
        length = int(min(max(islands * shortest * factor, done), islands * LONGEST_LEG))
        return length if left >= 1.5 * length else left

    def _run_here(self, allowed: float, seconds: float) -> Reason:
        def budget() -> Budget:
            return Budget(self.start + seconds, allowed, (self._request.interrupt,))

        if reason := self.islands.open(budget(), self._report):
            return reason
        paused = time.perf_counter()
        self.islands.load_controller()
        self.start += time.perf_counter() - paused  # importing torch is start-up
        return self.islands.run(budget(), self._report)

    def _run_remotely(
        self, remote: RemoteIslands, guesses: Sequence[tuple[Expr, Formula]], allowed: float, seconds: float
    ) -> tuple[Reason, int]:
        """The islands here only gather what the others found."""
        before = self.islands.standing()
        budget = Budget(self.start + seconds, allowed, (self._request.interrupt,))
        reason, standings = remote.run_leg(before, self._checkpoint.leg, guesses, budget, self._report)
        self.islands.absorb(standings)
        if reason == "exact" and not self.islands.home.whole.archive.exact:
            reason = "time" if time.perf_counter() >= budget.deadline else "evaluations"
        return reason, self.islands.evaluations

    def _next_leg(self) -> None:
        """Through the record, so that an unbroken run knows no more than a resumed one."""
        record = to_record(self._snapshot(), self._space.names)
        self._request.journal.save(record)
        self._checkpoint = from_record(record, self._space.names)
        self.islands.close()
        self.islands = self._islands_from(self._checkpoint)

    @property
    def standing(self) -> Standing:
        return self.islands.standing()

    def _snapshot(self) -> Checkpoint:
        seconds, leg = time.perf_counter() - self.start, self._checkpoint.leg + 1
        return Checkpoint(
            self.standing, leg, seconds, tuple(self.course), self._remote.islands if self._remote else 0
        )

    def _save(self) -> None:
        if self._request.journal.saves:
            self._request.journal.save(to_record(self._snapshot(), self._space.names))

    def _report(self) -> None:
        seconds, line = time.perf_counter() - self.start, ""
        evaluations = self._checkpoint.standing.evaluations + self.islands.evaluations
        if front := self.islands.home.whole.archive.front:
            best = front[-1]
            text = to_text(as_declared(best.formula.filled(), self._space.spec), 4)
            line = f"R² {r2_text(1 - best.loss)}  {text}"
            if not self.course or best.loss < self.course[-1].loss:
                self.course.append(Step(seconds, evaluations, float(best.loss), int(best.size)))
        self._request.watch(Progress(seconds, evaluations, line))
        if front and not self._counted and self._request.journal.due():
            self._save()

    def close(self) -> None:
        self.islands.close()
        self._scorer.close()
