"""The greedy search: each level applies every production to the best structures of the level before."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from functools import reduce

from udsr_dsl.family.record import Record
from udsr_dsl.family.request import INTERRUPTED, Progress, Request
from udsr_dsl.language.binding.matrices import LEVELS, Space
from udsr_dsl.language.matrix_forms import Form, G, Step
from udsr_dsl.matrices.folds import Lineage
from udsr_dsl.matrices.levels import LEAST_GAIN, Candidate, Level, chosen
from udsr_dsl.matrices.names import name_of, usual_twin
from udsr_dsl.matrices.scores import Scores

BEAM = 3
_SURVIVORS = (10, 6, 4, 4, 4)  # of each fold
_FEW_LINES, _LEAST_ERRORS = 30, 2.0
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
        self._best: Candidate | None = None

    def run(self) -> str:
        """Gives the reason for stopping."""
        parents: list[Lineage] = [()]
        for level in range(LEVELS):
            if not (children := self._children(parents, LEVELS - level)):
                return self._cut_by or "grammar"
            if (budget := self._request.stop.evaluations) and len(children) > budget - self.evaluations:
                children, self._cut_by = children[: budget - self.evaluations], "evaluations"
            ranked = self._with_usual_twin(self._race(children, _LEVEL_SHARES[level]))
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

    def _with_usual_twin(self, ranked: list[tuple[Lineage, int]]) -> list[tuple[Lineage, int]]:
        """If the winner's twin lags, it may only have had the worse start, so it gets the winner's too."""
        name = usual_twin(str(form_after(ranked[0][0]))) if ranked else None
        twin = next((pair for pair in ranked if str(form_after(pair[0])) == name), None)
        if twin is None:
            return ranked
        best, folds = ranked[0]
        if twin[1] == folds and self._scores.gain(best, twin[0], folds)[0] < LEAST_GAIN:
            return ranked
        again = (*best, Step((), form_after(twin[0])))
        if not all(self._scores.add([again], fold, 1, self._hurried, self._report) for fold in range(folds)):
            return ranked
        if self._scores.gain(again, twin[0], twin[1])[0] < 0:
            return ranked
        others = [pair for pair in ranked if pair != twin]
        ahead = sum(n == folds and self._scores.gain(lineage, again, folds)[0] > 0 for lineage, n in others)
        return [*others[:ahead], (again, folds), *others[ahead:]]

    def _conclude(self, level: int, ranked: Sequence[tuple[Lineage, int]]) -> bool:
        """Notes the level, takes its best as the answer if it gains enough, and says whether to go deeper."""
        candidates = {lineage: self._candidate(lineage, folds) for lineage, folds in ranked}
        finalists = {lineage: one for lineage, one in candidates.items() if one.folds == self._folds}
        worthy = {lineage: one for lineage, one in finalists.items() if one.admitted and self._gains(one)}
        goes_on = any(map(self._gains, finalists.values()))
        accepted = None
        if worthy:
            self._best = chosen(list(worthy.values()))
            self.answer = next(lineage for lineage, one in worthy.items() if one is self._best)
            accepted = self._best.structure
        self.levels.append(Level(level, accepted, tuple(candidates.values())))
        return goes_on

    def _gains(self, one: Candidate) -> bool:
        """On few rows or columns a refinement can gain by luck. On many, a large error means outliers."""
        if self.answer and self._scores.fewest_lines(one.folds) < _FEW_LINES:
            return one.gain > max(LEAST_GAIN, _LEAST_ERRORS * one.gain_error)
        return self.answer is None or one.gain > LEAST_GAIN

    def _candidate(self, lineage: Lineage, folds: int) -> Candidate:
        """Its score builds on the answer's, so that those of few folds compare with those of many."""
        form, (gain, error) = form_after(lineage), self._scores.gain(lineage, self.answer or (), folds)
        return Candidate(
            structure=str(form),
            name=name_of(form),
            parent=str(form_after(lineage[:-1])),
            score=gain + (self._best.score if self._best else 0),
            score_error=self._scores.gain(lineage, (), folds)[1],
            gain=gain,
            gain_error=error,
            folds=folds,
            admitted=self._space.admits(form),
        )

    def _report(self) -> None:
        best = f"{self._best.structure}  {self._best.score:.1f} nats" if self._best else ""
        self._request.watch(Progress(time.perf_counter() - self._began, self.evaluations, best))
        if self._request.journal.due():
            self._save()

    def _save(self) -> None:
        self._request.journal.save(
            Record({"seconds": time.perf_counter() - self._began}, self._scores.densities)
        )
