"""Screen populations quickly on a few rows, and fit the promising expressions carefully on more."""

from __future__ import annotations

import copy
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.population import Population
from udsr_dsl.expression.tree import Expr, Number, call
from udsr_dsl.formulas.fitting import memo, tuning
from udsr_dsl.formulas.fitting.candidates import Probing, Scores, score
from udsr_dsl.formulas.fitting.float32.linear import Products, new_products
from udsr_dsl.formulas.fitting.float32.screening import screen
from udsr_dsl.formulas.fitting.float32.tiles import MOST_COLUMNS, is_moderate, tiled
from udsr_dsl.formulas.fitting.formula import Formula, new_number
from udsr_dsl.formulas.fitting.linear_terms import new_buffers
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import integer_exponents
from udsr_dsl.formulas.fitting.token_tables import IS_LINEAR, SIZE, Translation, written_token
from udsr_dsl.formulas.fitting.tuning import CAREFUL, QUICK, Effort
from udsr_dsl.formulas.fitting.unknowns import Unknown, in_order, install, named_values
from udsr_dsl.formulas.fitting.workspace import MAX_TERMS, lay_out, new_workspace
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.formulas.space.unit_equations import new_equations
from udsr_dsl.language.bound import UNBOUNDED, Hole, Kind, Range, Token

_NO_PROBING = Probing(np.zeros((0, 0)), np.zeros((0, 0)))


@dataclass(frozen=True)
class Candidate:
    """A carefully fitted expression. Groups that the fit did not see have the others' median."""

    tokens: tuple[int, ...]
    formula: Formula
    terms: int  # of its longest LINEAR
    loss: float
    size: int


@dataclass(frozen=True)
class Misshapen:
    """The `rows` of the expressions that break a property, and their `losses` before that raised them."""

    rows: np.ndarray
    losses: np.ndarray


@dataclass(frozen=True)
class Screening:
    """`fresh` holds the rows that were new. Of those, `misshapen` are the ones that break a property."""

    scores: Scores
    fresh: np.ndarray
    misshapen: Misshapen


class _Worker:
    """One thread's memory for fitting on the `sample` of some rows."""

    def __init__(self, translation: Translation, problem: Problem, data: Dataset, sample: np.ndarray) -> None:
        self.data, self._tables = data, translation.tables
        self._works, likelihood = new_workspace(), problem.likelihood
        self.work, slots = self._works[0], [problem.params.get(name, Unknown()) for name in translation.named]
        install(self.work, likelihood, slots, len(translation.per_group), len(data.labels))
        equations = new_equations(self._tables.units, translation.space.width)
        self._buffers = new_buffers(sample, len(translation.terms), equations, data.rows, likelihood.floor)
        self._float32: tuple[np.ndarray, Products] | None = None

    def use_float32(self) -> None:
        sample = self._buffers.sample
        self._float32 = tiled(sample), new_products(len(sample), len(self._tables.term_facts))

    def screen(
        self,
        effort: Effort,
        population: Population,
        rows: np.ndarray,
        out: Scores,
        probing: Probing = _NO_PROBING,
    ) -> None:
        """As `score`, but in float32 for as many of the rows as that will do for."""
        if self._float32:
            screen(self._works, self._tables, self._buffers, *self._float32, effort, population, rows, out)
            if not len(rows := rows[np.isnan(out.losses[rows])]):
                return
        self.score(effort, population, rows, out, probing)

    def score(
        self,
        effort: Effort,
        population: Population,
        rows: np.ndarray,
        out: Scores,
        probing: Probing = _NO_PROBING,
    ) -> None:
        score(self._works, self._tables, self._buffers, effort, population, rows, out, probing)


