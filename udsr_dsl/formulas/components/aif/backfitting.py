"""Search the parts of a plan in turn, each against what the others leave of the true target."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Expr, evaluate, write_out
from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.formulas.components.aif.plan import Plan, divided
from udsr_dsl.formulas.components.aif.recombination import Piece, Recombiner
from udsr_dsl.formulas.components.aif.subproblem import SubProblem
from udsr_dsl.formulas.components.aif.subspec import part_spec, symbols
from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.components.context import StartSearch
from udsr_dsl.formulas.fitting.refitter import Refitter, integer_exponents
from udsr_dsl.formulas.fitting.scorer import Candidate
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.numerics.likelihoods import Gaussian


class Backfitting:
    """`evaluations` counts those of every part, and each recombined formula."""

    def __init__(
        self, plan: Plan, rows: Dataset, space: Space, start: StartSearch, rng: np.random.Generator
    ) -> None:
        """`rows` are those of the plan, with the weights that the problem gives them."""
        self._data = plan.data
        self._plan, self._definitions = plan, space.spec.definitions
        self._recombiner = Recombiner(plan, space)
        self._refitter = Refitter(rows, Gaussian(rows), {})
        self._subproblems: list[SubProblem] = []
        inside: dict[str, set[str]] = {name: {name} for name in plan.data.inputs}
        for part in plan.parts:
            members = {
                name: set[str]().union(*(inside.get(symbol, ()) for symbol in symbols(expr)))
                for name, expr in part.columns.items()
            }
            inside[part.name] = set[str]().union(*members.values())
            spec = part_spec(space.spec, part.columns, members)
            self._subproblems.append(SubProblem(part, spec, start, rng))
        self._values = {part.name: part.values for part in plan.parts}
        self._inner: dict[str, Piece] = {}
        self._running: SubProblem | None = None
        self._outdated: set[str] = set()  # parts whose columns have changed since their last search
        self._tried: set[tuple[Expr, ...]] = set()
        self._recombined = 0

    @property
    def feasible(self) -> bool:
        return all(subproblem.feasible for subproblem in self._subproblems)

    @property
    def evaluations(self) -> int:
        return self._recombined + sum(subproblem.evaluations for subproblem in self._subproblems)

    @property
    def searches(self) -> float:
        """How many a part has had, on average."""
        return sum(subproblem.searches for subproblem in self._subproblems) / len(self._subproblems)

    def advance(self, budget: Budget) -> list[Candidate]:
        """Give one part a turn, of at most `budget.evaluations` in all, and return new whole formulas."""
        limit, subproblem = self.evaluations + budget.evaluations, self._running or self._next()
        kept = int(min(budget.evaluations / 2, len(tuning.PARSIMONIES)))
        self._running = (
            subproblem if subproblem.advance(replace(budget, evaluations=budget.evaluations - kept)) else None
        )
        if not self._running:
            subproblem.close()
        if not subproblem.front:
            return []
        if subproblem.part.inner:
            self._adopt_inner(subproblem)
            return []
        self._improve({subproblem.part.name: subproblem.front[-1].formula.predict(self._columns(subproblem))})
        found: list[Candidate] = []
        for count, pieces in enumerate(self._combinations(subproblem)):
            if self.evaluations >= limit or (count and budget.out_of_time):
                break
            found += self._refitted(pieces)
        return found

    def close(self) -> None:
        for subproblem in self._subproblems:
            subproblem.close()

    def _next(self) -> SubProblem:
        def turn(subproblem: SubProblem) -> tuple[bool, bool, float]:
            begun, waited = subproblem.searches > 0, subproblem.evaluations / subproblem.need
            return begun, begun and subproblem.part.name not in self._outdated, waited

        subproblem = min(self._subproblems, key=turn)
        self._outdated.discard(subproblem.part.name)
        subproblem.begin(_varying(self._target(subproblem)))
        return subproblem

    def _columns(self, subproblem: SubProblem) -> Dataset:
        known = {**self._data.inputs, **self._values}
        columns = subproblem.part.columns.items()
        inputs = {name: evaluate(write_out(expr, self._definitions), known) for name, expr in columns}
        return replace(self._data, inputs=inputs)

    def _prediction(self, changed: Mapping[str, np.ndarray | float]) -> np.ndarray:
        template = write_out(self._plan.template, self._definitions)
        return evaluate(template, {**self._data.inputs, **self._values, **changed}) * np.ones(self._data.rows)

    def _target(self, subproblem: SubProblem) -> Dataset:
        part, data = subproblem.part, self._columns(subproblem)
        if part.inner:
            return Dataset(data.inputs, part.values)
        step = float(np.abs(self._values[part.name]).mean()) or 1.0
        rest = self._prediction({part.name: 0.0})
        return divided(
            replace(data, target=data.target - rest), (self._prediction({part.name: step}) - rest) / step
        )

    def _misfit(self, changed: Mapping[str, np.ndarray]) -> float:
        with np.errstate(all="ignore"):
            return float(np.linalg.norm((self._data.target - self._prediction(changed)) * self._data.weights))

    def _improve(self, estimates: Mapping[str, np.ndarray]) -> None:
        """Take these as the values of their parts, if that fits the true target better."""
        estimates = {name: x * np.ones(self._data.rows) for name, x in estimates.items()}
        if self._misfit(estimates) < self._misfit({}):
            self._values |= estimates

    def _adopt_inner(self, subproblem: SubProblem) -> None:
        name, piece = subproblem.part.name, subproblem.piece(subproblem.best())
        if name not in self._inner or piece.tree != self._inner[name].tree:
            self._inner[name] = piece
            self._values[name] = piece.formula.predict(self._columns(subproblem)) * np.ones(self._data.rows)
            self._outdated |= {
                part.name
                for part in self._plan.parts
                if any(name in symbols(x) for x in part.columns.values())
            }

    def _combinations(self, latest: SubProblem) -> Iterator[dict[str, Piece]]:
        """Formulas of like parsimony for all parts, then each of the latest's with the others' best."""
        if not all(subproblem.front for subproblem in self._subproblems):
            return
        outer = [subproblem for subproblem in self._subproblems if not subproblem.part.inner]
        choices = [[one.best(parsimony) for one in outer] for parsimony in tuning.PARSIMONIES]
        choices += [[find if one is latest else one.best() for one in outer] for find in latest.front]
        for finds in choices:
            pieces = self._inner | {
                one.part.name: one.piece(find) for one, find in zip(outer, finds, strict=True)
            }
            if (key := tuple(piece.tree for piece in pieces.values())) not in self._tried:
                yield pieces
                self._tried.add(key)

    def _refitted(self, pieces: Mapping[str, Piece]) -> list[Candidate]:
        if not (whole := self._recombiner.recombine(pieces)):
            return []
        self._recombined += 1
        fit = self._refitter.refit(
            whole.formula, tuning.REFIT_STEPS, integer_exponents(whole.formula, self._refitter)
        )
        if not fit.loss < math.inf:
            return []
        known = fit.formula.numbers_on(self._data)
        self._improve(
            {name: evaluate(expr, known) for name, expr in whole.parts.items() if name not in self._inner}
        )
        return [Candidate(whole.tokens, fit.formula, 0, fit.loss, whole.size)]


def _varying(data: Dataset) -> Dataset:
    """A loss is relative to the target's spread, so a constant target is given a rounding error."""
    if np.ptp(data.target) > 0:
        return data
    return replace(data, target=data.target + 1e-15 * (data.target[0] or 1) * (np.arange(data.rows) % 2))
