"""Which of the user's statements the data reject, and what the fit would be without them.

A number's statements, and `require`, are lifted in a refit. Those on form answer to a free search, and are
blamed only if its formula cannot be written within them.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Expr, Symbol, evaluate, exchanged
from udsr_dsl.family.request import Request
from udsr_dsl.formulas.comparison import LIFTED_BITS, Attempt
from udsr_dsl.formulas.components.budget import Budget, OutOfTime, check_clock
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.multistart import STARTS, fit_from_many_starts
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.results.conversion import printed
from udsr_dsl.formulas.results.finishing import Finisher, Member
from udsr_dsl.formulas.results.front import PlainTidier
from udsr_dsl.formulas.results.tidying import Tidier
from udsr_dsl.formulas.results.validation import quoted_rows, rmse_of
from udsr_dsl.formulas.rivals import best_of, derived, free_search, in_the_model, with_free_tokens
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.formulas.statements import Statement, Statements
from udsr_dsl.language.bound import UNBOUNDED, BoundSpec
from udsr_dsl.language.rules.primitives import MAX_LENGTH

_EVALUATIONS = 16_000  # of the free search: the opening of `powers`, and part of a round that knows the noise
_SEARCHING = 0.5  # of the time that there is; the rest is for finding the statement
_STARTING = 0.2  # likewise, for other starts of a model whose bounds are lifted
_GRACE = 0.4  # seconds past the deadline, in which a suspicion is still followed up
_STREAM = 3  # keeps these random numbers apart from the others of the same seed
_DIGITS = 4  # of the numbers in a note, which only has to show where the fit would go


@dataclass(frozen=True)
class Lift:
    """A statement that a refit can do without. It is about a `param`, a `const`, or else about its line."""

    statement: Statement
    param: str | None = None
    const: str | None = None


class Inquiry:
    """`found` gathers formulas that keep every prior and that the search had missed.

    `paused` is the time that went into loading kernels, by which the deadline has moved.
    """

    def __init__(
        self,
        statements: Statements,
        problem: Problem,
        request: Request,
        deadline: float,
        scorer: Scorer | None,
    ) -> None:
        self._statements, self._space, self._problem = statements, statements.space, problem
        self._spec, self._request, self._deadline, self._scorer = problem.spec, request, deadline, scorer
        self._rng = np.random.default_rng([request.seed, _STREAM])
        self.found: list[Member] = []
        self.paused = 0.0
        self._blamed: list[tuple[Sequence[Statement], Attempt, str]] = []

    def examine(self, best: Member, turned_away: Formula | None) -> None:
        """`turned_away` is the search's best formula that broke a required property."""
        with suppress(OutOfTime):
            check_clock(self._deadline)
            self._examine(best, turned_away)

    def _examine(self, best: Member, turned_away: Formula | None) -> None:
        ours = base = Attempt(best.fit.formula, self._space, self._problem)
        is_fine, starts = ours.is_fine, [ours.formula, *filter(None, [turned_away])]
        loose = [one for formula in starts if (one := self._loosened(formula, thorough=not is_fine))]
        if lifted := min(loose, key=lambda one: one.misfit + one.price, default=None):
            is_own = lifted is loose[0] and len(loose) == len(starts)
            base = lifted if self._beats(lifted, ours, lifted.formula.count if is_own else None) else ours
        if not (is_fine if base is ours else base.is_fine) and self._statements.on_form:
            rival = self._rival()
            check_clock(self._deadline)
            if rival and self._beats(rival, base):
                if not (inside := self._within(rival, base)):
                    return
                base = inside
        if self.found:
            ours = min(ours, self._attempt(self.found[0].fit.formula, self._spec), key=lambda one: one.misfit)
        # A formula that is not the law gains from any freedom.
        if base is not ours and (base.leaves_noise or not self._spec.holes):
            self._blame_lifts(base, ours)

    @property
    def explains(self) -> bool:
        """Whether a formula that it found leaves only noise."""
        return any(self._attempt(member.fit.formula, self._spec).leaves_noise for member in self.found)

    def notes(self, best: Member) -> Iterator[str]:
        """`best` is the final choice."""
        rows = quoted_rows(self._problem)
        for statements, rival, values in self._blamed:
            listed = " and ".join(
                f"{one.text} ({Path(one.span.file).name}:{one.span.line})" for one in statements
            )
            expr = printed(rival.formula, self._spec)
            theirs, ours = (rmse_of(one, rows, self._spec) for one in (rival.formula, best.fit.formula))
            it = "it" if len(statements) == 1 else "them"
            yield (
                f"The data reject {listed}. Without {it} the fit would be "
                f"{self._spec.target.symbol} = {to_text(expr, _DIGITS)}{values}, with an RMSE of "
                f"{theirs:.3g} against {ours:.3g}. The chosen formula and its errors still assume {it}."
            )

    def _beats(self, one: Attempt, other: Attempt, freed: int | None = None) -> bool:
        return one.beats(other, freed, self._deadline + _GRACE)

    def _attempt(self, formula: Formula, spec: BoundSpec) -> Attempt:
        if spec is self._spec:
            return Attempt(formula, self._space, self._problem)
        return Attempt(formula, Space(spec, MAX_LENGTH), derived(self._problem, spec))

    def _lifts(self, formula: Formula) -> list[Lift]:
        """Those that bear on a formula whose consts are named numbers."""
        used, spec, quoted = {*formula.values, *formula.groups}, self._spec, self._statements.quoted
        params = [p for p in spec.params if p.name in used and (p.prior or p.range != UNBOUNDED)]
        ranges = {formula.ranges.get(name, UNBOUNDED) for name in formula.values} - {UNBOUNDED}
        bounded = dict.fromkeys(token.span for token in spec.tokens if token.range in ranges)
        return [
            *(Lift(quoted(p.span), param=p.name) for p in params if p.span),
            *(
                Lift(quoted(span), const=name)
                for name, span in self._statements.consts.items()
                if name in used
            ),
            *(Lift(Statement(f"`{span.text}`", span)) for span in bounded if span),
            *(Lift(Statement(f"`{one.text}`", one.span)) for one in spec.properties),
        ]

    def _with_named_consts(self, formula: Formula) -> Formula:
        values = dict(formula.values)
        bodies = {name: self._spec.definitions[name].body for name in self._statements.consts}

        def named(node: Expr) -> Expr | None:
            for name, body in bodies.items():
                if node == body and node.span == body.span:
                    values[name] = float(evaluate(body, {}))
                    return Symbol(name)
            return None

        holes = {name: exchanged(body, named) for name, body in formula.bodies.items()}
        return replace(
            formula, skeleton=exchanged(formula.skeleton, named), bodies=holes, values=values
        ).trimmed()

    def _without(self, lifts: Collection[Lift], formula: Formula) -> tuple[BoundSpec, Formula]:
        """The spec less these statements, and a formula with named consts, put back within the others."""
        spec, spans = self._spec, {lift.statement.span for lift in lifts}
        params, consts = {lift.param for lift in lifts}, {lift.const for lift in lifts}
        for name in self._statements.consts.keys() & formula.values.keys() - consts:
            formula = formula.with_number_fixed(name, spec.definitions[name].body)
        freed = {token.range for token in spec.tokens if token.span in spans}
        spec = replace(
            spec,
            params=tuple(
                replace(p, prior=None, range=UNBOUNDED) if p.name in params else p for p in spec.params
            ),
            properties=tuple(one for one in spec.properties if one.span not in spans),
        )
        ranges = {name: ends for name, ends in formula.ranges.items() if ends not in freed}
        bounds = ranges | {p.name: p.range for p in spec.params}
        values = {n: float(np.clip(x, *bounds.get(n, UNBOUNDED))) for n, x in formula.values.items()}
        groups = {n: tuple(np.clip(x, *bounds[n]).tolist()) for n, x in formula.groups.items()}
        return spec, replace(formula, values=values, groups=groups, ranges=ranges)

    def _refitted(self, lifts: Collection[Lift], formula: Formula) -> Attempt | None:
        check_clock(self._deadline + _GRACE)
        spec, formula = self._without(lifts, formula)
        start = self._attempt(formula, spec)
        member = Finisher(start.space, start.problem, self._deadline).measure((), formula)
        return replace(start, formula=member.fit.formula) if member and member.has_shape else None

    def _loosened(self, formula: Formula, thorough: bool) -> Attempt | None:
        """Refitted with every lift, if there is any. A bound can also keep the fit from another optimum."""
        formula = self._with_named_consts(formula)
        if not (lifts := self._lifts(formula)):
            return None
        spec, formula = self._without(lifts, formula)
        start = self._attempt(formula, spec)
        refitter, soon = start.problem.trial, self._after(_STARTING)
        fits = [refitter.improve(formula)]
        if thorough and not spec.holes:
            fits += fit_from_many_starts(formula, start.problem, self._rng, STARTS // 4, soon)[0]
        return replace(start, formula=min(fits, key=lambda fit: round(fit.loss, 12)).formula)

    def _blame_lifts(self, loose: Attempt, ours: Attempt) -> None:
        """Each that is enough by itself, or else all that are needed together."""
        lifts = self._lifts(loose.formula)

        def suffices(some: Collection[Lift]) -> Attempt | None:
            one = self._refitted(some, loose.formula)
            return one if one and one.misfit < loose.misfit + LIFTED_BITS + len(lifts) - len(some) else None

        if not lifts or suffices([]):
            return
        groups = [([lift], one) for lift in lifts if (one := suffices([lift]))]
        if not groups:
            needed = list(lifts)
            for lift in lifts:
                if suffices(fewer := [other for other in needed if other is not lift]):
                    needed = fewer
            groups = [(needed, suffices(needed) or loose)]
        for some, one in groups:
            if self._beats(one, ours, len(some)):
                statements = list({lift.statement.text: lift.statement for lift in some}.values())
                self._blamed.append((statements, one, self._values(some, one.formula)))

    def _values(self, lifts: Sequence[Lift], formula: Formula) -> str:
        params, said = {param.name: param for param in self._spec.params}, []
        for lift in lifts:
            if lift.param:
                values = formula.groups.get(lift.param) or (formula.values[lift.param],)
                ends = dict.fromkeys(
                    f"{params[lift.param].unit.declared(end(values)):.4g}" for end in (min, max)
                )
                said.append(f"{lift.param} is {' to '.join(ends)} {params[lift.param].unit.text}".rstrip())
            elif lift.const and (stated := float(evaluate(self._spec.definitions[lift.const].body, {}))):
                said.append(f"{lift.const} is {formula.values[lift.const] / stated:.4g} times as large")
        return f", where {' and '.join(said)}" * bool(said)

    def _after(self, share: float) -> float:
        now = time.perf_counter()
        return now + share * (self._deadline - now)

    def _rival(self) -> Attempt | None:
        if not self._spec.inputs:
            return None
        check_clock(self._deadline)
        before = time.perf_counter()
        search = free_search(self._problem, self._rng)
        try:
            search.load_kernels()
            self.paused = time.perf_counter() - before
            self._deadline += self.paused
            with self._request.interruptible():
                budget = Budget(self._after(_SEARCHING), _EVALUATIONS, (self._request.interrupt,))
                return best_of(search, budget, self._deadline)
        finally:
            search.close()

    def _within(self, rival: Attempt, base: Attempt) -> Attempt | None:
        """The rival in the stated form with every lift, or None once what keeps it out is blamed."""
        spec, start = self._spec, self._with_named_consts(base.formula)
        holes = tuple(replace(with_free_tokens(hole), rules=(), grammar=None) for hole in spec.holes)
        loose = replace(self._without(self._lifts(start), start)[0], holes=holes, units=None, properties=())
        inside = self._attempt(start, loose)
        if (formula := in_the_model(rival.formula, start, inside.problem)) is None:
            return base
        if holes and (
            member := Tidier(inside.space, inside.problem, self._deadline).finish((), formula, True)
        ):
            formula = member.fit.formula
        inside = replace(inside, formula=formula)
        if (model := self._statements.model) and (
            inside.misfit > base.misfit - 1 or self._beats(rival, inside)
        ):
            self._blamed.append(([model], rival, ""))
            return None
        strict = self._without([], formula)[1]
        if blamed := self._statements.against(strict, self._problem):
            if inside.leaves_noise and self._beats(inside, base):
                self._blamed += [(some, inside, "") for some in blamed]
            return None
        self._offer(strict)
        return min(inside, base, key=lambda one: one.misfit)

    def _offer(self, formula: Formula) -> None:
        """A pipeline without `powers` gets none of its finds."""
        member = None
        if self._scorer is None:
            member = Finisher(self._space, self._problem, self._deadline).measure((), formula)
        elif self._spec.pipeline.powers and (written := self._statements.written(formula, self._problem)):
            candidate = self._scorer.fit_from(*written, formula) or self._scorer.fit(written[0])
            tidier = PlainTidier(self._space, self._problem, self._deadline)
            member = tidier.finish(candidate.tokens, candidate.formula, True) if candidate else None
        self.found += [member] if member and member.has_shape else []
