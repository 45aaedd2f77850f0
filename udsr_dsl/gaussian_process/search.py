"""The search, in rounds: propose neighbours of one model, and race their fits.

A round depends only on the state before it and on the seed, whatever the number of threads.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from udsr_dsl.gaussian_process.catalogue import Catalogue
from udsr_dsl.gaussian_process.clues import Clues
from udsr_dsl.gaussian_process.fitting import Fit
from udsr_dsl.gaussian_process.kernel import Kernel, at_strength, combined, node, text_of
from udsr_dsl.gaussian_process.likelihood import Likelihood
from udsr_dsl.gaussian_process.model import NO_NOISE, Model
from udsr_dsl.gaussian_process.proposals import QUOTAS, Neighbourhood
from udsr_dsl.gaussian_process.starts import Starts
from udsr_dsl.gaussian_process.state import State
from udsr_dsl.runs.request import INTERRUPTED, Progress, Request

_FIRST_ROUND = 8  # candidates
_HEATS = ((math.inf, 1), (10, 2), (5, 3), (2, 20))  # how many fits go on, and for how many steps
_TOLERANCE = 0.02  # of the log likelihood
_HOPELESS = 8.0  # BIC behind the parent, after all that a fit promises


class Search:
    def __init__(self, likelihood: Likelihood, catalogue: Catalogue, request: Request, state: State) -> None:
        """Its clock starts here, from the time that `state` has used."""
        self._likelihood, self._catalogue, self._request = likelihood, catalogue, request
        self.state, self._began, self._deadline = state, time.perf_counter() - state.seconds, math.inf

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    def run(self, threads: int, reserve: float) -> str:
        """Gives the reason for stopping. `reserve` is the seconds to leave of a time limit."""
        request = self._request
        self._deadline = (request.stop.seconds or math.inf) - reserve
        with request.interruptible(), ThreadPoolExecutor(threads) as self._pool:
            while not (reason := self._reason()):
                before = self.state
                starts = self._neighbours() if before.beam else self._openings()
                starts = starts[: (request.stop.evaluations or 2**62) - before.evaluations]
                fitted, count = self._race(starts)
                self.state = before.after(fitted, count, self.seconds)
                if request.interrupt.is_set():  # the round may be unfinished, so a resumed run repeats it
                    request.journal.save(before.record())
                    return INTERRUPTED
                if request.journal.due() and not self._cancelled():
                    request.journal.save(self.state.record())
                request.watch(Progress(self.seconds, self.state.evaluations, self._describe()))
        return reason

    def _reason(self) -> str:
        state = self.state
        if state.settled:
            return "settled"
        if state.evaluations >= (self._request.stop.evaluations or math.inf):
            return "evaluations"
        return "time" if state.best and self.seconds >= self._deadline else ""

    def _cancelled(self) -> bool:
        return self._request.interrupt.is_set() or self.seconds >= self._deadline

    def _describe(self) -> str:
        return text_of(self.state.chosen.kernel, self._catalogue.space.names) if self.state.best else ""

    def _generator(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._request.seed, self.state.rounds, stream, 2])

    def _openings(self) -> list[Model]:
        """Short kernels of every kind and, as no input need help alone, a product over all the inputs."""
        sample, space, rng = self._likelihood.sample, self._catalogue.space, self._generator(0)
        starts = Starts(sample, Clues(sample.points, sample.target, sample.extents, sample.target), rng)
        kinds: dict[str, list[Kernel]] = {}
        for position in rng.permutation(len(self._catalogue.shortest)):
            kernel = self._catalogue.shortest[position]
            kinds.setdefault(kernel.kind, []).append(kernel)
        turns = [group[turn % len(group)] for turn in range(_FIRST_ROUND) for group in kinds.values()]
        kernels = sorted(turns[:_FIRST_ROUND], key=lambda kernel: kernel.kind not in ("SE", "RQ"))
        if columns := space.columns.get("SE"):
            some = rng.permutation(columns)[: (space.longest + 1) // 2].tolist()
            if space.admits(product := combined("*", [node("SE", column) for column in some])):
                kernels.insert(0, product)
        noise = NO_NOISE if sample.errors is not None else -2.0
        return [Model(at_strength(starts.tree(kernel), 0.0), noise) for kernel in kernels]

    def _neighbours(self) -> list[Model]:
        state = self.state
        neighbourhood = Neighbourhood(state.parent, self._likelihood, self._catalogue)

        def propose(stream: int) -> list[Model]:
            return neighbourhood.best(QUOTAS[stream], state.tried, self._generator(stream), self._cancelled)

        groups = list(self._pool.map(propose, range(len(QUOTAS))))
        turns = range(max(map(len, groups)))
        # The parent runs too, since its own fit may have been cut short.
        return [*(group[turn] for turn in turns for group in groups if turn < len(group)), state.parent]

    def _race(self, starts: Sequence[Model]) -> tuple[list[Model], int]:
        """The models that could be fitted, and how many were tried."""
        fits = [Fit(start, self._likelihood) for start in starts]
        bar = self.state.parent.bic + _HOPELESS if self.state.beam else math.inf
        if not self.state.best:
            fits[0].advance(0, _TOLERANCE)  # so that there is a result, however short the time
        running = fits
        for heat, (places, steps) in enumerate(_HEATS):
            if heat:
                running = [fit for fit in running if fit.promise >= _TOLERANCE and fit.misfit < math.inf]
                running = [fit for fit in running if heat < 2 or _prospect(fit) < bar]
                running = sorted(running, key=_prospect)[: int(places)]
            list(self._pool.map(self._advance(steps), running))
        fitted = [fit.model for fit in fits if fit.misfit < math.inf]
        return fitted, len(fitted) if self._cancelled() else len(fits)

    def _advance(self, steps: int) -> Callable[[Fit], None]:
        return lambda fit: None if self._cancelled() else fit.advance(steps, _TOLERANCE, self._cancelled)


def _prospect(fit: Fit) -> float:
    """The BIC that a fit might reach, if later steps gain as much again as the next one promises."""
    return fit.bic - 4 * fit.promise
