"""Screen populations quickly on a few rows, and fit the promising expressions carefully on more."""

from __future__ import annotations

import copy
import math
import statistics
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.population import Population
from udsr_dsl.expression.tree import Expr, Number, call
from udsr_dsl.formulas.fitting import memo
from udsr_dsl.formulas.fitting.candidates import Effort, Probing, Scores, score
from udsr_dsl.formulas.fitting.formula import Formula, new_number
from udsr_dsl.formulas.fitting.linear_terms import Bench
from udsr_dsl.formulas.fitting.linearisation import FIRST_TERM
from udsr_dsl.formulas.fitting.multistart import integer_exponents
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.sample_matrix import lay_out
from udsr_dsl.formulas.fitting.sparse import new_scratch
from udsr_dsl.formulas.fitting.token_tables import IS_LINEAR, SIZE, Compiled, written_token
from udsr_dsl.formulas.fitting.unknowns import Unknown, in_order, install
from udsr_dsl.formulas.fitting.workspace import MAX_TERMS, new_workspace
from udsr_dsl.formulas.space.ledger import new_ledger
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import UNBOUNDED, Hole, Kind, Range, Token
from udsr_dsl.numerics.memory import aligned_zeros

SCREEN_ROWS = 128
_CAREFUL_ROWS = 1_024
_CAREFUL_CELLS = 1 << 23  # a very large basis gets fewer rows
_SCREEN_GROUP_VALUES, _CAREFUL_GROUP_VALUES = 32, 96
_LEAST_SHARE = 16  # expressions that make it worth waking a thread

_QUICK = Effort(starts=1, steps=10, tolerance=1e-3, terms=8, extra_terms=3, rounds=3, ways=6, polish=False)
_CAREFUL = Effort(
    starts=4, steps=60, tolerance=1e-5, terms=MAX_TERMS, extra_terms=10, rounds=8, ways=64, polish=True
)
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
class Screening:
    """`fresh` holds the rows that were new. Of those, `misshapen` are the ones that break a property."""

    scores: Scores
    fresh: np.ndarray
    misshapen: np.ndarray


@dataclass(frozen=True)
class _Station:
    """What one thread needs to fit on one set of rows."""

    works: np.ndarray
    bench: Bench
    rows: int
    labels: tuple[str, ...]


