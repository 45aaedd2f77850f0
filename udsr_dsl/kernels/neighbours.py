"""Choosing the neighbours of a model that are worth a fit, by a score test that needs no factorisation."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from udsr_dsl.kernels.catalogue import Catalogue
from udsr_dsl.kernels.kernel import Kernel, combined, is_stationary, redundancies, strength
from udsr_dsl.kernels.likelihood import MarginalLikelihood
from udsr_dsl.kernels.model import NO_NOISE, Model, best_of_each, penalty
from udsr_dsl.kernels.moves import Moves, Proposal, Starts
from udsr_dsl.kernels.optimiser import Optimiser
from udsr_dsl.kernels.patterns import Patterns


@dataclass(frozen=True)
class Quota:
    """Of one kind of move in a round: how many proposals are tested, and how many of them fitted.

    The test looks along the line from the parent's covariance to the proposal's, which is at 1, as far as
    `reach` allows. With a reach of 0 the proposal itself is judged.
    """

    move: Callable[[Moves], Proposal | None]
    tested: int
    fitted: int
    reach: float


# Tests are cheap and fits are dear. The moves with the most variants get the most of both.
QUOTAS = (
    Quota(Moves.add, 40, 4, math.inf),
    Quota(Moves.multiply, 28, 3, 4.0),
    Quota(Moves.change, 16, 2, 1.0),
    Quota(Moves.cycle, 4, 1, 1.0),
    Quota(Moves.swap, 10, 2, 2.0),
    Quota(Moves.drop, 10, 2, 0.0),
    Quota(Moves.regraft, 10, 2, 1.0),
    Quota(Moves.harmonic, 4, 1, 1.0),
    Quota(Moves.derive, 3, 1, 1.0),
    Quota(Moves.retune, 2, 1, 1.0),
)
_ATTEMPTS = 4  # for each proposal that is wanted
_FRUITLESS = 30  # attempts, after which a move is taken not to apply
_MOST_INPUTS, _GROWTH = 9, 0.4  # more inputs give more neighbours: the tests grow as this power of them
_DISCOUNT, _HANDICAP = (
    0.4,
    2,
)  # for each earlier fit of a kernel, on its gain and its cost, to favour new ones
_RIDGE = 0.1  # on the information, which keeps values that the data leave open from adjusting without end
_LEAST_CURVATURE = 0.02  # the share that is left however much the parent's values can stand in for a move
_MOST_AMPLIFIED = 5.0  # in log variance; further off, the test says little


class Neighbourhood:
    def __init__(
        self, parent: Model, likelihood: MarginalLikelihood, catalogue: Catalogue, stationary: bool
    ) -> None:
        """With `stationary`, no other kind of kernel is proposed."""
        self._parent, self._likelihood, self._catalogue = parent, likelihood, catalogue
        self._stationary = stationary
        fit, sample = Optimiser(parent, likelihood), likelihood.sample
        fit.advance(0, 0.0)
        self._solution, self._inverse = fit.solution, likelihood.inverse()
        self._own = likelihood.contract(parent.whole, self._inverse)
        information = fit.solution.information
        self._spread = np.linalg.inv(information + np.diag(_RIDGE + 1e-9 * np.abs(information.diagonal())))
        errors = fit.solution.alpha / np.sqrt(np.abs(fit.solution.precisions))
        self._patterns = Patterns(sample, errors)
        self._columns = dict(catalogue.space.columns)
        if len(sample.points) > 1:
            self._narrow()

    def _narrow(self) -> None:
        """Among several inputs, cycles that no periodogram shows and uneven noise are mostly chance."""
        columns, find = self._columns.pop("PER", ()), self._patterns.peaks
        peaks = (peak for column in columns for own in (True, False) for peak in find(column, in_target=own))
        cyclic = sorted({peak.column for peak in peaks if peak.clear})
        self._columns |= {"PER": cyclic} if cyclic else {}
        if self._likelihood.sample.errors is None:
            self._columns.pop("WN", None)

    def best(
        self, quota: Quota, tried: Mapping[str, int], rng: np.random.Generator, cancelled: Callable[[], bool]
    ) -> list[Model]:
        """The most promising proposals of one kind, each of another structure."""
        sample, space, parent = self._likelihood.sample, self._catalogue.space, self._parent.kernel
        moves = Moves(self._parent, self._catalogue, self._columns, Starts(self._patterns, rng))
        wanted = round(quota.tested * min(len(sample.points), _MOST_INPUTS) ** _GROWTH)
        ranked: dict[Model, float] = {}
        tested: set[Kernel] = set()
        allowed = math.inf if quota.move is Moves.derive else redundancies(parent)
        strays = space.strays(parent)
        for attempt in range(_ATTEMPTS * wanted):
            if len(tested) == wanted or (attempt == _FRUITLESS and not tested) or cancelled():
                break
            proposal = quota.move(moves)
            if not proposal or proposal.kernel in tested or proposal.kernel == parent:
                continue
            if self._stationary and not is_stationary(proposal.kernel):
                continue
            is_sensible = redundancies(proposal.kernel) <= allowed and space.strays(proposal.kernel) <= strays
            if is_sensible and space.admits(proposal.kernel):
                tested.add(proposal.kernel)
                gain, model = self._test(proposal, quota.reach)
                if space.admits((simpler := _with_one_noise(model)).kernel):
                    model = simpler
                tries = tried.get(model.kernel.key, 0)
                gain = min(gain, gain * _DISCOUNT**tries)
                ranked[model] = penalty(model.kernel, sample) / 2 - gain + _HANDICAP * tries
        return best_of_each(ranked, lambda model: model.kernel.key, ranked.__getitem__)[: quota.fitted]

    def _test(self, proposal: Proposal, reach: float) -> tuple[float, Model]:
        """The log likelihood to be gained, by a quadratic model in which the parent's values adjust."""
        model = Model(proposal.kernel, proposal.noise)
        new, own, solution = self._likelihood.contract(model.whole, self._inverse), self._own, self._solution
        product, solved = new.products[0] - own.products[0], new.solved[0] - own.solved[0]
        coupling = solution.slopes.products @ solved / 2
        adjustment = self._spread @ coupling
        slope = (product @ solution.alpha - new.traces[0] + own.traces[0]) / 2
        slope += adjustment @ solution.gradient
        whole = abs(product @ solved) / 2
        curvature = max(whole - adjustment @ coupling, _LEAST_CURVATURE * whole, 1e-12)
        step = min(max(slope / curvature, 0.0), reach) if reach else 1.0
        gain = float(step * (slope - curvature * step / 2))
        if not math.isfinite(gain):
            return -math.inf, model
        if proposal.amplified and step > 0:
            # A strong term of low rank needs more variance than the quadratic says.
            power = min(math.log(step * (1 + math.sqrt(gain))), _MOST_AMPLIFIED)
            model = Model(proposal.amplified(power), model.noise)
        return gain, model


def _with_one_noise(model: Model) -> Model:
    """A WN that is a term of the whole kernel joins the fitted noise."""
    terms = model.kernel.children if model.kernel.kind == "+" else ()
    others = [term for term in terms if term.kind != "WN"]
    if len(others) in (0, len(terms)) or model.noise == NO_NOISE:
        return model
    noises = [term for term in terms if term.kind == "WN"]
    return Model(combined("+", others), strength(combined("+", [*noises, model.whole.children[1]])))
