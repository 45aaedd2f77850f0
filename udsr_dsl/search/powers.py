"""The `powers` component: rounds of local search over forms, whose finds compete as ordinary expressions."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.expression.tree import size
from udsr_dsl.fitting.scorer import Candidate, Scorer
from udsr_dsl.language.bound import BoundSpec, Kind
from udsr_dsl.powers.explorer import REFIT, P, Explorer, settling
from udsr_dsl.powers.fitter import Batch, Fitter
from udsr_dsl.powers.form import FUNCTIONS, SUM, Node, outline
from udsr_dsl.powers.reading import form_of
from udsr_dsl.powers.reshaping import normalised
from udsr_dsl.powers.spelling import Speller
from udsr_dsl.powers.variables import Variables
from udsr_dsl.search.archive import Archive
from udsr_dsl.search.residuals import Residuals

_ROWS, _NOISY_ROWS, _REVIEW_ROWS = P.get("rows", 64), P.get("nrows", (1024, 256)), 4_096
_FIRST_ROUND, _LONGEST_ROUND = 8_000, P.get("round", 20_000)  # in evaluations
_STEP = 150  # evaluations that a step is charged, beside its fits
_RESTART = P.get("restart", 0.25)
_SIMPLIFYING_VISITS = 2
_MOSTLY_NOISE = 0.15  # the agreement of neighbouring residuals
_POOR = 0.03  # a loss
_BORROWED = 6  # finalists of other components, in each round
_RIVALS = 6
_FLOOR = 1e-22


def applies(spec: BoundSpec) -> bool:
    """Forms have no place for a model or for productions, and are written with CONST and products."""
    names = {token.name for token in spec.tokens if token.kind in (Kind.OPERATOR, Kind.CONST)}
    return spec.stated_model is None and not spec.holes[0].grammar and names >= {"CONST", "*"}


class PowerSearch:
    def __init__(self, scorer: Scorer, archive: Archive, residuals: Residuals, rng: np.random.Generator) -> None:
        self._scorer, self._archive, self._residuals, self._rng = scorer, archive, residuals, rng
        space, data, yardstick = scorer.space, scorer.problem.trial.data, scorer.yardstick
        self._variables = Variables(space, data, yardstick.weights(data) / yardstick.spread)
        self._speller = Speller(space, self._variables)
        self._kinds = {SUM} | {kind for kind, name in FUNCTIONS.items() if name in space.names}
        self._judges = [self._fitter(rows, self._variables.weights) for rows in (256, _REVIEW_ROWS)]
        self._judge = self._judges[0]
        self._explorer: Explorer | None = None
        self._seeds: list[Node] = []
        self._reviewed: dict[object, float] = {}
        self._seen: set[tuple[int, ...]] = set()
        self._rounds = self._left = 0

    def load_kernels(self) -> None:
        self._judge.load_kernels(self._variables.count)

    def _fitter(self, rows: int, weights: np.ndarray) -> Fitter:
        drawn = self._rng.permutation(len(weights))[:rows]
        rounding = 1e-27 * float(np.mean((self._variables.target * weights) ** 2))
        return Fitter(self._variables.sample(drawn, weights), len(drawn), max(_FLOOR, rounding))

    def _relative_weights(self, loss: float) -> np.ndarray:
        """Rows far above the usual size and the noise count less, so that a few do not decide the search."""
        weights = self._variables.weights
        sizes = np.abs(self._variables.target * weights)
        level = max(float(np.quantile(sizes, self._rng.uniform(0.1, 0.9))), 10 * math.sqrt(loss), 1e-6)
        weights = weights / np.hypot(sizes, level)
        return weights / (np.std(self._variables.target * weights) + 0.1)

    def _begin_round(self) -> Explorer:
        best = self._archive.favourite
        noisy = best is not None and (
            (best.loss > _POOR and self._rounds > 1 and self._rounds % 3 > 0)
            or (best.loss > 1e-9 and self._residuals.agreement(best.formula)[0] < _MOSTLY_NOISE)
        )
        rows = _NOISY_ROWS[self._rounds % len(_NOISY_ROWS) * (best.loss < _POOR)] if best and noisy else _ROWS
        weights = self._relative_weights(best.loss if best and noisy else 0.0)
        seeds = [] if min(rows, len(weights)) <= 256 and self._rng.random() < _RESTART else self._seeds
        self._left = min(_LONGEST_ROUND, _FIRST_ROUND * 2**self._rounds)
        self._rounds, self._noisy = self._rounds + 1, bool(noisy)
        self._judge = self._judges[self._noisy]
        self._restarted = seeds is not self._seeds
        return Explorer(self._variables, self._fitter(rows, weights), self._kinds, self._rng, seeds + self._borrowed())

    def _borrowed(self) -> list[Node]:
        """The best finalists that it has not yet seen."""
        new = [finalist for finalist in self._archive.front if finalist.tokens not in self._seen]
        self._seen.update(finalist.tokens for finalist in new)
        best = sorted(new, key=lambda finalist: finalist.bits)[:_BORROWED]
        return [form for f in best if (form := form_of(f.formula.filled(), self._variables))]

    def step(self) -> int:
        """Search a little, and return the evaluations spent."""
        with np.errstate(all="ignore"):
            explorer = self._explorer = self._explorer or self._begin_round()
            explorer.step()
        self._left -= (spent := _STEP + explorer.fitter.spent())
        if self._left <= 0 or ((exact := explorer.exact) and exact.visits >= _SIMPLIFYING_VISITS):
            self.end_round()
        return spent + self._judge.spent()

    def end_round(self) -> None:
        if self._explorer:
            with np.errstate(all="ignore"):
                self._review(self._explorer)
        self._explorer = None

    def _review(self, explorer: Explorer) -> None:
        """Refit the round's front on more rows, under the true weights, and offer it to the archive."""
        front, new = explorer.front(), []
        self._seeds = [member.form for member in front if member.loss > explorer.fitter.floor] + (
            self._seeds if self._restarted else []
        )
        for member in front + explorer.rivals(_RIVALS * self._noisy):
            # Losses on different samples compare only as shares of the constant's.
            share = member.loss / explorer.members[0].loss
            if share < 0.5 * self._reviewed.get(key := (outline(member.form), self._noisy), math.inf):
                self._reviewed[key] = share
                new.append(member.form)
        batch = Batch(new, self._variables.count)
        self._judge.fit(batch, ~self._variables.signed, settling(self._judge.rows) if self._noisy else REFIT)
        for n in np.flatnonzero(batch.losses < math.inf).tolist():
            if (form := normalised(batch.form(n))) and (spelled := self._speller.spell(form)):
                tokens, formula = spelled
                if self._scorer.space.admits(Population.of([tokens], len(tokens)))[0]:
                    loss = float(batch.losses[n])
                    self._seen.add(tokens)
                    self._archive.offer(Candidate(tokens, formula, 0, loss, len(tokens)), loss)