class Scorer:
    """`threads` screen side by side. It may be lowered at any time, and no score depends on it."""

    def __init__(
        self, space: Space, problem: Problem, rng: np.random.Generator, jobs: int = 1, rows: int = SCREEN_ROWS
    ) -> None:
        self.space, self.problem, self.likelihood = space, problem, problem.likelihood
        self._requirements = problem.shape.requirements
        self._compiled = Compiled(space, self._requirements.expressions if self._requirements else ())
        self._library = self._compiled.library
        self._per_group = [param.name for param in space.spec.params if param.per_group]
        self._shared = self._compiled.named[len(self._per_group) :]
        cells = _CAREFUL_CELLS // max(1, len(self._compiled.columns), len(self._compiled.terms))
        careful = self._subset(problem.data, max(rows, min(_CAREFUL_ROWS, cells)), _CAREFUL_GROUP_VALUES, rng)
        (self._careful,) = self._stations(careful, 1)
        self._quick = self._stations(self._subset(careful, rows, _SCREEN_GROUP_VALUES, rng), jobs)
        if self._requirements:
            points = self._requirements.points
            self._points = len(next(iter(points.values())))
            self._probes = lay_out(
                Dataset(points, np.ones(self._points)), self._compiled.columns, self.likelihood
            )
        self._begin()

    def _begin(self) -> None:
        self.threads = len(self._quick)
        self._pool = ThreadPoolExecutor(self.threads)
        self._memo = np.zeros(memo.ENTRIES, memo.ENTRY)
        self.fitted = 0

    def fork(self, jobs: int) -> Scorer:
        """A scorer for another thread. It shares the rows and tables, so the losses of the two compare."""
        fork, careful, quick = copy.copy(self), self._careful, self._quick[0]
        fork.problem = self.problem.fork()
        fork._careful = self._station(careful.bench.sample, careful.rows, careful.labels)
        fork._quick = [self._station(quick.bench.sample, quick.rows, quick.labels) for _ in range(jobs)]
        fork._begin()
        return fork

    def _subset(self, data: Dataset, rows: int, group_values: int, rng: np.random.Generator) -> Dataset:
        return data.some_groups(rows, max(2, group_values // max(1, len(self._per_group))), rng).subset(
            rows, rng
        )

    def _stations(self, data: Dataset, count: int) -> list[_Station]:
        sample = lay_out(data, self._compiled.columns, self.likelihood)
        return [self._station(sample, data.rows, data.labels) for _ in range(count)]

    def _station(self, sample: np.ndarray, rows: int, labels: tuple[str, ...]) -> _Station:
        width, terms = sample.shape[1], FIRST_TERM + len(self._compiled.terms)
        per_group, shared = (
            [self.problem.params.get(name, Unknown()) for name in names]
            for names in (self._per_group, self._shared)
        )
        install(works := new_workspace(), self.likelihood, per_group, len(labels), shared)
        buffers = aligned_zeros((terms, width)), np.arange(terms), *new_scratch(width, terms)
        ledger = new_ledger(self._library.units, self.space.width)
        return _Station(works, Bench(sample, *buffers, ledger, rows, self.likelihood.floor), rows, labels)

    def close(self) -> None:
        """It screens no more, but can still be forked."""
        self._pool.shutdown()
        self._memo = np.zeros(0, memo.ENTRY)

    def _blank_scores(self, population: Population) -> Scores:
        count = population.size
        scores = Scores(np.empty(count), np.empty(count, np.int64), np.empty(count, np.uint64))
        memo.hash_expressions(
            self._library.tokens, population, np.empty(self.space.width, np.uint64), scores.keys
        )
        return scores

    def screen(self, population: Population) -> Screening:
        """Score every expression. One that breaks a property gets a higher loss, by how badly it does."""
        scores, source = self._blank_scores(population), np.empty(population.size, np.int64)
        memo.recall(self._memo, scores, source)
        fresh = np.flatnonzero(source == np.arange(population.size))
        shares = max(1, min(self.threads, len(fresh) // _LEAST_SHARE))
        probing, outputs = _NO_PROBING, len(self._library.outputs)
        if self._requirements:
            probing = Probing(self._probes, np.empty((population.size * outputs, self._probes.shape[1])))

        def run(job: int) -> None:
            station, rows = self._quick[job], fresh[job::shares].copy()
            score(station.works, self._library, station.bench, _QUICK, population, rows, scores, probing)

        others = [self._pool.submit(run, job) for job in range(1, shares)]
        run(0)
        for other in others:
            other.result()
        misshapen = fresh[:0]
        if self._requirements and len(fitted := fresh[scores.losses[fresh] < math.inf]):
            values = probing.values.reshape(population.size, outputs, -1)[fitted, :, : self._points]
            violations = self._requirements.violations(values)
            misshapen, violations = fitted[violations > 0], violations[violations > 0]
            scores.losses[misshapen] = (
                2 * np.minimum(scores.losses[misshapen], 1e300) + 0.1 * violations + 1e-4
            )
        memo.remember(self._memo, scores, source)
        self.fitted += len(fresh)
        return Screening(scores, fresh, misshapen)

    def fit(
        self,
        tokens: tuple[int, ...],
        terms: int = MAX_TERMS,
        starts: int = _CAREFUL.starts,
        enough: float = 0.0,
    ) -> Candidate | None:
        """A careful fit, with at most `terms` terms in each LINEAR. None if it is undefined on some row.

        It tries no further start once the loss is down to `enough`.
        """
        population, station = Population.of([tokens], self.space.width), self._careful
        scores, effort = (
            self._blank_scores(population),
            _CAREFUL._replace(terms=terms, starts=starts, enough=enough),
        )
        rows = np.zeros(1, np.int64)
        score(station.works, self._library, station.bench, effort, population, rows, scores, _NO_PROBING)
        if scores.losses[0] == math.inf:
            return None
        work = station.works[0]
        numbers, starts_at = work["parameters"][: work["count"]].tolist(), work["linear_start"]
        linears = [
            sorted(
                (
                    (work["linear_terms"][i, 0] + work["term"][k], numbers[k])
                    for k in range(*starts_at[i : i + 2])
                ),
                reverse=True,
            )
            for i in reversed(range(work["linears"]))
        ]
        groups = {}
        for i, name in enumerate(self._per_group):
            seen = dict(zip(station.labels, numbers[i : work["grouped"] : len(self._per_group)], strict=True))
            usual = statistics.median(seen.values())
            groups[name] = tuple(seen.get(label, usual) for label in self.problem.data.labels)
        named = Formula(
            self._compiled.model,
            dict(zip(self._shared, numbers[work["grouped"] :], strict=False)),
            groups=groups,
        )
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
        library, terms = self.space.spec.tokens, self._compiled.terms
        values, ranges = dict(named.values), dict[str, Range]()
        pending, constants_left, linears_left = iter(tokens), iter(constants), iter(linears)

        def number(token: Token, value: float) -> Expr:
            symbol = new_number(values, value)
            if token.range != UNBOUNDED:
                ranges[symbol.name] = token.range
            return symbol

        def products(token: Token) -> Iterator[Expr]:
            for index, value in next(linears_left):
                term, coefficient = terms[index], number(token, value)
                yield coefficient if term == Number(1) else call("*", coefficient, term)

        def subtree(hole: Hole) -> Expr:
            token = library[next(pending)]
            if token.kind is Kind.CONST:
                return number(token, next(constants_left))
            if token.kind is Kind.LINEAR:
                total, *rest = products(token)
                for product in rest:
                    total = call("+", total, product)
                return total
            return written_token(hole, token, [subtree(hole) for _ in range(token.arity)])

        bodies = {hole.name: subtree(hole) for hole in self.space.spec.holes}
        return Formula(named.skeleton, values, bodies, named.groups, ranges).trimmed()

    def fit_from(
        self, tokens: tuple[int, ...], constants: Sequence[float], params: Formula
    ) -> Candidate | None:
        """Fit an expression without LINEAR from the given CONSTs, and from the params of another formula."""
        if self._library.tokens[tokens, IS_LINEAR].any():
            return None
        starts, groups = self.problem.starts, len(self.problem.data.labels)
        shared = {
            name: params.values.get(name, starts[name]) if name in starts else 1.0 for name in self._shared
        }
        by_group = {name: params.groups.get(name, (starts[name],) * groups) for name in self._per_group}
        start = self._written(tokens, Formula(self._compiled.model, shared, groups=by_group), constants)
        fit = self.problem.trial.refit(start, fixed=integer_exponents(start, self.problem.trial))
        return Candidate(
            tokens, fit.formula, 0, fit.loss, max(1, int(self._library.tokens[tokens, SIZE].sum()))
        )

    def start_from(self, formula: Formula) -> None:
        """Take the params of half of the screening fits, and of one start of each careful fit, from it."""
        starts, labels = self.problem.starts, {label: i for i, label in enumerate(self.problem.data.labels)}
        shared = {name: formula.values.get(name, starts.get(name, 1.0)) for name in self._shared}
        for station in (self._careful, *self._quick) if starts else ():
            groups = {
                name: [
                    formula.groups[name][labels[g]] if name in formula.groups else starts[name]
                    for g in station.labels
                ]
                for name in self._per_group
            }
            warm = in_order(groups, shared)
            station.works[0]["warm"][: len(warm)], station.works[0]["has_warm"] = warm, True
