"""One run: the search on folds of the matrix, and then a fit of the chosen structure to all of it."""

from __future__ import annotations

import math
import time
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from udsr_dsl.errors import Diagnostic, SearchError
from udsr_dsl.family.request import INTERRUPTED, Request
from udsr_dsl.language.binding.matrices import Space
from udsr_dsl.language.matrix_forms import PRODUCTIONS, Step
from udsr_dsl.matrices.cells import Cells
from udsr_dsl.matrices.folds import Fitter, split, whole
from udsr_dsl.matrices.greedy import Greedy, form_after
from udsr_dsl.matrices.names import name_of
from udsr_dsl.matrices.result import MatrixResult
from udsr_dsl.matrices.scaling import least_noise_of, scaling_for
from udsr_dsl.matrices.scores import Scores

_LAST_SWEEPS = 150
_FINISHING_SHARES = (0.1, 0.5)  # of the time; within these, it grows with the cells outside a fold
_FINISHING_SHARE_PER_FOLD = 0.04


@cache
def load_kernels() -> None:
    """A tiny fit with each production, so that compiling does not count against the time."""
    matrix = np.random.default_rng(0).standard_normal((6, 6))
    fitter, low_rank = Fitter(matrix, whole(matrix.shape), 0.0, (0,)), Step((), PRODUCTIONS[0].right)
    for production in PRODUCTIONS[:8]:
        fitter.model((low_rank, Step((0,), production.right)), lambda: True)


def run(space: Space, cells: Cells, request: Request) -> MatrixResult:
    checkpoint = request.journal.begin(cells.values, cells.headers, cells.labels)
    load_kernels()
    began = time.perf_counter() - (checkpoint.fields["seconds"] if checkpoint else 0)
    seconds = request.stop.seconds or math.inf

    def hurried() -> bool:
        return request.interrupt.is_set() or time.perf_counter() >= began + seconds

    # The threads are ours, and a sum that BLAS split among its own would depend on the machine.
    with threadpool_limits(1, "blas"), request.interruptible():
        scaling = scaling_for(cells.values)
        matrix, least_noise = scaling.applied(cells.values), least_noise_of(cells.values, scaling)
        folds = split(matrix.shape, np.random.default_rng(request.seed))
        fitters = [
            Fitter(matrix, fold, least_noise, (request.seed, 1 + i), scaling.centres_columns)
            for i, fold in enumerate(folds)
        ]
        finishing = np.clip(_FINISHING_SHARE_PER_FOLD * matrix.size / fitters[0].cells, *_FINISHING_SHARES)
        scores = Scores(fitters, checkpoint.arrays if checkpoint else {})
        search = Greedy(space, scores, request, began, began + (1 - finishing) * seconds)
        stopped = search.run()
        if search.answer is None or (stopped in ("time", INTERRUPTED) and not search.levels):
            if stopped == INTERRUPTED:
                raise KeyboardInterrupt
            message = "the search ended before it had scored a structure that the spec admits"
            raise SearchError(Diagnostic("no-structure", message, hint="give it more time or evaluations"))
        last = Fitter(matrix, whole(matrix.shape), least_noise, (request.seed, 0))
        model = last.model(search.answer, hurried, _LAST_SWEEPS)
        if hurried():
            stopped = INTERRUPTED if request.interrupt.is_set() else "time"
    form = form_after(search.answer)
    return MatrixResult(
        structure=str(form),
        name=name_of(form),
        levels=tuple(search.levels),
        evaluations=search.evaluations,
        seconds=time.perf_counter() - began,
        seed=request.seed,
        stopped=stopped,
        notes=(*cells.notes, str(scaling)),
        _cells=cells,
        _scaling=scaling,
        _model=model,
    )
