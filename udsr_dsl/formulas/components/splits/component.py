"""Cut the rows in two, search each side for its own law, and join the two with a switch."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.operators import CHOICES, JUMPS
from udsr_dsl.expression.tree import Expr, Number, evaluate, inputs_of, number_name, replaced, size, walk
from udsr_dsl.formulas.components.base import SearchComponent
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.holes import HoleProblem, Present, hole_problems, spelled
from udsr_dsl.formulas.components.splits import joining
from udsr_dsl.formulas.components.splits.cuts import Cut, best_cuts
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.description_length import description_length
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless, new_number
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter
from udsr_dsl.formulas.fitting.scorer import Candidate
from udsr_dsl.formulas.fitting.thresholds import CAREFUL, ROUGH, placed
from udsr_dsl.formulas.fitting.token_tables import written_token
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import UNBOUNDED, BoundSpec, Equation, Kind
from udsr_dsl.language.rules.kinds import ConstantsCarryUnits
from udsr_dsl.language.settings import Pipeline, PowersSettings
from udsr_dsl.numerics.likelihoods import Gaussian

_SWITCHES = JUMPS | CHOICES
_MOST_ROWS = 1_000
_FIRST_SIDE, _MOST_SIDE, _SIDE_SHARE = (
    2_000,
    16_000,
    0.2,
)  # evaluations for a side, and of those that are left
_JOINING = 2_000  # evaluations that take about as long as the rest of a turn
_CUTS = 3  # the best, which are tried in turn
_MARGIN, _FEWEST_ROWS = 0.04, 3  # of a side's rows, next to the cut, which may belong to the other side
_LAWS = 3  # of each side: one that bends to a few wrong rows can have the shortest description
_STEPS, _OFFERED = 12, 6  # of the fit that ranks the joined formulas, and how many go to the archive
_MOST_AXES, _MOST_ADDED = 3, 3  # along which switches are added to a law, and how many to a straight line
_PATIENCE = 1.5  # by which the wait between turns grows while they bring nothing


class Splits(SearchComponent):
    """No pipeline names it. It joins any search whose library has a switch and CONST."""

    def __init__(self, context: Context, settings: None) -> None:
        super().__init__(context, settings)
        self._holes = [one for one in hole_problems(context) if _can_switch(one.space.names)]
        self._sides: dict[HoleProblem, Space] = {}
        counters = context.before.counters
        self._turns, self._failures, self._due = (
            counters.get(f"splits_{x}", 0) for x in ("turns", "idle", "due")
        )

    @staticmethod
    def is_wanted(spec: BoundSpec) -> bool:
        return any(_can_switch([token.name for token in hole.tokens]) for hole in spec.holes)

    def save(self, state: SearchState) -> SearchState:
        return state.with_counters(splits_turns=self._turns, splits_idle=self._failures, splits_due=self._due)

    @property
    def opening(self) -> bool:
        return self.claims_turn(False)

    def claims_turn(self, opening: bool) -> bool:
        return bool(self._holes) and self.context.total >= self._due and not self.context.solved

    def after_turn(self, own: bool, spent: int, improved: bool) -> None:
        if own:
            self._failures = 0 if improved else self._failures + 1
            self._due = self.context.total + int(spent * _PATIENCE**self._failures)

    def finish(self) -> None:
        """A space that is listed takes no turns, and its expressions are screened with any threshold."""
        if self._holes and self.context.exhausted and not self.context.archive.exact:
            self.take_turn()

    @np.errstate(all="ignore")
    def take_turn(self) -> None:
        context = self.context
        number, hole = self._turns // len(self._holes), self._holes[self._turns % len(self._holes)]
        self._turns += 1
        context.evaluations += int(min(_JOINING, context.left))
        if not (present := hole.present()) or not (rows := hole.rows(present)):
            return
        rows = rows.subset(_MOST_ROWS, context.rng)
        if not np.ptp(rows.target) or not (cuts := best_cuts(rows, axes := _axes(hole.space, rows))):
            return
        refitter, names = Refitter(rows, Gaussian(rows), {}), hole.space.names
        cut = cuts[number % min(_CUTS, len(cuts))]
        sides = [self._laws(hole, side, number) for side in _sides(rows, axes[cut.axis], cut.place)]
        level = float(rows.target[abs(axes[cut.axis] - cut.place).argmin()])
        starts = [
            one
            for law in (*sides[0], *sides[1])
            for one in joining.joined(joining.OF_ONE_LAW, names, cut, level, law)
        ]
        for below in sides[0]:
            starts += [
                one
                for above in sides[1]
                for one in joining.joined(joining.OF_TWO_LAWS, names, cut, level, below, above)
            ]
        self._offer(hole, present, starts, refitter)
        best = context.archive.favourite
        if best and not context.archive.exact and (body := hole.body_of(best.formula)):
            grown = [*islice(self._grown(body.trimmed(), names, cuts, refitter), 1)]
            if not number:  # a law of several straight pieces leaves no side that is simple
                (line,) = joining.joined([joining.LINE], names, cut, level)
                grown += islice(self._grown(line, names, cuts, refitter), _MOST_ADDED)
            self._offer(hole, present, grown, refitter)

    def _laws(self, hole: HoleProblem, rows: Dataset, number: int) -> list[Formula]:
        """Those of one side with the shortest descriptions, none longer than a better one."""
        context = self.context
        if rows.rows < _FEWEST_ROWS or not np.ptp(rows.target):
            values: dict[str, float] = {}
            return [Formula(new_number(values, float(np.median(rows.target))), values)]
        if context.left <= 0 or context.budget.out_of_time:
            return []
        if hole not in self._sides:
            self._sides[hole] = Space(_side_spec(hole.space.spec))
        most = min(_FIRST_SIDE * 2**number, _MOST_SIDE, max(1, int(_SIDE_SHARE * min(context.left, 1e9))))
        search, budget = (
            context.subsearch(self._sides[hole], rows, context.rng),
            replace(context.budget, evaluations=most),
        )
        try:
            while not (search.advance(budget) or search.archive.exact):
                pass
            context.evaluations += int(min(search.evaluations, context.left))
            ranked = sorted(search.finalists(), key=lambda finalist: finalist.bits)
        finally:
            search.close()
        return [Formula(one.formula.expr, one.formula.values) for one in ranked[:_LAWS]]

    def _grown(
        self, law: Formula, names: Collection[str], cuts: list[Cut], refitter: Refitter
    ) -> Iterator[Formula]:
        """With one more jump or kink each time, wherever that serves best."""
        if not all(is_nameless(x) or x in refitter.data.inputs for x in inputs_of(law.expr)):
            return
        along = [*{cut.axis: cut for cut in cuts}.values()][:_MOST_AXES]
        while True:
            ways = (joining.joined(one, names, cut, 0.0, law) for cut in along for one in joining.ADDED)
            starts = (
                start for way in ways for start in islice(way, 1) if not self.context.budget.out_of_time
            )
            fits = [refitter.refit(placed(start, refitter, effort=ROUGH), _STEPS) for start in starts]
            if not (fits := [fit for fit in fits if fit.loss < np.inf]):
                return
            law = min(fits, key=lambda fit: description_length(fit, refitter)).formula
            yield law

    def _offer(self, hole: HoleProblem, present: Present, starts: list[Formula], refitter: Refitter) -> None:
        """The most promising that the spec admits, each with its thresholds in their best places."""
        fits = [fit for fit in (refitter.refit(start, _STEPS) for start in starts) if fit.loss < np.inf]
        fits.sort(key=lambda fit: description_length(fit, refitter))
        context, offered = self.context, 0
        for fit in fits[: 3 * _OFFERED]:
            if offered == _OFFERED or (context.archive.front and context.budget.out_of_time):
                return
            fit = refitter.refit(placed(fit.formula, refitter, effort=ROUGH if offered else CAREFUL))
            if candidate := _in_the_model(hole, present, fit):
                context.archive.offer(candidate, candidate.loss)
                offered += 1


def _can_switch(names: Collection[str]) -> bool:
    return "CONST" in names and not _SWITCHES.isdisjoint(names)


def _axes(space: Space, rows: Dataset) -> dict[Expr, np.ndarray]:
    """The inputs and the features, with their values."""
    (hole,) = space.spec.holes
    leaves = [
        written_token(hole, token, []) for token in hole.tokens if token.kind in (Kind.INPUT, Kind.FEATURE)
    ]
    columns = {x: evaluate(x, rows.inputs) for x in leaves if rows.inputs.keys() >= {*inputs_of(x)}}
    return {x: values for x, values in columns.items() if 0 < np.ptp(values) < np.inf}


def _sides(rows: Dataset, values: np.ndarray, place: float) -> Iterator[Dataset]:
    order = np.argsort(abs(values - place))
    for side in (order[values[order] < place], order[values[order] >= place]):
        yield rows.take(np.sort(side[round(_MARGIN * len(side)) :]))


def _side_spec(spec: BoundSpec) -> BoundSpec:
    """Rules are for the whole formula, and are checked once it is joined."""
    (hole,) = spec.holes
    tokens = tuple(token for token in hole.tokens if token.name not in _SWITCHES and not token.basis)
    rules = tuple(rule for rule in hole.rules if isinstance(rule, ConstantsCarryUnits))
    holes, pipeline = (replace(hole, tokens=tokens, rules=rules),), Pipeline(powers=PowersSettings(share=1.0))
    equations = (Equation(spec.equation.target),)
    return BoundSpec(equations, spec.inputs, holes, spec.definitions, pipeline, spec.stop, units=spec.units)


def _in_the_model(hole: HoleProblem, present: Present, fit: Fit) -> Candidate | None:
    """In its own tokens, where a number may stand for several CONSTs, or else written anew."""
    space, formula, values = hole.space, fit.formula, dict(fit.formula.values)
    literals = {
        x for x in walk(formula.expr) if isinstance(x, Number) and number_name(x.value) not in space.names
    }
    as_tokens = replaced(formula.expr, {x: new_number(values, x.value) for x in literals})
    tokens, _ = spelled(space, 0, as_tokens, values) or ([], [])
    is_free = all(space.spec.tokens[t].range == UNBOUNDED for t in tokens)
    if tokens and is_free and len(tokens) <= space.width and space.admits_one(tokens):
        return hole.recombined(present, Candidate(tuple(tokens), formula, 0, fit.loss, size(formula.expr)))
    return hole.filled(present, formula.expr, formula.values)
