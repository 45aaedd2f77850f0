"""The `powers` component: rounds of local search over forms, whose finds compete as ordinary expressions."""

from __future__ import annotations

import math
import time

import numpy as np

from udsr_dsl.formulas.components.base import SearchComponent
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.explorer import REFIT, Explorer, careful
from udsr_dsl.formulas.components.powers.fitter import Batch, Fitter
from udsr_dsl.formulas.components.powers.form import FUNCTIONS, SUM, Node, outline
from udsr_dsl.formulas.components.powers.reading import form_of
from udsr_dsl.formulas.components.powers.reshaping import normalised
from udsr_dsl.formulas.components.powers.spelling import Speller
from udsr_dsl.formulas.components.powers.variables import Variables
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.scorer import Candidate
from udsr_dsl.language.bound import BoundSpec, Kind
from udsr_dsl.language.settings import PowersSettings


class Powers(SearchComponent):
    """Each round has its own rows, weights and pieces. `_credit` is what it may spend before the others."""

    gains_from_islands = False  # only the first would run it, with fewer of the evaluations

    def __init__(self, context: Context, settings: PowersSettings) -> None:
        super().__init__(context, settings)
        scorer, self._archive = context.scorer, context.archive
        self._space, self._data, self._rng = context.space, context.problem.trial.data, context.rng
        weights = scorer.likelihood.weights(self._data) / scorer.likelihood.spread
        self._variables = variables = Variables(self._space, self._data, weights)
        self._speller = Speller(self._space, variables)
        self._kinds = {SUM} | {kind for kind, name in FUNCTIONS.items() if name in self._space.names}
        self._judges = [
            self._fitter(rows, variables.weights) for rows in (tuning.REVIEW_ROWS, tuning.NOISY_REVIEW_ROWS)
        ]
        self._explorer: Explorer | None = None
        self._seeds: list[Node] = []
        self._reviewed: dict[object, float] = {}
        self._seen: set[tuple[int, ...]] = set()
        self._own: set[tuple[int, ...]] = set()
        self._left, self._noisy = 0, False
        self._share, self._credit, self._leads = settings.share, float(tuning.OPENING), True
        self._rounds = context.before.counters.get("powers_rounds", 0)
        self._admitted = bool(context.before.counters.get("powers_admitted"))

    @staticmethod
    def obstacle(spec: BoundSpec, rows: int | None) -> str | None:
        names = {token.name for token in spec.tokens if token.kind in (Kind.OPERATOR, Kind.CONST)}
        if spec.equation.stated_model is not None:
            return "its forms cannot follow a `model`"
        if spec.holes[0].grammar:
            return "its forms cannot follow a `grammar`"
        return None if names >= {"CONST", "*"} else "its forms need CONST and `*` in the library"

    def save(self, state: SearchState) -> SearchState:
        return state.with_counters(powers_rounds=self._rounds, powers_admitted=self._admitted)

    def load_kernels(self) -> None:
        self._judges[0].load_kernels(self._variables.count)

    @property
    def _given_up(self) -> bool:
        return self._rounds > tuning.TRIAL_ROUNDS and not self._admitted

    @property
    def opening(self) -> bool:
        return not self._given_up and (self._credit > 0 or self._archive.exact is not None)

    def begin(self) -> None:
        budget = self.context.budget.evaluations
        self._credit = min(self._credit, self._share * budget)
        self.context.score(
            self._space.sample(int(min(tuning.FALLBACK, budget / tuning.FALLBACK_SHARE)), self._rng)
        )

    def claims_turn(self, opening: bool) -> bool:
        return self._credit > 0 and not (self._given_up or self.context.solved)

    def take_turn(self) -> None:
        context = self.context
        spent = int(min(self._step(context.budget.deadline), context.left))
        context.evaluations += spent
        self._credit -= spent * (self._share < 1)
        if self._credit <= 0 and context.evaluations < tuning.OPENING:
            self._end_round(context.budget.deadline)

    def after_turn(self, own: bool, spent: int, improved: bool) -> None:
        if not own:
            odds = self._share / max(1e-9, 1 - self._share)
            self._credit += spent * (odds * tuning.LEADER_ODDS if self._leads else odds / tuning.LEADER_ODDS)
        if improved:
            self._leads = own

    def finish(self) -> None:
        if not (self._given_up or self.context.solved):
            self._end_round(self.context.budget.deadline)

    def _step(self, deadline: float) -> int:
        """Search a little, and return the evaluations spent."""
        with np.errstate(all="ignore"):
            explorer = self._explorer = self._explorer or self._begin_round()
            explorer.step()
        self._left -= (spent := explorer.fitter.spent())
        if self._left <= 0 or ((exact := explorer.exact) and exact.visits >= tuning.SIMPLIFYING_VISITS):
            self._end_round(deadline)
            # An exact form that was turned down would be found again at once, and again.
            spent += max(0, self._left) * (self._archive.exact is None)
        return spent + self._judges[self._noisy].spent()

    def _end_round(self, deadline: float) -> None:
        if self._explorer:
            with np.errstate(all="ignore"):
                self._review(self._explorer, deadline)
        self._explorer = None

    def _begin_round(self) -> Explorer:
        rows, noise, self._noisy = tuning.ROWS, 0.0, False
        if self._rounds and (best := self._archive.favourite):
            poor = best.loss > tuning.POOR and self._rounds > 1 and self._rounds % 3 > 0
            if poor or (
                best.loss > 1e-9 and self.context.residuals.agreement(best.formula)[0] < tuning.MOSTLY_NOISE
            ):
                rows, noise, self._noisy = tuning.NOISY_ROWS[0 if poor else self._rounds % 2], best.loss, True
        fitter, seeds = self._fitter(rows, self._relative_weights(noise)), []
        if rows == tuning.NOISY_ROWS[0] or self._rng.random() > tuning.RESTARTS:
            seeds, self._seeds = self._seeds + self._borrowed(), []
        self._left, self._rounds = tuning.ROUND if self._rounds else tuning.FIRST_ROUND, self._rounds + 1
        return Explorer(self._variables, fitter, self._kinds, self._rng, seeds, self._noisy)

    def _fitter(self, rows: int, weights: np.ndarray) -> Fitter:
        drawn = self._rng.permutation(len(weights))[:rows]
        rounding = 1e-27 * float(np.mean((self._variables.target * weights) ** 2))
        return Fitter(self._variables.sample(drawn, weights), len(drawn), max(tuning.FLOOR, rounding))

    def _relative_weights(self, noise: float) -> np.ndarray:
        """Rows far above the usual size and the noise count less, so that a few do not decide the search."""
        target, weights = self._variables.target, self._variables.weights
        sizes = np.abs(target * weights)
        level = max(float(np.quantile(sizes, self._rng.uniform(0.1, 0.9))), 10 * math.sqrt(noise), 1e-6)
        weights = weights / np.hypot(sizes, level)
        return weights / (np.std(target * weights) + 0.1)

    def _borrowed(self) -> list[Node]:
        """The best finalists that it has not yet seen."""
        known = self._seen | self._own
        new = [finalist for finalist in self._archive.front if finalist.tokens not in known]
        self._seen.update(finalist.tokens for finalist in new)
        best = sorted(new, key=lambda finalist: finalist.bits)[: tuning.BORROWED]
        return [form for f in best if (form := form_of(f.formula, self._variables))]

    def _review(self, explorer: Explorer, deadline: float) -> None:
        """Refit the round's best on more rows, under the true weights, and offer those that are legal.

        Large and late ones skip the rounding of their numbers.
        """
        front, new, judge = explorer.front(), [], self._judges[self._noisy]
        # An exact form that goes on to another round has failed on other rows, or broken a rule.
        self._seeds += [member.form for member in front if member.loss > explorer.fitter.floor]
        for member in front + explorer.rivals(tuning.RIVALS * self._noisy):
            key, share = (outline(member.form), self._noisy), member.loss / explorer.fitter.spread
            if share < 0.5 * self._reviewed.get(key, math.inf):
                self._reviewed[key] = share
                new.append(member)
        fitted = []
        for member in sorted(new, key=lambda m: math.log(m.loss) + tuning.PARSIMONY * m.complexity):
            batch = Batch([member.form], self._variables.count)
            affordable = (
                len(batch.tables) <= tuning.MOST_ROUNDED and time.perf_counter() < deadline + tuning.GRACE
            )
            judge.fit(
                batch, ~self._variables.signed, careful(judge.rows) if self._noisy and affordable else REFIT
            )
            fitted.append((member.complexity, batch))
        for _, batch in sorted(fitted, key=lambda pair: pair[0]):
            if batch.losses[0] < math.inf:
                self._offer(batch.form(0), float(batch.losses[0]))
        self._admitted |= any(finalist.tokens in self._own for finalist in self._archive.front)

    def _offer(self, fitted: Node, loss: float) -> None:
        if (form := normalised(fitted, self._variables.are_signed)) and (
            spelled := self._speller.spell(form)
        ):
            tokens, formula = spelled
            if self._space.admits_one(tokens):
                self._own.add(tokens)
                self._archive.offer(Candidate(tokens, formula, 0, loss, len(tokens)), loss)
