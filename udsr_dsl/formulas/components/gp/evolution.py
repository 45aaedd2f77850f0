"""Genetic programming, seeded from the controller's batch.

deap's generate-and-update algorithm runs the generations. Its own operators handle one Python tree at a
time, which costs more than fitting it, so the toolbox holds operators on a whole generation instead.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from deap import algorithms, base

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.gp import tuning, variation
from udsr_dsl.formulas.components.gp.grafting import Grafter
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import Kind
from udsr_dsl.language.settings import GpSettings


class _Cost(base.Fitness):
    weights = (-1.0,)


@dataclass
class _Generation:
    """What deap sees as one individual. The scores of the `changed` members are out of date."""

    members: Scored
    changed: np.ndarray
    fitness: _Cost = field(default_factory=_Cost)


class Evolution:
    def __init__(
        self,
        space: Space,
        settings: GpSettings,
        score: Callable[[Population], Scored],
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._as_written, self._rng = settings, score, rng
        self._space, self._kit = space, (kit := variation.new_kit(space, rng))
        self._weights, self._odds = kit.weights.copy(), kit.odds.copy()
        self._is_constant = np.array([token.kind is Kind.CONST for token in space.spec.tokens])
        self._grafter = grafter if settings.groups and (grafter := Grafter(space, rng)).active else None

    def evolve(
        self,
        batch: Scored,
        known: Scored | None,
        parsimony: float,
        as_shapes: Callable[[Population], Scored] | None = None,
    ) -> Scored:
        """Evolve from the batch and any `known` formulas, and return the best distinct ones on the way."""
        self._parsimony, self._score = parsimony, as_shapes or self._as_written
        batch = self._narrowed(batch, without_linear=bool(as_shapes))
        seeds = batch.take(self._rng.permutation(batch.size)[: self._settings.population])
        seeds = as_shapes(seeds.population) if as_shapes else seeds
        if self._grafter:
            self._grafter.choose_groups()
            grafted = _Generation(seeds, np.zeros(seeds.size, bool))
            self._grafter.graft(seeds.population, 1.0, grafted.changed)
            self._evaluate(grafted)
        self._parents = Scored.join(seeds, known) if known else seeds
        self._history, self._bar = [self._parents], math.inf
        steps = base.Toolbox()  # not kept, since it refers back to this object
        steps.register("generate", self._generate)
        steps.register("evaluate", self._evaluate)
        steps.register("update", self._update)
        algorithms.eaGenerateUpdate(steps, self._settings.generations, verbose=False)
        return self._elite()

    def _elite(self) -> Scored:
        return Scored.join(*self._history).best(self._settings.elite, self._parsimony)

    def _narrowed(self, batch: Scored, without_linear: bool) -> Scored:
        """Leave some functions and fitted leaves out of this run, and keep the seeds without them."""
        optional = [
            token.arity == 1 or token.kind in (Kind.CONST, Kind.LINEAR) for token in self._space.spec.tokens
        ]
        dropped = optional & (self._rng.random(len(optional)) < self._settings.dropout)
        dropped |= [without_linear and token.kind is Kind.LINEAR for token in self._space.spec.tokens]
        tokens, lengths = batch.population
        usable = ~(dropped[tokens] & (np.arange(tokens.shape[1]) < lengths[:, None])).any(axis=1)
        if usable.sum() < min(tuning.FEWEST_SEEDS, batch.size):
            dropped[:], usable[:] = False, True
        self._kit.weights[:] = self._weights * ~dropped
        self._kit.odds[:] = np.cumsum(np.diff(self._odds, prepend=0) * ~dropped, axis=2)
        return batch.take(usable)

    def vary(self, population: Population) -> np.ndarray:
        """Cross and mutate in place, and flag the expressions that were touched."""
        changed = np.zeros(population.size, bool)
        chances = float(self._settings.crossover), float(self._settings.mutation)
        variation.vary(self._space.rules, self._kit, population, *chances, changed)
        if self._grafter:
            self._grafter.graft(population, self._settings.groups, changed)
        return changed

    def _tournaments(self, parents: Scored) -> np.ndarray:
        """The winners' rows. The best rank among the entrants can be drawn outright."""
        behind = self._rng.random(self._settings.population) ** (1 / self._settings.tournament)
        ranks = np.minimum((parents.size * (1 - behind)).astype(int), parents.size - 1)
        return parents.costs(self._parsimony).argsort()[ranks]

    def _generate(self) -> list[_Generation]:
        children = self._parents.take(winners := self._tournaments(self._parents))
        changed = self.vary(children.population)
        self.undo_growth(children.population, self._parents.population, winners, changed)
        return [_Generation(children, changed)]

    def undo_growth(
        self, children: Population, parents: Population, rows: np.ndarray, changed: np.ndarray
    ) -> None:
        holes = len(self._space.holes)
        limits = holes * self._settings.length, holes * self._settings.constants
        variation.undo_growth(children, parents, rows, self._is_constant, limits, changed)

    def _evaluate(self, generation: _Generation) -> tuple[float]:
        members, changed = generation.members, generation.changed.nonzero()[0]
        scored = self._score(members.population.take(changed))
        members.losses[changed] = scored.losses
        members.sizes[changed] = scored.sizes
        members.keys[changed] = scored.keys
        return (members.losses.min(),)

    def _update(self, generations: list[_Generation]) -> None:
        self._parents = generations[0].members
        self._history.append(self._parents.take(self._parents.costs(self._parsimony) <= self._bar))
        if sum(part.size for part in self._history) > tuning.REMEMBERED + self._settings.elite:
            self._history = [elite := self._elite()]
            if elite.size == self._settings.elite:
                self._bar = elite.costs(self._parsimony).max(initial=-math.inf)
