"""Dimensionless groups, such as r/R or m*v*v/(k*T), grafted whole in place of dimensionless leaves.

A law's transcendental part is a function of a few such groups, and often uses one twice. Built a token at a
time, each would be a lucky accident.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.gp import tuning
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.units.groups import short_quotients


def _written_groups(space: Space, hole: range) -> list[tuple[int, ...]]:
    """The shortest dimensionless quotients of a hole's leaves, as tokens."""
    operators = {space.names[t]: t for t in hole if space.signatures[t].arity}
    forms = {t: space.signatures[t].result for t in hole if not space.signatures[t].arity}
    if "*" not in operators or "/" not in operators:
        return []
    found = short_quotients({t: form for t, form in forms.items() if form and not form.unknowns})

    def written(factors: tuple[int, ...]) -> Iterator[int]:
        for factor in factors[:-1]:
            yield from (operators["*"], factor)
        yield from factors[-1:]

    return [(*[operators["/"]] * bool(bottom), *written(top), *written(bottom)) for top, bottom in found]


class Grafter:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        self._groups = [_written_groups(space, hole) if space.spec.units else [] for hole in space.holes]
        self.active = any(self._groups)
        self._sites = np.zeros(len(space.names), bool)
        for hole, groups in zip(space.holes, self._groups, strict=True):
            for t in hole if groups else ():
                signature = space.signatures[t]
                self._sites[t] = not signature.arity and signature.result is not None and not signature.result
        # For each token, what it becomes: itself, or one of the groups in play.
        longest = max((len(group) for groups in self._groups for group in groups), default=1)
        self._pieces = np.zeros((len(space.names), 1 + tuning.IN_PLAY, longest), np.int32)
        self._pieces[:, 0, 0], self._sizes = np.arange(len(space.names)), np.ones(self._pieces.shape[:2], int)

    def choose_groups(self) -> None:
        """Put new groups in play, shorter ones more often."""
        for hole, groups in zip(self._space.holes, self._groups, strict=True):
            if groups:
                odds = np.array([len(group) ** tuning.LENGTH_POWER for group in groups])
                for k, i in enumerate(self._rng.choice(len(groups), tuning.IN_PLAY, p=odds / odds.sum()), 1):
                    self._pieces[hole, k, : len(groups[i])], self._sizes[hole, k] = groups[i], len(groups[i])

    def graft(self, population: Population, chance: float, changed: np.ndarray) -> None:
        """In place: half of a chosen expression's dimensionless leaves become groups, if that is legal."""
        chosen = np.flatnonzero(self._rng.random(population.size) < chance)
        tokens, width = population.tokens[chosen], population.tokens.shape[1]
        placed = np.arange(width) < population.lengths[chosen, None]
        draws = self._rng.integers(-tuning.IN_PLAY + 1, tuning.IN_PLAY + 1, tokens.shape)
        choices = np.maximum(draws, 0) * (self._sites[tokens] & placed)
        sizes = self._sizes[tokens, choices] * placed
        fits = choices.any(axis=1) & (sizes.sum(axis=1) <= width)
        pieces, sizes = self._pieces[tokens[fits], choices[fits]], sizes[fits]
        children = Population(np.zeros((len(sizes), width), np.int32), sizes.sum(axis=1))
        filled = np.arange(width) < children.lengths[:, None]
        children.tokens[filled] = pieces[np.arange(pieces.shape[2]) < sizes[..., None]]
        legal = self._space.admits(children)
        rows = chosen[fits][legal]
        (population.tokens[rows], population.lengths[rows]), changed[rows] = children.take(legal), True
