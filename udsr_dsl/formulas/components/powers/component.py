"""The `powers` component: rounds of local search over forms, whose finds compete as ordinary expressions."""

from __future__ import annotations

import math
import time

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Apply, evaluate, walk
from udsr_dsl.formulas.components.powers.explorer import REFIT, Explorer, careful
from udsr_dsl.formulas.components.powers.fitter import Batch, Fitter
from udsr_dsl.formulas.components.powers.form import FUNCTIONS, SUM, Node, outline
from udsr_dsl.formulas.components.powers.reading import form_of
from udsr_dsl.formulas.components.powers.reshaping import normalised
from udsr_dsl.formulas.components.powers.spelling import Speller
from udsr_dsl.formulas.components.powers.variables import Variables
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.scorer import Candidate, Scorer
from udsr_dsl.formulas.search.archive import Archive
from udsr_dsl.formulas.search.residuals import Residuals
from udsr_dsl.language.bound import Kind

# Rows to search on and to review on, without noise and with it.
_ROWS, _REVIEW_ROWS = 64, 256
_NOISY_ROWS, _NOISY_REVIEW_ROWS = (1_024, 256), 4_096
_FIRST_ROUND, _ROUND = 8_000, 20_000  # in evaluations
_RESTARTS = 0.25  # of the rounds on few rows
_MOSTLY_NOISE = 0.15  # the agreement of neighbouring residuals
_POOR = 0.03  # a loss at which a few rows would mostly be overfitted, noise or not
_BORROWED, _RIVALS = 6, 6
_SIMPLIFYING_VISITS, _TRIAL_ROUNDS = 2, 3
_MOST_ROUNDED = 16  # nodes
_GRACE = 0.3  # seconds past the deadline, which come out of those for tidying
_PARSIMONY = 0.05  # of log loss for a unit of complexity, in choosing what to review first
_SPIKE = 1e-3
_FLOOR = 1e-22


def power_search(
    scorer: Scorer, archive: Archive, residuals: Residuals, rng: np.random.Generator
) -> PowerSearch | None:
    """None where forms are of no use: they cannot follow a model or productions, and need CONST and `*`."""
    spec = scorer.space.spec
    names = {token.name for token in spec.tokens if token.kind in (Kind.OPERATOR, Kind.CONST)}
    if spec.equation.stated_model is not None or spec.holes[0].grammar or not names >= {"CONST", "*"}:
        return None
    return PowerSearch(scorer, archive, residuals, rng)