class Scorer:
    """`threads` screen side by side. It may be lowered at any time, and no score depends on it."""

    def __init__(
        self,
        space: Space,
        problem: Problem,
        rng: np.random.Generator,
        jobs: int = 1,
        rows: int = tuning.SCREEN_ROWS,
        subsets: tuple[Dataset, Dataset] | None = None,
    ) -> None:
        self.space, self.problem, self.likelihood = space, problem, problem.likelihood
        self._requirements = problem.shape.requirements
        self._translation = Translation(space, self._requirements.expressions if self._requirements else ())
        self._tables = self._translation.tables
        self._per_group = self._translation.per_group
        self._shared = self._translation.named[len(self._per_group) :]
        columns = self._translation.columns
        most = min(
            tuning.CAREFUL_ROWS, tuning.CAREFUL_CELLS // max(1, len(columns), len(self._translation.terms))
        )
        careful = self._subset(problem.data, max(rows, most), tuning.CAREFUL_GROUP_VALUES, rng)
        quick = self._subset(careful, rows, tuning.SCREEN_GROUP_VALUES, rng)
        self.subsets = subsets or (careful, quick)  # another scorer's, if their losses are to compare
        self._samples = [(data, lay_out(data, columns, self.likelihood)) for data in self.subsets]
        if self._requirements:
            points = self._requirements.points
            self._points = len(next(iter(points.values())))
            self._probes = lay_out(Dataset(points, np.ones(self._points)), columns, self.likelihood)
        self._begin(jobs)

    def _begin(self, jobs: int) -> None:
        careful, quick = self._samples
        self._careful = _Worker(self._translation, self.problem, *careful)
        self._quick = [_Worker(self._translation, self.problem, *quick) for _ in range(jobs)]
        self.threads, self._pool = jobs, ThreadPoolExecutor(jobs)
        self._memo, self.fitted = np.zeros(memo.ENTRIES, memo.ENTRY), 0
        self._chose_precision = False

    def load_float32(self) -> None:
        """From here on, screen in float32 if the problem suits it.

        A search asks once its opening is over, so that a short one need not compile that kernel.
        """
        if not self._chose_precision and self._suits_float32():
            for worker in self._quick:
                worker.use_float32()
            self.screen(Population.empty(0, self.space.width))
        self._chose_precision = True

    def _suits_float32(self) -> bool:
        """It knows least squares only, without groups, priors or required properties."""
        (data, sample), work = self._samples[1], self._careful.work
        if self._requirements or work["reweighting"] >= 0 or work["per_group"] or work["has_priors"]:
            return False
        numbers = np.concatenate([self._tables.numbers, work["start"][: work["named"]]])
        return len(sample) <= MOST_COLUMNS and is_moderate(sample, [*data.inputs.values()], numbers)

    def fork(self, jobs: int) -> Scorer:
        """A scorer with an empty memo. It shares the rows and tables, so the losses of the two compare."""
        fork = copy.copy(self)
        fork.problem = self.problem.fork()
        fork._begin(jobs)
        return fork

    def _subset(self, data: Dataset, rows: int, group_values: int, rng: np.random.Generator) -> Dataset:
        groups = max(2, group_values // max(1, len(self._per_group)))
        return data.some_groups(rows, groups, rng).subset(rows, rng)

    def close(self) -> None:
        """It screens no more, but can still be forked."""
        self._pool.shutdown()
        self._memo = np.zeros(0, memo.ENTRY)

    def _blank_scores(self, population: Population) -> Scores:
        count = population.size
        scores = Scores(np.empty(count), np.empty(count, np.int64), np.empty(count, np.uint64))
        memo.hash_expressions(
            self._tables.tokens, population, np.empty(self.space.width, np.uint64), scores.keys
        )
        return scores

    def screen(self, population: Population) -> Screening:
        """Score every expression. One that breaks a property gets a higher loss, by how badly it does."""
        scores, source = self._blank_scores(population), np.empty(population.size, np.int64)
        memo.recall(self._memo, scores, source)
        fresh = np.flatnonzero(source == np.arange(population.size))
        shares = max(1, min(self.threads, len(fresh) // tuning.LEAST_SHARE))
        probing, outputs = _NO_PROBING, len(self._tables.outputs)
        if self._requirements:
            probing = Probing(self._probes, np.empty((population.size * outputs, self._probes.shape[1])))

        def run(job: int) -> None:
            self._quick[job].screen(QUICK, population, fresh[job::shares].copy(), scores, probing)

        others = [self._pool.submit(run, job) for job in range(1, shares)]
        run(0)
        for other in others:
            other.result()
        misshapen = Misshapen(fresh[:0], np.empty(0))
        if self._requirements and len(fitted := fresh[scores.losses[fresh] < math.inf]):
            values = probing.values.reshape(population.size, outputs, -1)[fitted, :, : self._points]
            violations = self._requirements.violations(values)
            rows, violations = fitted[violations > 0], violations[violations > 0]
            misshapen = Misshapen(rows, scores.losses[rows])
            raised = tuning.BREACH_FACTOR * np.minimum(misshapen.losses, 1e300)
            scores.losses[rows] = raised + tuning.BREACH_RATE * violations + tuning.BREACH_TOLL
        memo.remember(self._memo, scores, source)
        self.fitted += len(fresh)
        return Screening(scores, fresh, misshapen)

    def fit(
        self,
        tokens: tuple[int, ...],
        terms: int = MAX_TERMS,
        starts: int = CAREFUL.starts,
        enough: float = 0.0,
    ) -> Candidate | None:
        """A careful fit, with at most `terms` terms in each LINEAR. None if it is undefined on some row.

        It tries no further start once the loss is down to `enough`.
        """
        population, work = Population.of([tokens], self.space.width), self._careful.work
        scores, effort = (
            self._blank_scores(population),
            CAREFUL._replace(terms=terms, starts=starts, enough=enough),
        )
        self._careful.score(effort, population, np.zeros(1, np.int64), scores)
        if scores.losses[0] == math.inf:
            return None
        numbers, linears = work["parameters"][: work["count"]].tolist(), []
        for i in reversed(range(work["linears"])):
            first, own = work["linear_terms"][i, 0], range(*work["linear_start"][i : i + 2])
            linears.append(sorted(((first + work["term"][k], numbers[k]) for k in own), reverse=True))
        groups, shared = named_values(work, self._translation.named)
        for name, values in groups.items():
            seen, usual = dict(zip(self._careful.data.labels, values, strict=True)), statistics.median(values)
            groups[name] = tuple(seen.get(label, usual) for label in self.problem.data.labels)
        named = Formula(self._translation.model, shared, groups=groups)
        formula = self._written(tokens, named, numbers[work["named"] : work["constants"]][::-1], linears)
        longest = max(map(len, linears), default=0)
        return Candidate(tokens, formula, longest, float(scores.losses[0]), int(scores.sizes[0]))

    def _written(
        self,
        tokens: Sequence[int],
        named: Formula,
        constants: Sequence[float],
        linears: Sequence[Sequence[tuple[int, float]]] = (),
    ) -> Formula:
        """An expression as a formula, given the model's own numbers and the others in pre-order."""
        library, terms = self.space.spec.tokens, self._translation.terms
        values, ranges = dict(named.values), dict[str, Range]()
        pending, constants_left, linears_left = (library[t] for t in tokens), iter(constants), iter(linears)

        def number(token: Token, value: float) -> Expr:
            symbol = new_number(values, value)
            if token.range != UNBOUNDED:
                ranges[symbol.name] = token.range
            return symbol

        def products(token: Token) -> Iterator[Expr]:
            for index, value in next(linears_left):
                term, coefficient = terms[index], number(token, value)
                yield coefficient if term == Number(1) else call("*", coefficient, term)

        def numbers(token: Token) -> Expr:
            if token.kind is Kind.CONST:
                return number(token, next(constants_left))
            return reduce(partial(call, "+"), products(token))

        bodies = {hole.name: _subtree(hole, pending, numbers) for hole in self.space.spec.holes}
        return Formula(named.skeleton, values, bodies, named.groups, ranges).trimmed()

    def fit_from(
        self, tokens: tuple[int, ...], constants: Sequence[float], params: Formula
    ) -> Candidate | None:
        """Fit an expression without LINEAR from the given CONSTs, and from the params of another formula."""
        if self._tables.tokens[tokens, IS_LINEAR].any():
            return None
        starts, groups = self.problem.starts, len(self.problem.data.labels)
        shared = {
            name: params.values.get(name, starts[name]) if name in starts else 1.0 for name in self._shared
        }
        by_group = {name: params.groups.get(name, (starts[name],) * groups) for name in self._per_group}
        start = self._written(tokens, Formula(self._translation.model, shared, groups=by_group), constants)
        fit = self.problem.trial.refit(start, fixed=integer_exponents(start, self.problem.trial))
        size = max(1, int(self._tables.tokens[tokens, SIZE].sum()))
        return Candidate(tokens, fit.formula, 0, fit.loss, size)

    def start_from(self, formula: Formula) -> None:
        """Take the params of half of the screening fits, and of one start of each careful fit, from it."""
        starts, labels = self.problem.starts, {label: i for i, label in enumerate(self.problem.data.labels)}
        shared = {name: formula.values.get(name, starts.get(name, 1.0)) for name in self._shared}
        by_group = {name: formula.groups.get(name, (starts[name],) * len(labels)) for name in self._per_group}
        for worker in (self._careful, *self._quick) if starts else ():
            groups = {name: [x[labels[g]] for g in worker.data.labels] for name, x in by_group.items()}
            warm = in_order(groups, shared)
            worker.work["warm"][: len(warm)], worker.work["has_warm"] = warm, True


def _subtree(hole: Hole, pending: Iterator[Token], numbers: Callable[[Token], Expr]) -> Expr:
    """As a closure it would refer to itself, and keep its formula until the cycle collector came."""
    token = next(pending)
    if token.kind in (Kind.CONST, Kind.LINEAR):
        return numbers(token)
    return written_token(hole, token, [_subtree(hole, pending, numbers) for _ in range(token.arity)])
