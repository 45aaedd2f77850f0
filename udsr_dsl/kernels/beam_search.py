"""The search, in rounds: propose neighbours of one model, and fit them by successive halving.

A round depends only on the state before it and on the seed, whatever the number of threads.
"""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from udsr_dsl.family.record import Record
from udsr_dsl.family.request import INTERRUPTED, Progress, Request, Workers
from udsr_dsl.kernels.base_kernels import SMOOTH
from udsr_dsl.kernels.catalogue import Catalogue
from udsr_dsl.kernels.kernel import Kernel, at_strength, combined, is_stationary, node, text_of
from udsr_dsl.kernels.likelihood import CompiledLikelihood, MarginalLikelihood
from udsr_dsl.kernels.model import NO_NOISE, Model, best_of_each, plain_model, read_model
from udsr_dsl.kernels.moves import Starts
from udsr_dsl.kernels.neighbours import QUOTAS, Neighbourhood
from udsr_dsl.kernels.optimiser import Optimiser
from udsr_dsl.kernels.patterns import Patterns
from udsr_dsl.kernels.sample import Sample

# These trade time against the risk of ending in a local optimum.
_BEAM = 8  # models that may become parents
_HANDICAP = 2  # of BIC, times the square of a model's turns as a parent
_PROGRESS = 1.0  # of BIC
_PATIENCE = 8  # rounds without progress end a climb
_CLIMBS = 3  # that fail to beat the best model end the search
_SHORT, _PRODUCTS = 6, 3  # open a climb: short kernels, and products of SE over the inputs
_STAGES = ((9, 2), (4, 3), (2, 15))  # after one step each: how many fits go on, and for how many steps

_TRENDS = (("LIN", (0.0, math.pi / 2)), ("SE", (0.0, 0.0)))  # each opens a climb beside a cycle
_FIRST_NOISE = -2.0  # a log variance that leaves most of the target to the kernel
_TOLERANCE = 0.02  # of the log likelihood: far less than what counts as progress
_HOPELESS = 4.0  # BIC behind the leader for each place in a stage, after all that a fit promises
_STALLED = 2  # rounds without progress, after which kernels that are not stationary are proposed too
_LATITUDE = 3  # parameters, which may leave the predictions no better

_BIC, _MODELS = attrgetter("bic"), ("best", "beam", "opening")


def likelihood_on(device: str, sample: Sample) -> MarginalLikelihood:
    if device != "cpu":
        from udsr_dsl.kernels.torch_likelihood import TorchLikelihood, device_named

        return TorchLikelihood(sample, device_named(device))
    # Compiles, or loads the compiled code, before the clock starts.
    Optimiser(Model(node("WN"), 0.0), CompiledLikelihood(sample.take(slice(2)))).advance(0, 0.0)
    return CompiledLikelihood(sample)


def warm_up(device: str, sample: Sample) -> None:
    likelihood_on(device, sample)


@dataclass(frozen=True)
class BeamState:
    """A search makes one climb after another, each from the shortest kernels.

    `best` holds the best model of each length so far, and the `beam` those of this climb, both by BIC. By a
    kernel's key, `tried` counts its fits and `expanded` its turns as a parent, in this climb.
    `stationary_error` is the least `Model.error` with which a stationary kernel has led a climb, and
    `opening` holds the best model of the first round.
    """

    rounds: int = 0
    evaluations: int = 0
    seconds: float = 0.0
    best: Sequence[Model] = ()
    beam: Sequence[Model] = ()
    tried: Mapping[str, int] = field(default_factory=dict)
    expanded: Mapping[str, int] = field(default_factory=dict)
    idle_rounds: int = 0
    idle_climbs: int = 0
    stationary_error: float = math.inf
    opening: Sequence[Model] = ()

    @property
    def parent(self) -> Model:
        """The best of the beam, with a handicap for each turn that it has had."""
        return min(self.beam, key=lambda one: one.bic + _HANDICAP * self.expanded.get(one.kernel.key, 0) ** 2)

    def after(self, fitted: Sequence[Model], evaluations: int, seconds: float) -> BeamState:
        tried = Counter(self.tried) + Counter(model.kernel.key for model in fitted)
        expanded = Counter(self.expanded) + Counter([self.parent.kernel.key] if self.beam else [])
        beam = best_of_each([*self.beam, *fitted], lambda model: model.kernel.key, _BIC)[:_BEAM]
        best = best_of_each([*self.best, *fitted], lambda model: model.kernel.size, _BIC)
        idle_rounds = 0 if _is_progress(beam, self.beam) else self.idle_rounds + 1
        idle_climbs = -1 if _is_progress(best, self.best) else self.idle_climbs
        counts = self.rounds + 1, self.evaluations + evaluations, seconds
        error = min([self.stationary_error, *(one.error for one in beam[:1] if is_stationary(one.kernel))])
        opening = self.opening if self.best else best[:1]
        if idle_rounds >= _PATIENCE:
            return BeamState(*counts, best, (), {}, {}, 0, idle_climbs + 1, error, opening)
        return BeamState(*counts, best, beam, tried, expanded, idle_rounds, idle_climbs, error, opening)

    def record(self) -> Record:
        return Record(vars(self) | {name: list(map(plain_model, getattr(self, name))) for name in _MODELS})

    @staticmethod
    def restored(record: Record) -> BeamState:
        models = {name: list(map(read_model, record.fields.get(name, ()))) for name in _MODELS}
        return BeamState(**{**record.fields, **models})


