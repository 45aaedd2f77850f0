"""The `powers` component: rounds of local search over forms, whose finds compete as ordinary expressions."""

from __future__ import annotations

from itertools import groupby, zip_longest

import numpy as np

from udsr_dsl.formulas.components.base import SearchComponent, odds_of
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.free_problem import FreeProblem
from udsr_dsl.formulas.components.holes import HoleProblem, has_variables, hole_problems
from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.explorer import Explorer
from udsr_dsl.formulas.components.powers.fitter import load_kernels
from udsr_dsl.formulas.components.powers.lines import straight_lines
from udsr_dsl.formulas.components.powers.rounds import Rounds
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.orthogonal import is_far
from udsr_dsl.formulas.space.signatures import carries_units
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.language.settings import PowersSettings


class Powers(SearchComponent):
    """The holes take rounds in turn. `_credit` is what it may spend before the others."""

    on_every_island = True

    def __init__(self, context: Context, settings: PowersSettings) -> None:
        super().__init__(context, settings)
        self._archive, self._cycle = context.archive, _cycle(context)
        self._round: tuple[Rounds, Explorer] | None = None
        self._left, self._owed = 0, 0.0  # the round's work that is left, and that which draws are owed
        self._share, self._credit = settings.share, float(tuning.OPENING)
        self._count = context.before.counters.get("powers_rounds", 0)
        self._admitted = bool(context.before.counters.get("powers_admitted"))

    @staticmethod
    def obstacle(spec: BoundSpec, rows: int | None) -> str | None:
        if not any(map(has_variables, spec.holes)):
            return "the model has no hole with arguments"
        names = {token.name for hole in spec.holes if has_variables(hole) for token in hole.tokens}
        return None if names >= {"CONST", "*"} else "its forms need CONST and `*` in the library"

    def save(self, state: SearchState) -> SearchState:
        return state.with_counters(powers_rounds=self._count, powers_admitted=self._admitted)

    def load_kernels(self) -> None:
        load_kernels()

    @property
    def _given_up(self) -> bool:
        problems = len({rounds.problem for rounds in self._cycle})
        return self._count > tuning.TRIAL_ROUNDS * problems and not self._admitted

    @property
    def opening(self) -> bool:
        return not self._given_up and (self._credit > 0 or self._archive.exact is not None)

    def begin(self) -> None:
        budget = self.context.budget.evaluations
        self._credit = min(self._credit, self._share * budget)
        self.context.score(straight_lines(self.context.space))
        self.context.score(
            self.context.space.sample(
                int(min(tuning.FALLBACK, budget / tuning.FALLBACK_SHARE)), self.context.rng
            )
        )

    def claims_turn(self, opening: bool) -> bool:
        return self._credit > 0 and self.odds > 0

    @property
    def odds(self) -> float:
        return 0.0 if self._given_up or self.context.solved else odds_of(self._share)

    def take_turn(self) -> None:
        context = self.context
        with np.errstate(all="ignore"):
            spent = int(min(self._step(), context.left))
        context.evaluations += spent
        self._credit -= spent * (self._share < 1)
        if self._credit <= 0 and context.evaluations < tuning.OPENING:
            self._end_round()

    def finish(self) -> None:
        if not (self._given_up or self.context.solved):
            self._end_round()

    def _step(self) -> int:
        """Search a little, and return the evaluations spent."""
        if not self._round:
            rounds = self._cycle[self._count % len(self._cycle)]
            explorer = rounds.begin(self._count)
            self._left = (
                tuning.ROUND if self._count >= len(self._cycle) or rounds.count > 1 else tuning.FIRST_ROUND
            )
            self._count += 1
            if not explorer:
                return tuning.IDLE_ROUND
            self._round = rounds, explorer
        rounds, explorer = self._round
        if draws := self._owed > 0 and not explorer.exact:
            explorer.draw()
        else:
            explorer.step()
        self._left -= (spent := explorer.fitter.spent())
        self._owed += spent * (rounds.drawn_share - draws)
        if self._left <= 0 or ((exact := explorer.exact) and exact.visits >= tuning.SIMPLIFYING_VISITS):
            self._end_round()
            # An exact form that was turned down would be found again at once, and again.
            spent += max(0, self._left) * (self._archive.exact is None)
        return spent + rounds.spent()

    def _end_round(self) -> None:
        if self._round:
            (rounds, explorer), self._round = self._round, None
            with np.errstate(all="ignore"):
                for candidate in rounds.review(explorer, self.context.budget.deadline):
                    self._archive.offer(candidate, candidate.loss)
                    self._admitted |= any(
                        finalist.tokens == candidate.tokens for finalist in self._archive.front
                    )


def _cycle(context: Context) -> list[Rounds]:
    """The order of the rounds. Several targets take theirs in turn."""
    by_target = groupby(hole_problems(context), lambda hole: hole.target)
    cycles = [_cycle_of(context, list(holes)) for _, holes in by_target]
    return [rounds for turn in zip_longest(*cycles) for rounds in turn if rounds]


def _cycle_of(context: Context, holes: list[HoleProblem]) -> list[Rounds]:
    """The free route has fewer rounds where the form can be inverted.

    Inputs that are far from 0 also get rounds in which they are shifted, if a number may have their unit.
    """
    cycle = [Rounds(context, hole) for hole in holes]
    spec, inputs = context.space.spec, context.problem.trial.data.inputs
    if any(map(is_far, inputs.values())):
        cycle += [Rounds(context, one, True) for one in holes if not spec.units or carries_units(one.hole)]
    per_group = {param.name for param in context.space.spec.params if param.per_group}
    needs_free_route = spec.equation.stated_model is not None and not (
        holes[0].is_invertible and per_group >= {*holes[0].numbers}
    )
    if needs_free_route:
        cycle = [*cycle, Rounds(context, FreeProblem(context, holes)), *cycle * holes[0].is_invertible]
    names = holes[0].space.names
    powers = [p for p in tuning.TARGET_POWERS if ("sqrt" in names or abs(p) == 1) and ("/" in names or p > 0)]
    others = [Rounds(context, holes[0], power=p) for p in powers if holes[0].is_invertible and "+" in names]
    return [*cycle, *(rounds for other in others for rounds in (*cycle, other))]
