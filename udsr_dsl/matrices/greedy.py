"""The greedy search: each level applies every production to the best structures of the level before."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from threadpoolctl import threadpool_limits

from udsr_dsl.errors import Diagnostic, SearchError
from udsr_dsl.family.record import Record
from udsr_dsl.family.request import INTERRUPTED, Progress, Request, Workers
from udsr_dsl.language.binding.matrices import LEVELS, MatrixSpace
from udsr_dsl.language.matrix_forms import PRODUCTIONS, Form, G, Rewrite
from udsr_dsl.matrices.cells import Cells
from udsr_dsl.matrices.folds import BlockFitter, CrossValidation, Lineage, split, whole
from udsr_dsl.matrices.levels import (
    LEAST_FOR_SCALES,
    LEAST_GAIN,
    Candidate,
    Level,
    chosen,
    links_scales,
    name_of,
    shows_linked_scales,
    usual_twin,
)
from udsr_dsl.matrices.result import MatrixResult
from udsr_dsl.matrices.scaling import least_noise_of, scaling_for

_BEAM = 3  # parents of the next level; more miss less, and each brings its own candidates to fit
_SURVIVORS = (10, 6, 4, 4, 4)  # of each fold; fewer are faster, and may lose the best to one fold's luck
_FEW_LINES, _LEAST_ERRORS = 30, 2.0  # on fewer rows or columns, a gain needs this many standard errors
_HOPELESS = 3.0  # standard errors short of the least gain, where further folds would hardly accept any
_LEVEL_SHARES = (0.25, 0.5, 1.0)  # of the time that is left, since later levels have more candidates
_LAST_SWEEPS = 150  # more than on a fold, since this fit is reported and fills the cells
_FINISHING_SHARES = (0.1, 0.5)  # of the time is kept for it, and within these bounds ...
_FINISHING_SHARE_PER_BLOCK = 0.04  # ... this much for each time that a fold's block goes into the matrix

Ranking = dict[Lineage, int]  # best first, with how many folds scored each


@dataclass
class _Deadline:
    """`cut_by` is the reason, once a limit has cut the search short."""

    request: Request
    began: float
    ends: float
    cut_by: str | None = None

    def hurried(self, sooner: float = math.inf) -> bool:
        if self.request.interrupt.is_set():
            self.cut_by = INTERRUPTED
        elif time.perf_counter() >= min(sooner, self.ends):
            self.cut_by = "time"
        else:
            return False
        return True

    def spent(self) -> float:
        return time.perf_counter() - self.began


@cache
def _compile_draws() -> None:
    """A tiny fit with each production, so that compiling does not count against the time."""
    matrix = np.random.default_rng(0).standard_normal((6, 6))
    fitter = BlockFitter(matrix, whole(matrix.shape), 0.0, (0,), lambda: True)
    for right in (right for left, right in PRODUCTIONS if left == G):
        fitter.model((Rewrite((), PRODUCTIONS[0].right), Rewrite((0,), right)))


def run(space: MatrixSpace, cells: Cells, request: Request) -> MatrixResult:
    """The search on folds of the matrix, and then a fit of the chosen structure to all of it."""
    checkpoint = request.journal.begin(cells.values, cells.headers, cells.labels) or Record({"seconds": 0})
    _compile_draws()
    with request.workers(_compile_draws) as workers:
        return _run(space, cells, request, checkpoint, workers)


def _run(
    space: MatrixSpace, cells: Cells, request: Request, checkpoint: Record, workers: Workers | None
) -> MatrixResult:
    began, seconds = time.perf_counter() - checkpoint.fields["seconds"], request.stop.seconds or math.inf
    # The threads are ours, and a sum that BLAS split among its own would depend on the machine.
    with threadpool_limits(1, "blas"), request.interruptible():
        scaling, seed = scaling_for(cells.values), request.seed
        matrix, least_noise = scaling.applied(cells.values), least_noise_of(cells.values, scaling)
        folds = split(matrix.shape, np.random.default_rng(seed))
        blocks = matrix.size / (len(folds[0].rows) * len(folds[0].columns))
        finishing = np.clip(_FINISHING_SHARE_PER_BLOCK * blocks, *_FINISHING_SHARES)
        deadline = _Deadline(request, began, began + (1 - finishing) * seconds)
        fitters = [
            BlockFitter(matrix, fold, least_noise, (seed, 1 + i), deadline.hurried, scaling.centres_columns)
            for i, fold in enumerate(folds)
        ]
        search = _Greedy(space, CrossValidation(fitters, checkpoint.arrays, workers), request, deadline)
        stopped = search.run()
        if search.answer is None or (stopped in ("time", INTERRUPTED) and not search.levels):
            if stopped == INTERRUPTED:
                raise KeyboardInterrupt
            message = "the search ended before it had scored a structure that the spec admits"
            raise SearchError(Diagnostic("no-structure", message, hint="give it more time or evaluations"))
        last = _Deadline(request, began, began + seconds)
        fitter = BlockFitter(matrix, whole(matrix.shape), least_noise, (seed, 0), last.hurried)
        model = fitter.model(search.answer, _LAST_SWEEPS)
        last.hurried()
    form = _form(search.answer)
    return MatrixResult(
        structure=str(form),
        name=name_of(form),
        levels=tuple(search.levels),
        evaluations=search.evaluations,
        seconds=last.spent(),
        seed=seed,
        stopped=last.cut_by or stopped,
        notes=(*cells.notes, str(scaling)),
        _cells=cells,
        _scaling=scaling,
        _model=model,
    )


def _form(lineage: Lineage) -> Form:
    return reduce(Form.after, lineage, G)


class _Greedy:
    """`answer` is None while no structure that the constraints admit has been scored.

    The course of the search follows from the scores alone, so a resumed run simply replays it.
    """

    def __init__(
        self, space: MatrixSpace, scores: CrossValidation, request: Request, deadline: _Deadline
    ) -> None:
        self._space, self._scores, self._request, self._deadline = space, scores, request, deadline
        self._folds, self._seen = len(scores.fitters), {G}
        self.answer: Lineage | None = () if space.admits(G) else None
        self.levels: list[Level] = []
        self.evaluations = 0
        self._best: Candidate | None = None

    def run(self) -> str:
        """Gives the reason for stopping."""
        parents: list[Lineage] = [()]
        deadline, budget = self._deadline, self._request.stop.evaluations
        for level in range(LEVELS):
            if not (children := self._children(parents, LEVELS - level)):
                return deadline.cut_by or "grammar"
            if budget and len(children) > budget - self.evaluations:
                children, deadline.cut_by = children[: budget - self.evaluations], "evaluations"
            ranked = self._race(children, _LEVEL_SHARES[level])
            ranked = ranked and self._with_usual_twin(ranked)
            goes_on = ranked and self._conclude(level + 1, ranked)
            self._save()
            if deadline.hurried() or not goes_on:
                return deadline.cut_by or "gain"
            parents = [lineage for lineage, folds in ranked.items() if folds == self._folds][:_BEAM]
        return deadline.cut_by or "depth"

    def _children(self, parents: Sequence[Lineage], levels: int) -> list[Lineage]:
        """A structure that two parents reach starts from the better, and from a G rather than an M or B."""
        reached = [(*parent, step) for parent in parents for step in self._space.moves(_form(parent), levels)]
        children: dict[Form, Lineage] = {}
        for child in sorted(reached, key=lambda one: dict(_form(one[:-1]).leaves())[one[-1].path] != G):
            if self.answer is None or _form(child) not in self._seen:
                children.setdefault(_form(child), child)
        self._seen.update(children)
        return list(children.values())

    def _race(self, running: list[Lineage], share: float) -> Ranking:
        """Every fold drops the worst candidates.

        A level that has used its share of the time begins no further fold, and later levels keep to as few.
        """
        now, over = time.perf_counter(), self.answer or ()
        allowance = now + share * (self._deadline.ends - now)
        ranked: Ranking = {}
        for fold in range(self._folds):
            if fold and self._deadline.hurried(allowance):
                break
            self._scored([()], fold)
            done = self._scored(running, fold) if fold else self._scored_first(running, allowance)
            if not done or (fold and len(done) < len(running)):
                break
            gains = {lineage: self._scores.gain(lineage, over, fold + 1) for lineage in done}
            done.sort(key=lambda lineage: -gains[lineage][0])
            ranked = dict.fromkeys(done, fold + 1) | {one: n for one, n in ranked.items() if one not in done}
            admitted = [lineage for lineage in done if self._space.admits(_form(lineage))]
            linking = [lineage for lineage in admitted if links_scales(str(_form(lineage)), str(_form(over)))]
            running = list(dict.fromkeys(done[: _SURVIVORS[fold]] + admitted[:1] + linking))
            for fitter in self._scores.fitters:
                fitter.keep_only(running)
            bars = dict.fromkeys(done, LEAST_GAIN) | dict.fromkeys(linking, LEAST_FOR_SCALES)
            hopeless = all(gain + _HOPELESS * error < bars[one] for one, (gain, error) in gains.items())
            if fold and self.answer is not None and hopeless:
                break
        self._folds = max(ranked.values(), default=0)
        return ranked

    def _scored_first(self, lineages: Sequence[Lineage], allowance: float) -> list[Lineage]:
        """When time is short, the first fold leaves out the children of the lesser parents."""
        done: list[Lineage] = []
        for parent in dict.fromkeys(lineage[:-1] for lineage in lineages):
            if done and self._deadline.hurried(allowance):
                break
            done += (new := self._scored([lineage for lineage in lineages if lineage[:-1] == parent], 0))
            self.evaluations += len(new)
        return done

    def _scored(self, lineages: Sequence[Lineage], fold: int) -> list[Lineage]:
        best = f"{self._best.structure}  {self._best.score:.1f} nats" if self._best else ""

        def report() -> None:
            self._request.watch(Progress(self._deadline.spent(), self.evaluations, best))
            if self._request.journal.due():
                self._save()

        return self._scores.add(lineages, fold, self._request.jobs, report, self._deadline.ends)

    def _save(self) -> None:
        self._request.journal.save(Record({"seconds": self._deadline.spent()}, self._scores.densities))

    def _with_usual_twin(self, ranked: Ranking) -> Ranking:
        """If the winner's twin lags, it may only have had the worse start, so it gets the winner's too."""
        best, folds, gain = next(iter(ranked)), self._folds, self._scores.gain
        name = usual_twin(str(_form(best)))
        twin = next((one for one in ranked if str(_form(one)) == name), None)
        if twin is None or (ranked[twin] == folds and gain(best, twin, folds)[0] < LEAST_GAIN):
            return ranked
        again = (*best, Rewrite((), _form(twin)))
        scored = all(self._scored([again], fold) for fold in range(folds))
        if not scored or gain(again, twin, ranked[twin])[0] < 0:
            return ranked
        order = [one for one in ranked if one != twin]
        order.insert(sum(ranked[one] == folds and gain(one, again, folds)[0] > 0 for one in order), again)
        return {one: ranked.get(one, folds) for one in order}

    def _conclude(self, level: int, ranked: Ranking) -> bool:
        """Notes the level, takes its best as the answer if it gains enough, and says whether to go deeper."""
        candidates = {self._candidate(lineage, folds): lineage for lineage, folds in ranked.items()}
        gaining = [one for one in candidates if one.folds == self._folds and self._gains(one)]
        accepted = None
        if worthy := [one for one in gaining if one.admitted]:
            self._best = chosen(worthy)
            self.answer, accepted = candidates[self._best], self._best.structure
        self.levels.append(Level(level, accepted, tuple(candidates)))
        return bool(gaining)

    def _gains(self, one: Candidate) -> bool:
        """On few rows or columns a refinement can gain by luck. On many, a large error means outliers."""
        if self.answer and self._scores.fewest_lines(one.folds) < _FEW_LINES:
            return one.gain > max(LEAST_GAIN, _LEAST_ERRORS * one.gain_error)
        if self.answer is None or one.gain > LEAST_GAIN:
            return True
        return shows_linked_scales(one, str(_form(self.answer)))

    def _candidate(self, lineage: Lineage, folds: int) -> Candidate:
        """Its score builds on the answer's, so that those of few folds compare with those of many."""
        form, (gain, error) = _form(lineage), self._scores.gain(lineage, self.answer or (), folds)
        return Candidate(
            structure=str(form),
            name=name_of(form),
            parent=str(_form(lineage[:-1])),
            score=gain + (self._best.score if self._best else 0),
            score_error=self._scores.gain(lineage, (), folds)[1],
            gain=gain,
            gain_error=error,
            folds=folds,
            admitted=self._space.admits(form),
        )