class PowerSearch:
    """Each round has its own rows, weights and pieces."""

    def __init__(
        self, scorer: Scorer, archive: Archive, residuals: Residuals, rng: np.random.Generator
    ) -> None:
        self._space, self._data, self._rng = scorer.space, scorer.problem.trial.data, rng
        weights = scorer.likelihood.weights(self._data) / scorer.likelihood.spread
        self._variables = variables = Variables(self._space, self._data, weights)
        self._archive, self._residuals = archive, residuals
        self._speller = Speller(self._space, variables)
        self._kinds = {SUM} | {kind for kind, name in FUNCTIONS.items() if name in self._space.names}
        self._judges = [self._fitter(rows, variables.weights) for rows in (_REVIEW_ROWS, _NOISY_REVIEW_ROWS)]
        self._explorer: Explorer | None = None
        self._seeds: list[Node] = []
        self._reviewed: dict[object, float] = {}
        self._seen: set[tuple[int, ...]] = set()
        self._own: set[tuple[int, ...]] = set()
        self.rounds, self._left, self._noisy, self.admitted = 0, 0, False, False

    @property
    def barren(self) -> bool:
        """Whether none of its forms has reached the front in several rounds."""
        return self.rounds > _TRIAL_ROUNDS and not self.admitted

    def load_kernels(self) -> None:
        self._judges[0].load_kernels(self._variables.count)

    def step(self, deadline: float) -> int:
        """Search a little, and return the evaluations spent."""
        with np.errstate(all="ignore"):
            explorer = self._explorer = self._explorer or self._begin_round()
            explorer.step()
        self._left -= (spent := explorer.fitter.spent())
        if self._left <= 0 or ((exact := explorer.exact) and exact.visits >= _SIMPLIFYING_VISITS):
            self.end_round(deadline)
            # An exact form that was turned down would be found again at once, and again.
            spent += max(0, self._left) * (self._archive.exact is None)
        return spent + self._judges[self._noisy].spent()

    def end_round(self, deadline: float) -> None:
        if self._explorer:
            with np.errstate(all="ignore"):
                self._review(self._explorer, deadline)
        self._explorer = None

    def _begin_round(self) -> Explorer:
        rows, noise, self._noisy = _ROWS, 0.0, False
        if self.rounds and (best := self._archive.favourite):
            poor = best.loss > _POOR and self.rounds > 1 and self.rounds % 3 > 0
            if poor or (best.loss > 1e-9 and self._residuals.agreement(best.formula)[0] < _MOSTLY_NOISE):
                rows, noise, self._noisy = _NOISY_ROWS[0 if poor else self.rounds % 2], best.loss, True
        fitter, seeds = self._fitter(rows, self._relative_weights(noise)), []
        if rows == _NOISY_ROWS[0] or self._rng.random() > _RESTARTS:
            seeds, self._seeds = self._seeds + self._borrowed(), []
        self._left, self.rounds = _ROUND if self.rounds else _FIRST_ROUND, self.rounds + 1
        return Explorer(self._variables, fitter, self._kinds, self._rng, seeds, self._noisy)

    def _fitter(self, rows: int, weights: np.ndarray) -> Fitter:
        drawn = self._rng.permutation(len(weights))[:rows]
        rounding = 1e-27 * float(np.mean((self._variables.target * weights) ** 2))
        return Fitter(self._variables.sample(drawn, weights), len(drawn), max(_FLOOR, rounding))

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
        best = sorted(new, key=lambda finalist: finalist.bits)[:_BORROWED]
        return [form for f in best if (form := form_of(f.formula, self._variables))]

    def _review(self, explorer: Explorer, deadline: float) -> None:
        """Refit the round's best on more rows, under the true weights, and offer those that are legal.

        Rounding on many rows costs about the cube of a form's size, so large and late ones skip it.
        """
        front, new, judge = explorer.front(), [], self._judges[self._noisy]
        # An exact form that goes on to another round has failed on other rows, or broken a rule.
        self._seeds += [member.form for member in front if member.loss > explorer.fitter.floor]
        for member in front + explorer.rivals(_RIVALS * self._noisy):
            key, share = (outline(member.form), self._noisy), member.loss / explorer.fitter.spread
            if share < 0.5 * self._reviewed.get(key, math.inf):
                self._reviewed[key] = share
                new.append(member)
        fitted = []
        for member in sorted(new, key=lambda m: math.log(m.loss) + _PARSIMONY * m.complexity):
            batch = Batch([member.form], self._variables.count)
            affordable = len(batch.tables) <= _MOST_ROUNDED and time.perf_counter() < deadline + _GRACE
            judge.fit(
                batch, ~self._variables.signed, careful(judge.rows) if self._noisy and affordable else REFIT
            )
            fitted.append((member.complexity, batch))
        for _, batch in sorted(fitted, key=lambda pair: pair[0]):
            if batch.losses[0] < math.inf:
                self._offer(batch.form(0), float(batch.losses[0]))
        self.admitted |= any(finalist.tokens in self._own for finalist in self._archive.front)

    def _offer(self, fitted: Node, loss: float) -> None:
        if (form := normalised(fitted, self._variables.are_signed)) and (
            spelled := self._speller.spell(form)
        ):
            tokens, formula = spelled
            if self._space.admits_one(tokens) and not _has_spike(formula, self._data):
                self._own.add(tokens)
                self._archive.offer(Candidate(tokens, formula, 0, loss, len(tokens)), loss)


def _has_spike(formula: Formula, data: Dataset) -> bool:
    """Whether a sum or a wave under a fraction all but vanishes on one row alone, as if to fit an outlier."""
    expr = formula.filled()
    below = (node.args[1] for node in walk(expr) if isinstance(node, Apply) and node.name == "/")
    for part in (part for node in below for part in walk(node)):
        if isinstance(part, Apply) and part.name in ("+", "-", "sin", "cos"):
            sizes = np.unique(np.abs(evaluate(part, data.inputs)))
            if len(sizes) > 1 and sizes[0] < _SPIKE * sizes[1]:
                return True
    return False
