"""Running the parts of a spec in turn, within one budget and with one checkpoint."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.family.journal import Journal
from udsr_dsl.family.record import Record, reading
from udsr_dsl.family.request import INTERRUPTED, Progress, Request
from udsr_dsl.formulas import engine
from udsr_dsl.formulas.fitting.branches import readable
from udsr_dsl.formulas.results.result import Result
from udsr_dsl.formulas.space.space import Space, compile_space
from udsr_dsl.formulas.workload import require_feasible
from udsr_dsl.language.settings import Stop
from udsr_dsl.targets.reading import Part
from udsr_dsl.targets.result import TargetsResult
from udsr_dsl.targets.separating import run_together
from udsr_dsl.targets.stacking import Stack
from udsr_dsl.targets.stored import packed, results_in, results_record, unpacked

_LEAST_SHARE = 0.25  # of an even share of the time, for a part whose predecessors overran theirs
_GLANCE = Stop(1.0, 2_000)  # for a part that an interrupted run had not reached, so that it has a result


class _Turn(Journal):
    """The journal of one part. Its checkpoints also hold the results of the parts that are `done`."""

    def __init__(self, whole: Journal, done: Mapping[str, Result], last: Record | None) -> None:
        self.saves, self._whole, self._last = whole.saves, whole, last
        self._done = results_record(done) if whole.saves else Record({})

    def begin(self, *data: np.ndarray | Sequence[str] | None) -> Record | None:
        return self._last

    def due(self) -> bool:
        return self._whole.due()

    def save(self, checkpoint: Record | None) -> None:
        self._whole.save(packed({"done": self._done} | ({"current": checkpoint} if checkpoint else {})))


def space_of(part: Part) -> Space:
    return compile_space(Stack(part).spec(absolute=False) if len(part.alone) > 1 else part.alone[0])


def run(parts: Sequence[Part], order: Sequence[str], request: Request) -> TargetsResult:
    """Plain fits go first, since they leave most of their time to the searches."""
    for part in parts:
        require_feasible(part.spec, request.stop.seconds)
    turns = sorted(((part, space_of(part)) for part in parts), key=lambda turn: bool(turn[0].spec.holes))
    saved = request.journal.begin(*(x for part in parts for data in part.data for x in _contents(data)))
    with reading("the checkpoint"):
        records = unpacked(saved) if saved else {}
        done, last = results_in(records.get("done", Record({}))), records.get("current")
    for i, (part, space) in enumerate(turns):
        if part.targets[0] in done:
            continue
        runs = [done[earlier.targets[0]] for earlier, _ in turns[:i]]
        own = _share(request, runs, len(turns) - i, ", ".join(part.targets))
        if request.interrupt.is_set():
            glance = replace(own, stop=_GLANCE, journal=Journal(), cluster=None, interrupt=threading.Event())
            done |= {
                name: replace(one, stopped=INTERRUPTED) for name, one in _run(part, space, glance).items()
            }
            continue
        done |= _run(part, space, replace(own, journal=_Turn(request.journal, done, last)))
        last = None
        if not request.interrupt.is_set():
            _Turn(request.journal, done, None).save(None)
    free = [part.targets[0] for part in parts if part.spec.equations[0].stated_model is None]
    return TargetsResult(
        {name: done[name] for name in order}, tuple(tuple(p.targets) for p in parts), tuple(free)
    )


def _contents(data: Dataset) -> Iterator[np.ndarray | Sequence[str] | None]:
    yield from (list(data.inputs), data.labels, data.target, data.weights, data.groups)
    yield from (*data.inputs.values(), *data.input_errors.values())


def _share(request: Request, runs: Sequence[Result], left: int, names: str) -> Request:
    """An even share of what these earlier runs have left."""
    seconds, evaluations = request.stop.seconds, request.stop.evaluations
    spent, tried = sum(run.seconds for run in runs), sum(run.evaluations for run in runs)
    stop = Stop(
        seconds and max((seconds - spent) / left, _LEAST_SHARE * seconds / (len(runs) + left)),
        evaluations and max(1, (evaluations - tried) // left),
    )

    def watch(progress: Progress) -> None:
        best = progress.best and f"{names}: {readable(progress.best)}"
        request.watch(Progress(spent + progress.seconds, tried + progress.evaluations, best))

    return replace(request, stop=stop, watch=watch, say=lambda line: request.say(f"{names}: {line}"))


def _run(part: Part, space: Space, request: Request) -> dict[str, Result]:
    if len(part.alone) > 1:
        return run_together(part, space, request)
    return {part.targets[0]: engine.run(space, part.data[0], request, part.program)}
