"""Rounds of local search on one problem. Each has its own rows, weights and pieces."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from udsr_dsl.expression.tree import Apply, walk
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.free_problem import FreeProblem
from udsr_dsl.formulas.components.holes import HoleProblem, Present
from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.explorer import Explorer
from udsr_dsl.formulas.components.powers.fitter import Fitter
from udsr_dsl.formulas.components.powers.form import FUNCTIONS, SUM, Node, factor, term
from udsr_dsl.formulas.components.powers.reading import form_of
from udsr_dsl.formulas.components.powers.reshaping import normalised
from udsr_dsl.formulas.components.powers.review import Review
from udsr_dsl.formulas.components.powers.spelling import Speller
from udsr_dsl.formulas.components.powers.variables import Variables
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.scorer import Candidate
from udsr_dsl.language.bound import Kind


class Rounds:
    """The forms that a round ends with seed the next, although the problem's target may have changed.

    They search for this `power` of the target, in which a sum under a root or a fraction is a plain sum.
    """

    _variables: Variables  # of the last round

    def __init__(
        self, context: Context, problem: HoleProblem | FreeProblem, shifted: bool = False, power: int = 1
    ) -> None:
        self._context, self._archive, self._rng, self.problem = context, context.archive, context.rng, problem
        hole = problem.space.spec.holes[0]
        bodies = (hole.definitions[token.name].body for token in hole.tokens if token.kind is Kind.DEF)
        names = {
            *problem.space.names,
            *(node.name for body in bodies for node in walk(body) if isinstance(node, Apply)),
        }
        self._kinds = {SUM} | {kind for kind, name in FUNCTIONS.items() if name in names}
        self._present: Present | None = None
        self._seeds: list[Node] = []
        self._scanned: set[object] = set()
        self._older: list[Node] = []
        self._favourite: Formula | None = None  # as the last round began
        self._stage, self._power = 0, power
        self._seen: set[tuple[int, ...]] = set()
        self._noisy, self._shifted, self.count = False, shifted, 0

    def begin(self, number: int) -> Explorer | None:
        """Start the round of this number in the whole search. None if the problem has no rows at present."""
        rows, noise, self._noisy = tuning.ROWS, 0.0, False
        if number and (best := self._archive.favourite):
            poor = best.loss > tuning.POOR and number > 1 and self.count % 3 > 0
            if poor or (best.loss > 1e-9 and self._is_mostly_noise(best.formula)):
                is_wide = self._power == 1 and (poor or self.count % tuning.WIDE_EVERY == 0)
                rows, noise, self._noisy = tuning.NOISY_ROWS[not is_wide], best.loss, True
        if not ((self._present and self.problem.settled) or self._pose()):
            return None
        if self._power != 1 and not self._sign:
            return None
        if self._noisy and noise < tuning.POOR and self.count % 2:
            fitter = self._fitter(rows, self._variables.weights, self._power, self._telling_first(noise))
        else:
            fitter = self._fitter(rows, self._relative_weights(noise), self._power)
        seeds = self._next_seeds(rows)
        self.count += 1
        if len(self._scanned) > tuning.REMEMBERED:
            self._scanned.clear()
        return Explorer(self._variables, fitter, self._kinds, self._rng, seeds, self._noisy, self._scanned)

    def _next_seeds(self, rows: int) -> list[Node]:
        """A small, noisy table has many poor optima. There each line of rounds starts afresh, and meets the
        older ones only in its last."""
        seeds, self._seeds = self._seeds, []
        if self._noisy and len(self._variables.target) <= tuning.SMALL_TABLE:
            stage, self._stage = self._stage, (self._stage + 1) % tuning.LINE
            if stage == 0:
                return seeds + self._older + self._borrowed()
            self._older, seeds = (seeds, []) if stage == 1 else (self._older, seeds)
            return seeds
        if rows == tuning.NOISY_ROWS[0] or self._rng.random() > tuning.RESTARTS:
            return seeds + self._borrowed()
        self._seeds = seeds
        return []

    def _is_mostly_noise(self, formula: Formula) -> bool:
        """On few rows the test is rough, so most rounds give noise the benefit of the doubt.

        So do half of those that follow no progress. Where noise is a good part of the misfit, no form can
        gain enough to pay the price of a search without it.
        """
        agreement, error = self._context.residuals.agreement(formula)
        is_stuck, self._favourite = formula is self._favourite, formula
        if is_stuck and self.count % 2 and agreement < tuning.PARTLY_NOISE:
            return True
        is_strict = (self.count + 1) % tuning.STRICT_EVERY == 0
        return agreement < tuning.MOSTLY_NOISE + (0 if is_strict else tuning.DOUBT * error)

    def _pose(self) -> bool:
        """Take the problem as it stands now."""
        present = self.problem.present(afresh=self.count % tuning.AFRESH_EVERY == 0)
        data = present and self.problem.rows(present, self._group(), near=self.count % 2 == 1)
        if not (present and data and data.weights is not None):
            return False
        variables = Variables(
            self.problem.space, data, data.weights / self._context.problem.likelihood.spread, self._shifted
        )
        if self._present:
            alike = (
                np.array_equal(variables.groups, self._variables.groups)
                and variables.are_signed == self._variables.are_signed
            )
            self._seeds = [_moved(seed, self._variables, variables) for seed in self._seeds if alike]
            self._older = [_moved(seed, self._variables, variables) for seed in self._older if alike]
        self._present, self._variables = present, variables
        telling = self._telling_first(tuning.POOR)
        self._reviews = [
            Review(self._fitter(tuning.REVIEW_ROWS, variables.weights), variables),
            Review(self._fitter(tuning.NOISY_REVIEW_ROWS, variables.weights, order=telling), variables),
        ]
        return True

    def _group(self) -> int | None:
        """Within one group, inexact per-group params cannot spoil an exact fit. Noise needs all rows."""
        groups = self._context.problem.trial.data.groups
        if groups is None or self._noisy or self.count % tuning.POOLED_EVERY == tuning.POOLED_EVERY - 1:
            return None
        sizes = np.bincount(groups)
        return int(sizes.argmax()) if sizes.max() >= tuning.GROUP_ROWS else None

    @property
    def drawn_share(self) -> float:
        """Of a round's work, for drawn forms. Growth has the first try, since it finds most exact laws."""
        is_due = (self.count > 1 or self._noisy) and self._power == 1
        return tuning.DRAWN_SHARE / self._variables.count**0.5 * is_due

    def spent(self) -> int:
        return self._reviews[self._noisy].judge.spent()

    @property
    def _sign(self) -> float:
        """That of the target, or 0 if more than a few rows, which noise may have pushed, have the other."""
        mean = float(np.mean(np.sign(self._variables.target)))
        return math.copysign(1, mean) * (abs(mean) > tuning.ONE_SIGN)

    def _telling_first(self, noise: float) -> np.ndarray:
        """The rows in an order that favours the large ones, where a slight correction stands above the noise.

        Those near the noise have equal chances, or the ones that it has raised would be chosen.
        """
        sizes = np.abs(self._variables.target * self._variables.weights)
        odds = np.maximum(sizes, tuning.ABOVE_NOISE * math.sqrt(noise)) ** 2
        return np.argsort(self._rng.exponential(size=len(sizes)) / odds)

    def _fitter(
        self, rows: int, weights: np.ndarray, power: int = 1, order: np.ndarray | None = None
    ) -> Fitter:
        target = self._variables.target
        drawn = self._rng.permutation(len(weights)) if order is None else order
        if power != 1:
            drawn, sizes = drawn[target[drawn] * self._sign > 0], np.abs(target)
            target, weights = sizes**power, weights * sizes ** (1 - power) / abs(power)
        rounding = 1e-27 * float(np.mean((target * weights)[drawn] ** 2))
        sample = self._variables.sample(drawn[:rows], target, weights)
        return Fitter(sample, len(drawn[:rows]), max(tuning.FLOOR, rounding))

    def _of_the_target(self, form: Node) -> Node:
        root = term(self._sign, (0.0,) * self._variables.count, form._replace(number=1 / self._power))
        return form if self._power == 1 else factor(SUM, 1.0, root)

    def _relative_weights(self, noise: float) -> np.ndarray:
        """Rows far above the usual size and the noise count less, so that a few do not decide the search."""
        target, weights = self._variables.target, self._variables.weights
        sizes = np.abs(target * weights)
        usual = float(np.quantile(sizes, self._rng.uniform(0.1, 0.9)))
        level = max(usual, tuning.ABOVE_NOISE * math.sqrt(noise), tuning.FAINTEST)
        weights = weights / np.hypot(sizes, level)
        return weights / (np.std(target * weights) + 0.1)

    def _borrowed(self) -> list[Node]:
        """The best finalists that it has not yet seen."""
        if self._power != 1:
            return []
        new = [finalist for finalist in self._archive.front if finalist.tokens not in self._seen]
        self._seen.update(finalist.tokens for finalist in new)
        best = sorted(new, key=lambda finalist: finalist.bits)[: tuning.BORROWED]
        bodies = filter(None, (self.problem.body_of(finalist.formula) for finalist in best))
        return [form for body in bodies if (form := form_of(body, self._variables))]

    def review(self, explorer: Explorer, deadline: float) -> Iterator[Candidate]:
        """Refit the round's best on more rows, under the true weights, and give those that are legal."""
        # An exact form that goes on to another round has failed on other rows, or broken a rule.
        front, rivals = explorer.front(), explorer.rivals() if self._noisy else []
        self._seeds += [member.form for member in front if member.loss > explorer.fitter.floor]
        self._seeds += [member.form for member in rivals[: tuning.BORROWED]]
        review, best = self._reviews[self._noisy], self._archive.favourite
        new = [*review.new(front, explorer), *islice(review.new(rivals, explorer), tuning.RIVALS)]
        fitted = review.refitted(new, self._of_the_target)
        if self._noisy:
            fitted = review.in_the_running(fitted, explorer.fitter.rows, deadline)
        if self._noisy and self._power != 1 and best:
            fitted = [one for one in fitted if one[1].losses[0] <= tuning.FAR_BEHIND * best.loss]
        if isinstance(self.problem, FreeProblem):  # taking holes out of a form costs a hundred fits
            fitted.sort(
                key=lambda pair: math.log(pair[1].losses[0] + tuning.FLOOR) + tuning.MATCH_PARSIMONY * pair[0]
            )
            fitted = fitted[: tuning.MATCHED]
        speller = Speller(self.problem.space.names, self._variables)
        assert self._present
        for _, batch in sorted(fitted, key=lambda pair: pair[0]):
            form = normalised(batch.form(0), self._variables.are_signed)
            law = form and speller.spell(form)
            if law and (candidate := self.problem.filled(self._present, *law)):
                self._seen.add(candidate.tokens)
                yield candidate


def _moved(node: Node, old: Variables, new: Variables, outermost: bool = True) -> Node:
    """The same function, of variables and a target with other usual sizes."""
    terms = []
    for part in node.children:
        growth = np.exp(np.dot(part.powers, new.centres - old.centres)) * (old.scale / new.scale) ** outermost
        factors = tuple(_moved(inner, old, new, False) for inner in part.children)
        terms.append(part._replace(number=float(part.number * growth), children=factors))
    return node._replace(children=tuple(terms))