class BeamSearch:
    def __init__(
        self,
        likelihood: MarginalLikelihood,
        catalogue: Catalogue,
        request: Request,
        state: BeamState,
        workers: Workers | None = None,
    ) -> None:
        """Its clock starts here, from the time that `state` has used."""
        self._likelihood, self._catalogue, self._request = likelihood, catalogue, request
        self._workers = workers
        self.state, self._began, self._deadline = state, time.perf_counter() - state.seconds, math.inf
        # Among many inputs, some LIN or change can always give the rows that fit worst a larger variance.
        # That raises the likelihood and spoils the predictions, so stationary kernels go first, and another
        # must predict rows that are left out as well as they do.
        self._is_multivariate = len(likelihood.sample.points) > 1

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    def run(self, threads: int, reserve: float) -> str:
        """Gives the reason for stopping. `reserve` is the seconds to leave of a time limit."""
        request, names = self._request, self._catalogue.space.names
        self._deadline = (request.stop.seconds or math.inf) - reserve
        with request.interruptible(), ThreadPoolExecutor(threads) as self._pool:
            while not (reason := self._reason()):
                before = self.state
                starts = self._neighbours() if before.beam else self._openings()
                room = (request.stop.evaluations or 2**62) - before.evaluations
                fitted, count = self._fitted(starts, room)
                self.state = before.after(list(filter(self._is_sound, fitted)), count, self.seconds)
                if request.interrupt.is_set():  # the round may be unfinished, so a resumed run repeats it
                    request.journal.save(before.record())
                    return INTERRUPTED
                if request.journal.due() and not self._cancelled():
                    request.journal.save(self.state.record())
                best = text_of(self.state.best[0].kernel, names) if self.state.best else ""
                request.watch(Progress(self.seconds, self.state.evaluations, best))
        return reason

    def _reason(self) -> str:
        state = self.state
        if state.idle_climbs >= _CLIMBS:
            return "settled"
        if state.evaluations >= (self._request.stop.evaluations or math.inf):
            return "evaluations"
        return "time" if state.best and self.seconds >= self._deadline else ""

    def _cancelled(self) -> bool:
        return self._request.interrupt.is_set() or self.seconds >= self._deadline

    def _is_sound(self, model: Model) -> bool:
        bar = self.state.stationary_error + _LATITUDE * math.log(self._likelihood.sample.rows)
        return not self._is_multivariate or model.error <= bar or is_stationary(model.kernel)

    def _generator(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._request.seed, self.state.rounds, stream, 2])

    def _openings(self) -> list[Model]:
        """Short kernels of every kind and, as no input need help alone, a product over all the inputs."""
        sample, space, rng = self._likelihood.sample, self._catalogue.space, self._generator(0)
        starts, kernels = Starts(Patterns(sample, sample.target), rng), []
        if columns := space.columns.get("SE"):
            for _ in range(min(len(columns), _PRODUCTS)):
                some = rng.permutation(columns)[: (space.longest + 1) // 2].tolist()
                product = combined("*", [node("SE", column) for column in some])
                kernels.append(at_strength(starts.tree(product), 0.0))
        # A short SE would take a cycle for itself, and not easily give it up.
        if cycle := starts.cycle(space.columns.get("PER", ()), likeliest=True):
            kernels += [combined("+", [cycle, Kernel(kind, cycle.column, own)]) for kind, own in _TRENDS]
        kernels += [at_strength(starts.tree(kernel), 0.0) for kernel in self._shortest(rng)]
        kernels += starts.at_jumps()  # a rough kernel would take a jump for itself, too
        noise = NO_NOISE if sample.errors is not None else _FIRST_NOISE
        return [Model(kernel, noise) for kernel in kernels if space.admits(kernel)]

    def _shortest(self, rng: np.random.Generator) -> list[Kernel]:
        """The kinds take turns, and start again if there are few."""
        shortest, strays = self._catalogue.shortest, self._catalogue.space.strays
        fewest, kinds = min(map(strays, shortest)), defaultdict(list)
        for kernel in (shortest[position] for position in rng.permutation(len(shortest))):
            if strays(kernel) == fewest:
                kinds[kernel.kind].append(kernel)
        turns = [group[turn % len(group)] for turn in range(_SHORT) for group in kinds.values()]
        return sorted(turns[:_SHORT], key=lambda kernel: kernel.kind not in SMOOTH)

    def _neighbours(self) -> list[Model]:
        state, parent = self.state, self.state.parent
        stationary = self._is_multivariate and state.idle_rounds < _STALLED and is_stationary(parent.kernel)
        neighbourhood = Neighbourhood(parent, self._likelihood, self._catalogue, stationary)

        def propose(stream: int) -> list[Model]:
            return neighbourhood.best(QUOTAS[stream], state.tried, self._generator(stream), self._cancelled)

        groups = list(self._pool.map(propose, range(len(QUOTAS))))
        turns = range(max(map(len, groups)))
        # The parent runs too, since its own fit may have been cut short.
        return [*(group[turn] for turn in turns for group in groups if turn < len(group)), parent]

    def _fitted(self, starts: Sequence[Model], room: int) -> tuple[list[Model], int]:
        """The models that could be fitted, and how many were tried, which is at most `room`."""
        fits = [Optimiser(start, self._likelihood) for start in starts[:room]]
        if not self.state.best:
            fits[0].advance(0, _TOLERANCE)  # so that there is a result, however short the time
        self._advance(fits, 1)
        for places, steps in _STAGES:
            leaders = sorted((fit for fit in fits if fit.misfit < math.inf), key=_prospect)
            bar = min([math.inf, *(fit.bic for fit in leaders)]) + _HOPELESS * places
            running = [fit for fit in leaders if fit.promise >= _TOLERANCE and _prospect(fit) < bar][:places]
            if places == _STAGES[-1][0]:
                running += (slimmer := self._pruned(leaders[:places])[: room - len(fits)])
                fits += slimmer
            self._advance(running, steps)
        fitted = [fit.model for fit in fits if fit.misfit < math.inf]
        return fitted, len(fitted) if self._cancelled() else len(fits)

    def _pruned(self, fits: Sequence[Optimiser]) -> list[Optimiser]:
        models = [Model(kernel, fit.model.noise) for fit in fits if (kernel := fit.pruned())]
        new = [model for model in models if model.kernel.key not in self.state.expanded]
        return [Optimiser(one, self._likelihood) for one in new if self._catalogue.space.admits(one.kernel)]

    def _advance(self, fits: Sequence[Optimiser], steps: int) -> None:
        stop, left = self._cancelled, dict(enumerate(fits))
        if self._workers:
            shared = self._request.device, self._likelihood.sample, steps, self._deadline - self.seconds
            for at, advanced in self._workers.results(_advanced, [(fit, *shared) for fit in fits], stop):
                left.pop(at).take_over(advanced)
        list(
            self._pool.map(
                lambda fit: None if stop() else fit.advance(steps, _TOLERANCE, stop), left.values()
            )
        )


def _advanced(fit: Optimiser, device: str, sample: Sample, steps: int, seconds: float) -> Optimiser:
    """On a worker of a cluster."""
    ends, fit = time.perf_counter() + seconds, fit.with_likelihood(likelihood_on(device, sample))
    fit.advance(steps, _TOLERANCE, lambda: time.perf_counter() >= ends)
    return fit


def _prospect(fit: Optimiser) -> float:
    """The BIC that a fit might reach, if later steps gain as much again as the next one promises."""
    return fit.bic - 4 * fit.promise


def _is_progress(new: Sequence[Model], old: Sequence[Model]) -> bool:
    return bool(new) and (not old or new[0].bic < old[0].bic - _PROGRESS)
