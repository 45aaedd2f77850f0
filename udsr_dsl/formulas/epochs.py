"""A search in epochs, each of which starts afresh from the checkpoint that the one before it left.

Under a limit on evaluations alone, epochs end at fixed counts whether or not the run is saved. So a resumed
run repeats an unbroken one exactly, although a checkpoint holds only a little of a search's state.
Under a time limit one epoch runs to the end, and leaves checkpoints as it goes.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np

from udsr_dsl.expression.printing import to_text
from udsr_dsl.family.request import INTERRUPTED, Progress, Request
from udsr_dsl.formulas.checkpoint import Checkpoint, from_record, to_record
from udsr_dsl.formulas.components.budget import Budget, Reason
from udsr_dsl.formulas.components.context import Seed
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import integer_exponents
from udsr_dsl.formulas.fitting.scorer import Candidate, Scorer
from udsr_dsl.formulas.results.conversion import as_declared
from udsr_dsl.formulas.results.evidence import Step
from udsr_dsl.formulas.results.summary import r2_text
from udsr_dsl.formulas.search.crew import Crew
from udsr_dsl.formulas.search.islands import MOST_ISLANDS, Islands
from udsr_dsl.formulas.search.registry import kinds_asked_for
from udsr_dsl.formulas.search.remote import RemoteIslands
from udsr_dsl.formulas.weighing import reviewed, settled
from udsr_dsl.numerics.likelihoods import Relative

# Evaluations of each island in an epoch. Epochs grow with the work done, since a new one forgets its tries.
SHORTEST_EPOCH, LONGEST_EPOCH = 100_000, 1_000_000
SHORTEST_REMOTE_EPOCH = 50_000  # remote islands share their finalists only between epochs
_STOPGAP = 10_000  # evaluations here, if a cluster is lost before it has reported anything
_LAST_EPOCH = 1.5  # times the usual length at most, so that no short one is left over
_FIRST_REVIEW = 6_000  # evaluations of an epoch before the noise is looked at; then each time they double
# Settling the noise takes about so many reviews. The search leaves it that time, up to so many seconds.
_RESERVED_REVIEWS, _MOST_RESERVED = 2, 0.5
_MOST_CHANGES = 8  # of the weights during a search, each of which begins an epoch
_CONTENDERS_ASKED, _OTHERS_ASKED = 3, 4  # about the noise; other sizes may bend less to an outlier
_RUNNERS_UP, _RESCORING_STEPS = 6, 15  # that other weights may favour, and steps from the old optimum
RELATIVE = "relative_noise"  # the flag in a checkpoint whose losses are those of chosen relative noise
_CHANGES = "reweightings"
_STREAM = 2  # keeps the epochs' random numbers apart from the others of the same seed


class Epochs:
    """`islands` are those of the current epoch. `start` is when an unbroken search would have begun."""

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
        self._crew = Crew()
        self.islands = (
            self._islands_from(checkpoint)
            if checkpoint.epoch
            else Islands(scorer, rng, request.jobs, checkpoint.state, self._crew)
        )
        if self._counted and checkpoint.epoch and bool(checkpoint.remote) != bool(remote):
            where = "on" if checkpoint.remote else "without"
            request.say(
                f"this run began {where} a cluster, so its result will not be that of an unbroken one"
            )
        self._reweighted: Problem | None = None  # what a review during an epoch has ended it for
        self._reviewed: Formula | None = None  # the favourite at the last review
        self._reserve = 0.0
        self._superseded, self._review_at = threading.Event(), math.inf
        self.course = list(checkpoint.course)
        self.start = time.perf_counter() - checkpoint.seconds

    def _islands_from(self, checkpoint: Checkpoint) -> Islands:
        rng, jobs = np.random.default_rng([self._request.seed, _STREAM, checkpoint.epoch]), self._request.jobs
        return Islands(self._scorer.fork(jobs), rng, jobs, checkpoint.state, self._crew)

    def run(self, guesses: Sequence[Seed], seconds: float) -> str:
        """Search until `seconds` after `start`, and say why it stopped."""
        request, remote = self._request, self._remote
        with request.interruptible(), closing(self._crew):
            while True:
                self.islands.start_from(guesses)
                left = (request.stop.evaluations or math.inf) - self._checkpoint.state.evaluations
                allowed = self._length(left)
                budget = Budget(self.start + seconds, allowed, (request.interrupt,))
                reason = self._run_remotely(remote, guesses, budget) if remote else self._run_here(budget)
                spent = self.islands.evaluations
                self._report()
                if remote and remote.lost:
                    break
                ends = self.start + seconds - self._reserve
                may_go_on = spent < left and not replace(budget, ends=ends).out_of_time
                if may_go_on and (problem := self._reweighted or self._review()):
                    self._go_over_to(problem)
                    continue
                if reason == "time" and self._reweighted and spent >= left:
                    reason = "evaluations"
                # An exact fit that was found as the epoch ended has not had its look for a simpler one.
                goes_on = spent < left and (
                    reason == "evaluations" or (reason == "exact" and spent >= allowed)
                )
                if request.interrupt.is_set() or not goes_on:
                    break
                self._next_epoch(self.islands.state())
            if not self._counted:
                self._save()
        formulas = self._witnesses()
        if formulas and (final := settled(self.problem, formulas)) is not self.problem:
            self.rescore(final)
        return INTERRUPTED if request.interrupt.is_set() or (remote and remote.lost) else reason

    def _length(self, left: float) -> float:
        if not (self._counted or self._remote):
            return left
        islands = self._remote.recount() if self._remote else min(self._request.jobs, MOST_ISLANDS)
        shortest = SHORTEST_REMOTE_EPOCH if self._remote else SHORTEST_EPOCH
        kinds = kinds_asked_for(self._space.spec.pipeline).values()
        factor = max((kind.epoch_factor for kind in kinds), default=1)
        done = self._checkpoint.state.evaluations
        length = int(min(max(islands * shortest * factor, done), islands * LONGEST_EPOCH))
        return length if left >= _LAST_EPOCH * length else left

    def _run_here(self, budget: Budget) -> Reason:
        """A review that calls for other weights ends the epoch. Under a count, islands would race for it."""
        self._reweighted, self._review_at = None, _FIRST_REVIEW
        self._superseded.clear()
        budget = replace(budget, interrupts=(*budget.interrupts, self._superseded))
        reason = self.islands.open(budget, self._watch)
        if not (reason or self._reweighted):
            self._reweighted = self._review()
        if reason or self._reweighted:
            return reason or "time"
        self._review_at = math.inf if self._counted else max(_FIRST_REVIEW, 2 * self.islands.evaluations)
        paused = time.perf_counter()
        self.islands.load_libraries()
        self.start += (pause := time.perf_counter() - paused)  # importing torch is start-up
        return self.islands.run(replace(budget, ends=budget.ends + pause - self._reserve), self._watch)

    def _watch(self) -> None:
        self._report()
        if self.islands.evaluations >= self._review_at and not self._reweighted:
            self._review_at, self._reweighted = 2 * self.islands.evaluations, self._review()
            if self._reweighted:
                self._superseded.set()

    def _run_remotely(self, remote: RemoteIslands, guesses: Sequence[Seed], budget: Budget) -> Reason:
        """The islands here only gather what the others found."""
        before = self.islands.state()
        reason, states = remote.run_epoch(before, self._checkpoint.epoch, guesses, budget, self._report)
        self.islands.absorb(states)
        if remote.lost and not self.islands.home.archive.front:
            brief = Budget(budget.ends, min(budget.evaluations, _STOPGAP))
            return self.islands.open(brief) or self.islands.run(brief)
        if reason == "exact" and not self.islands.home.archive.exact:
            return "time" if budget.out_of_time else "evaluations"
        return reason

    def _witnesses(self) -> list[Formula]:
        """The formulas that are asked about the noise, the favourite first."""
        archive = self.islands.home.archive
        asked = [archive.exact] if archive.exact else archive.contenders[:_CONTENDERS_ASKED]
        others = [one for one in archive.front if asked and not any(one is other for other in asked)]
        asked += others[:: -math.ceil(len(others) / _OTHERS_ASKED) or 1]
        return [finalist.formula for finalist in asked]

    def _review(self) -> Problem | None:
        """The problem under other weights, if the search should go on under those."""
        formulas = self._witnesses()
        if not formulas or self._checkpoint.state.counters.get(_CHANGES, 0) >= _MOST_CHANGES:
            return None
        if formulas[0] is self._reviewed:
            return None
        self._reviewed = formulas[0]
        began = time.perf_counter()
        problem = reviewed(self.problem, formulas)
        self._reserve = min(_RESERVED_REVIEWS * (time.perf_counter() - began), _MOST_RESERVED)
        return None if problem is self.problem else problem

    def _go_over_to(self, problem: Problem) -> None:
        changes = self._checkpoint.state.counters.get(_CHANGES, 0) + 1
        self.rescore(problem)
        if self._remote:
            self._remote.assign(problem)
        flags = {RELATIVE: problem.spec.equation.noise == Relative.name, _CHANGES: changes}
        self._next_epoch(replace(self.islands.state(), bits=math.inf).with_counters(**flags))

    def rescore(self, problem: Problem) -> None:
        """Go over to other weights. The finalists are fitted again, and compete anew."""
        old, state = self.islands.home.archive, self.islands.state()
        rivals = [*old.front, *old.contenders, *filter(None, [old.turned_away])]
        rivals += islice(old.runners_up(old.favourite), _RUNNERS_UP) if old.favourite else ()
        self.close()
        rng = np.random.default_rng([self._request.seed, _STREAM])
        self._scorer = Scorer(self._space, problem, rng, self._request.jobs)
        self._checkpoint = replace(self._checkpoint, state=replace(state, front=(), contenders=()))
        self.islands = Islands(self._scorer, rng, self._request.jobs, self._checkpoint.state)
        for one in sorted({id(one): one for one in rivals}.values(), key=lambda one: one.size):
            fit = problem.trial.refit(
                one.formula, _RESCORING_STEPS, integer_exponents(one.formula, problem.trial)
            )
            self.islands.home.archive.offer(
                Candidate(one.tokens, fit.formula, 0, fit.loss, one.size), fit.loss
            )

    @property
    def problem(self) -> Problem:
        """With the noise and the weights that the search has come to."""
        return self._scorer.problem

    def _next_epoch(self, state: SearchState) -> None:
        """Through the record, so that an unbroken run knows no more than a resumed one."""
        record = to_record(replace(self._snapshot(), state=state), self._space.names)
        self._request.journal.save(record)
        self._checkpoint = from_record(record, self._space.names)
        self.islands.close()
        self.islands = self._islands_from(self._checkpoint)

    def _snapshot(self) -> Checkpoint:
        seconds, remote = time.perf_counter() - self.start, self._remote.islands if self._remote else 0
        epoch, weighting = self._checkpoint.epoch + 1, self.problem.equation.weighting
        return Checkpoint(
            self.islands.state(),
            epoch,
            seconds,
            tuple(self.course),
            remote,
            weighting.outliers,
            weighting.witness,
        )

    def _save(self) -> None:
        if self._request.journal.saves:
            self._request.journal.save(to_record(self._snapshot(), self._space.names))

    def _report(self) -> None:
        seconds, line = time.perf_counter() - self.start, ""
        evaluations = self._checkpoint.state.evaluations + self.islands.evaluations
        if front := self.islands.home.archive.front:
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
