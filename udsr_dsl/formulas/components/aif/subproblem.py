"""The search for one part. Its target changes as the other parts improve, so it is searched in short runs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Apply, Expr, Number
from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.formulas.components.aif.plan import Part
from udsr_dsl.formulas.components.aif.recombination import Piece, piece_of
from udsr_dsl.formulas.components.aif.subspec import shapes_spec
from udsr_dsl.formulas.components.archive import Archive, Finalist
from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.components.context import StartSearch
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Candidate, Scorer
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import WHOLE, BoundSpec, Kind


class SubProblem:
    """Searches take turns between two spaces, and what they find meets on one `front`, simplest first.

    The surrogate leaves a part's scale and offset arbitrary, and the spec's own space has to spend tokens on
    them. So the other holds shapes without any fitted number, and fits a scale and an offset to each.
    A find's formula may therefore have a scale and an offset that its tokens lack.
    """

    def __init__(self, part: Part, spec: BoundSpec, start: StartSearch, rng: np.random.Generator) -> None:
        self.part, self._start, self._rng = part, start, rng
        self._space = Space(spec)
        self._fitted = [t for t, token in enumerate(spec.tokens) if token.kind in (Kind.CONST, Kind.LINEAR)]
        self.feasible = _can_draw(self._space)
        offset = bool(self._fitted) or part.role != "factor"
        lengths = dict.fromkeys(min(length, self._space.width) for length in tuning.SHAPE_LENGTHS)
        shapes = (Space(shapes_spec(spec, length, offset)) for length in lengths)
        self._shapes = itertools.cycle(filter(_can_draw, shapes))
        self.front: list[Candidate] = []
        self.evaluations = self.searches = 0
        self._open = ExitStack()

    def best(self, parsimony: float = tuning.ELBOW) -> Candidate:
        return min(self.front, key=lambda find: math.log(find.loss) + parsimony * find.size)

    @property
    def need(self) -> float:
        """Its claim on the budget: high while its best formula is long, or longer ones fit far better."""
        if not self.front:
            return 1e3
        return self.best().size ** 2 * (1 + math.log(self.best().loss / self.front[-1].loss))

    def begin(self, data: Dataset) -> None:
        """Start a search on a new target, to which the earlier finds are fitted again."""
        self.close()
        shapes = next(self._shapes, None) if self.searches % 2 == 0 or not self._fitted else None
        if shapes:
            plain = Scorer(self._space, Problem(self._space.spec, data, self._rng), self._rng)
            self._open.callback(plain.close)
        self._search = self._open.enter_context(closing(self._start(shapes or self._space, data, self._rng)))
        self._plain, self._seen = plain if shapes else self._search.scorer, set[tuple[int, ...]]()
        self._length, self.searches = (
            max(tuning.SHORTEST_SEARCH, self.evaluations // tuning.SEARCH_GROWTH),
            self.searches + 1,
        )
        earlier, self.front = self.front, []
        fits = (self._plain.problem.trial.refit(find.formula, tuning.PART_STEPS) for find in earlier)
        self._admit(
            replace(find, formula=fit.formula, loss=fit.loss) for find, fit in zip(earlier, fits, strict=True)
        )
        archive = Archive(self._plain)
        for tokens in dict.fromkeys(find.tokens for find in earlier):
            if any(self._space.spec.tokens[t].basis for t in tokens):
                archive.consider(tokens, math.inf, starts=1)
        self._admit(map(_find, archive.front))

    def advance(self, budget: Budget) -> bool:
        """Search for one turn, of at most `budget.evaluations`. False once the search is over."""
        search, before = self._search, self._search.evaluations
        limit = before + budget.evaluations
        if self._space.spec.pipeline.powers:  # it takes its share of a limit, and hands in its forms at one
            limit = min(limit, self._length)
        reason = search.advance(replace(budget, evaluations=limit))
        self.evaluations += search.evaluations - before
        for finalist in search.finalists():
            find = _find(finalist)
            if search.scorer is self._plain:
                self._admit([find])
            elif find.tokens not in self._seen:
                self._seen.add(find.tokens)
                self._admit(self._from_shape(find))
        return not (reason or search.archive.exact) and search.evaluations < self._length

    def close(self) -> None:
        self._open.close()

    def _admit(self, finds: Iterable[Candidate]) -> None:
        floor, front = self._plain.likelihood.floor, list[Candidate]()
        floored = (replace(find, loss=max(floor, find.loss)) for find in finds if find.loss < math.inf)
        for find in sorted([*self.front, *floored], key=lambda find: (find.size, find.loss)):
            if not front or find.loss < front[-1].loss * (1 - tuning.BETTER):
                front.append(find)
        self.front = front

    def _from_shape(self, shape: Candidate) -> Iterator[Candidate]:
        """The shape with its scale and offset as tokens, or where the spec has none to give, without them."""
        known = self._space.spec.tokens
        bare = tuple(known.index(self._search.scorer.space.spec.tokens[t]) for t in shape.tokens)
        spelled = [tokens for tokens in self._with_numbers(bare) if self._space.admits_one(tokens)]
        if (self.part.role == "argument" or not spelled) and self._space.admits_one(bare):
            yield replace(shape, tokens=bare, size=len(bare))
        for tokens in spelled:
            if candidate := self._plain.fit(tokens, terms=1, starts=1):
                yield candidate

    def _with_numbers(self, bare: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        names, known = self._space.names, self._space.spec.tokens
        constant = (t for t in self._fitted if known[t].kind is Kind.CONST or Number(1) in known[t].basis)
        if (number := min(constant, key=lambda t: len(known[t].basis), default=None)) is None:
            return
        scales = [(names.index("*"), number)] if "*" in names else []
        offsets = [(names.index("+"), number)] if "+" in names else []
        yield from (
            offset + scale + bare for offset in [(), *offsets] for scale in [(), *scales] if offset or scale
        )

    def piece(self, find: Candidate) -> Piece:
        """What a find adds to the whole. An argument sheds the outer operators that only reshape it."""
        tokens, body = find.tokens, find.formula.bodies[WHOLE.name]
        while self.part.role == "argument" and (core := self._core(tokens, body)):
            tokens, body = core
        formula = replace(find.formula, skeleton=WHOLE, bodies={WHOLE.name: body}).trimmed()
        return piece_of(
            tokens, formula, find.size - len(find.tokens) + len(tokens), self._space.spec.holes[0]
        )

    def _core(self, tokens: tuple[int, ...], body: Expr) -> tuple[tuple[int, ...], Expr] | None:
        """The root's only operand that is more than numbers, if it has just one."""
        known = [self._space.spec.tokens[t] for t in tokens]
        if known[0].kind is not Kind.OPERATOR or not isinstance(body, Apply):
            return None
        end = 2 + np.cumsum([token.arity - 1 for token in known[1:]]).tolist().index(-1)
        varying = [
            (tokens[span], arg)
            for span, arg in zip((slice(1, end), slice(end, None)), body.args, strict=False)
            if any(token.kind in (Kind.INPUT, Kind.FEATURE, Kind.LINEAR) for token in known[span])
        ]
        return varying[0] if len(varying) == 1 and self._space.admits_one(varying[0][0]) else None


def _find(finalist: Finalist) -> Candidate:
    return Candidate(finalist.tokens, finalist.formula, 0, finalist.loss, finalist.size)


def _can_draw(space: Space) -> bool:
    return space.sample(1, np.random.default_rng(0)).size > 0
