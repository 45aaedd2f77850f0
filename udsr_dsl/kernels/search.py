"""The search, in rounds: propose neighbours of one model, and race their fits.

A round depends only on the state before it and on the seed, whatever the number of threads.
"""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from udsr_dsl.family.request import INTERRUPTED, Progress, Request
from udsr_dsl.kernels.catalogue import Catalogue
from udsr_dsl.kernels.clues import Clues
from udsr_dsl.kernels.fitting import Fit
from udsr_dsl.kernels.kernel import Kernel, at_strength, combined, is_stationary, node, text_of
from udsr_dsl.kernels.likelihood import Likelihood
from udsr_dsl.kernels.model import NO_NOISE, Model
from udsr_dsl.kernels.proposals import QUOTAS, Neighbourhood
from udsr_dsl.kernels.starts import Starts
from udsr_dsl.kernels.state import State

_FIRST_ROUND = 6  # short kernels
_TRENDS = (("LIN", (0.0, math.pi / 2)), ("SE", (0.0, 0.0)))
_HEATS = ((9, 2), (4, 3), (2, 15))  # after one step each: how many fits go on, and for how many steps
_LATITUDE = 3  # parameters, which may leave the predictions no better
_TOLERANCE = 0.02  # of the log likelihood
_HOPELESS = 4.0  # BIC behind the leader for each place in a heat, after all that a fit promises


class Search:
    def __init__(self, likelihood: Likelihood, catalogue: Catalogue, request: Request, state: State) -> None:
        """Its clock starts here, from the time that `state` has used."""
        self._likelihood, self._catalogue, self._request = likelihood, catalogue, request
        self.state, self._began, self._deadline = state, time.perf_counter() - state.seconds, math.inf
        # Among many inputs, some LIN or change can always give the rows that fit worst a larger variance.
        # That raises the likelihood and spoils the predictions, so stationary kernels go first, and another
        # must predict rows that are left out as well as they do.
        self._is_wary = len(likelihood.sample.points) > 1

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
                fitted, count = self._race(starts, (request.stop.evaluations or 2**62) - before.evaluations)
                self.state = before.after(list(filter(self._is_sound, fitted)), count, self.seconds)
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

    def _is_sound(self, model: Model) -> bool:
        bar = self.state.stationary_error + _LATITUDE * math.log(self._likelihood.sample.rows)
        return not self._is_wary or model.error <= bar or is_stationary(model.kernel)

    def _describe(self) -> str:
        return text_of(self.state.chosen.kernel, self._catalogue.space.names) if self.state.best else ""

    def _generator(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._request.seed, self.state.rounds, stream, 2])

    def _openings(self) -> list[Model]:
        """Short kernels of every kind and, as no input need help alone, a product over all the inputs."""
        sample, space, rng = self._likelihood.sample, self._catalogue.space, self._generator(0)
        starts = Starts(sample, Clues(sample.points, sample.target, sample.extents, sample.target), rng)
        kernels = []
        if columns := space.columns.get("SE"):
            for _ in range(min(len(columns), 3)):
                some = rng.permutation(columns)[: (space.longest + 1) // 2].tolist()
                product = combined("*", [node("SE", column) for column in some])
                kernels.append(at_strength(starts.tree(product), 0.0))
        # A short SE would take a cycle for itself, and not easily give it up.
        if cycle := starts.cycle(space.columns.get("PER", ()), likeliest=True):
            kernels += [
                combined("+", [cycle, Kernel(kind, cycle.column, values)]) for kind, values in _TRENDS
            ]
        kernels += [at_strength(starts.tree(kernel), 0.0) for kernel in self._shortest(rng)]
        noise = NO_NOISE if sample.errors is not None else -2.0
        return [Model(kernel, noise) for kernel in kernels if space.admits(kernel)]

    def _shortest(self, rng: np.random.Generator) -> list[Kernel]:
        """The kinds take turns, and start again if there are few."""
        shortest, strays = self._catalogue.shortest, self._catalogue.space.strays
        fewest, kinds = min(map(strays, shortest)), defaultdict(list)
        for kernel in (shortest[position] for position in rng.permutation(len(shortest))):
            if strays(kernel) == fewest:
                kinds[kernel.kind].append(kernel)
        turns = [group[turn % len(group)] for turn in range(_FIRST_ROUND) for group in kinds.values()]
        return sorted(turns[:_FIRST_ROUND], key=lambda kernel: kernel.kind not in ("SE", "RQ"))

    def _neighbours(self) -> list[Model]:
        state = self.state
        parent = state.parent
        is_climbing = state.idle_rounds < 2 and is_stationary(parent.kernel)
        neighbourhood = Neighbourhood(
            parent, self._likelihood, self._catalogue, self._is_wary and is_climbing
        )

        def propose(stream: int) -> list[Model]:
            return neighbourhood.best(QUOTAS[stream], state.tried, self._generator(stream), self._cancelled)

        groups = list(self._pool.map(propose, range(len(QUOTAS))))
        turns = range(max(map(len, groups)))
        # The parent runs too, since its own fit may have been cut short.
        return [*(group[turn] for turn in turns for group in groups if turn < len(group)), parent]

    def _race(self, starts: Sequence[Model], room: int) -> tuple[list[Model], int]:
        """The models that could be fitted, and how many were tried, which is at most `room`."""
        fits = [Fit(start, self._likelihood) for start in starts[:room]]
        if not self.state.best:
            fits[0].advance(0, _TOLERANCE)  # so that there is a result, however short the time
        list(self._pool.map(self._advance(1), fits))
        for places, steps in _HEATS:
            leaders = sorted((fit for fit in fits if fit.misfit < math.inf), key=_prospect)
            bar = min([math.inf, *(fit.bic for fit in leaders)]) + _HOPELESS * places
            running = [fit for fit in leaders if fit.promise >= _TOLERANCE and _prospect(fit) < bar][:places]
            if places == _HEATS[-1][0]:
                running += (slimmer := self._pruned(leaders[:places])[: room - len(fits)])
                fits += slimmer
            list(self._pool.map(self._advance(steps), running))
        fitted = [fit.model for fit in fits if fit.misfit < math.inf]
        return fitted, len(fitted) if self._cancelled() else len(fits)

    def _pruned(self, fits: Sequence[Fit]) -> list[Fit]:
        models = [Model(kernel, fit.model.noise) for fit in fits if (kernel := fit.pruned())]
        new = [model for model in models if model.kernel.key not in self.state.expanded]
        return [Fit(model, self._likelihood) for model in new if self._catalogue.space.admits(model.kernel)]

    def _advance(self, steps: int) -> Callable[[Fit], None]:
        return lambda fit: None if self._cancelled() else fit.advance(steps, _TOLERANCE, self._cancelled)


def _prospect(fit: Fit) -> float:
    """The BIC that a fit might reach, if later steps gain as much again as the next one promises."""
    return fit.bic - 4 * fit.promise
