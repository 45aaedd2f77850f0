"""The greedy search: each level applies every production to the best structures of the level before."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from functools import reduce

from udsr_dsl.language.matrices import LEVELS, Space
from udsr_dsl.language.matrix_forms import Form, G
from udsr_dsl.matrix.folds import Lineage
from udsr_dsl.matrix.levels import LEAST_ERRORS, LEAST_GAIN, Candidate, Level
from udsr_dsl.matrix.names import name_of, usual_twin
from udsr_dsl.matrix.scores import Scores
from udsr_dsl.runs.record import Record
from udsr_dsl.runs.request import INTERRUPTED, Progress, Request

BEAM = 3
_SURVIVORS = (10, 6, 4, 4, 4)  # of each fold
_HOPELESS = 3.0  # standard errors short of the least gain
_LEVEL_SHARES = (0.25, 0.5, 1.0)  # of the time that is left


def form_after(lineage: Lineage) -> Form:
    return reduce(Form.after, lineage, G)


class Greedy:
    """`answer` is None while no structure that the constraints admit has been scored.

    The course of the search follows from the scores alone, so a resumed run simply replays it.
    """

    def __init__(self, space: Space, scores: Scores, request: Request, began: float, deadline: float) -> None:
        self._space, self._scores, self._request = space, scores, request
        self._began, self._deadline = began, deadline
        self._folds, self._seen = len(scores.fitters), {G}
        self._cut_by: str | None = None
        self.answer: Lineage | None = () if space.admits(G) else None
        self.levels: list[Level] = []
        self.evaluations = 0
        self._best = ""

    def run(self) -> str:
        """Gives the reason for stopping."""
        parents: list[Lineage] = [()]
        for level in range(LEVELS):
            if not (children := self._children(parents, LEVELS - level)):
                return self._cut_by or "grammar"
            if (budget := self._request.stop.evaluations) and len(children) > budget - self.evaluations:
                children, self._cut_by = children[: budget - self.evaluations], "evaluations"
            ranked = self._race(children, _LEVEL_SHARES[level])
            goes_on = self._conclude(level + 1, ranked) if ranked else False
            self._save()
            if self._hurried() or not goes_on:
                return self._cut_by or "gain"
            parents = [lineage for lineage, folds in ranked if folds == self._folds][:BEAM]
        return self._cut_by or "depth"

    def _children(self, parents: Sequence[Lineage], levels: int) -> list[Lineage]:
        """A structure that two parents reach starts from the better, and from a G rather than an M or B."""
        children: dict[Form, Lineage] = {}
        for of_gaussians in (True, False):
            for parent in parents:
                form = form_after(parent)
                leaves = dict(form.leaves())
                for step in self._space.moves(form, levels):
                    is_new = self.answer is None or form.after(step) not in self._seen
                    if is_new and (leaves[step.path] == G) == of_gaussians:
                        children.setdefault(form.after(step), (*parent, step))
        self._seen.update(children)
        return list(children.values())

    def _hurried(self, deadline: float = math.inf) -> bool:
        if self._request.interrupt.is_set():
            self._cut_by = INTERRUPTED
        elif time.perf_counter() >= min(deadline, self._deadline):
            self._cut_by = "time"
        else:
            return False
        return True

    def _race(self, running: list[Lineage], share: float) -> list[tuple[Lineage, int]]:
        """The candidates, best first, with how many folds scored each. Every fold drops the worst.

        A level that has used its share of the time begins no further fold, and later levels keep to as few.
        """
        now, over = time.perf_counter(), self.answer or ()
        allowance = now + share * (self._deadline - now)
        ranked: list[tuple[Lineage, int]] = []
        for fold in range(self._folds):
            if fold and self._hurried(allowance):
                break
            self._scores.add([()], fold, 1, self._hurried, self._report)
            done = self._scored(running, fold, allowance)
            if not done or (fold and len(done) < len(running)):
                break
            gains = {lineage: self._scores.gain(lineage, over, fold + 1) for lineage in done}
            done.sort(key=lambda lineage: -gains[lineage][0])
            ranked = [(lineage, fold + 1) for lineage in done] + [
                pair for pair in ranked if pair[0] not in done
            ]
            admitted = [lineage for lineage in done if self._space.admits(form_after(lineage))]
            running = list(dict.fromkeys(done[: _SURVIVORS[fold]] + admitted[:1]))
            for fitter in self._scores.fitters:
                fitter.keep_only(running)
            hope = max(gain + _HOPELESS * error for gain, error in gains.values())
            if fold and self.answer is not None and hope < LEAST_GAIN:
                break
        self._folds = ranked[0][1] if ranked else 0
        return ranked

    def _scored(self, lineages: Sequence[Lineage], fold: int, allowance: float) -> list[Lineage]:
        """When time is short, the first fold leaves out the children of the lesser parents."""
        done: list[Lineage] = []
        for parent in dict.fromkeys(lineage[:-1] for lineage in lineages) if not fold else [None]:
            if done and self._hurried(allowance):
                break
            batch = [lineage for lineage in lineages if fold or lineage[:-1] == parent]
            done += (new := self._scores.add(batch, fold, self._request.jobs, self._hurried, self._report))
            self.evaluations += 0 if fold else len(new)
        return done

    def _conclude(self, level: int, ranked: Sequence[tuple[Lineage, int]]) -> bool:
        """Notes the level, takes its best as the answer if it gains enough, and says whether to go deeper."""
        over = self.answer or ()
        base = self._scores.gain(over, (), self._folds)[0]
        candidates = {lineage: self._candidate(lineage, folds, over, base) for lineage, folds in ranked}
        finalists = {lineage: one for lineage, one in candidates.items() if one.folds == self._folds}

        worthy = {lineage: one for lineage, one in finalists.items() if one.admitted and self._gains(one)}
        goes_on = any(map(self._gains, finalists.values()))
        best = next(iter(worthy), None)
        if best is not None:
            twin, close = usual_twin(form_after(best)), worthy[best].gain - LEAST_GAIN
            self.answer = next(
                (k for k, one in worthy.items() if one.structure == twin and one.gain > close), best
            )
            self._best = f"{worthy[self.answer].structure}  {worthy[self.answer].score:.1f} nats"
        accepted = None if best is None else str(form_after(self.answer or ()))
        self.levels.append(Level(level, accepted, tuple(candidates.values())))
        return goes_on

    def _gains(self, one: Candidate) -> bool:
        """Outliers can make a vast gain over G uncertain, so that one need not be significant."""
        if self.answer is None:
            return True
        return one.gain > max(LEAST_GAIN, LEAST_ERRORS * one.gain_error * bool(self.answer))

    def _candidate(self, lineage: Lineage, folds: int, over: Lineage, base: float) -> Candidate:
        form, (gain, error) = form_after(lineage), self._scores.gain(lineage, over, folds)
        score_error, parent = self._scores.gain(lineage, (), folds)[1], str(form_after(lineage[:-1]))
        admitted = self._space.admits(form)
        return Candidate(
            str(form), name_of(form), parent, base + gain, score_error, gain, error, folds, admitted
        )

    def _report(self) -> None:
        self._request.watch(Progress(time.perf_counter() - self._began, self.evaluations, self._best))
        if self._request.journal.due():
            self._save()

    def _save(self) -> None:
        self._request.journal.save(
            Record({"seconds": time.perf_counter() - self._began}, self._scores.densities)
        )
