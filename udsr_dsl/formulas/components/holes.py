"""A hole as a search problem of its own. A spec without a model is the case of one hole, which is all of it.

The hole's arguments are the inputs. Its target comes from inverting the form around it, with the params and
the other holes as they are at present, and each row weighs as much as the form's slope there. What is found
for it goes back into the form, and all numbers are then fitted together on the true target.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import (
    Apply,
    Expr,
    Symbol,
    call,
    calls_in,
    evaluate,
    inputs_of,
    name_of,
    replaced,
    substitute,
    walk,
    with_numbers,
)
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.hole_values import UNKNOWN, Form
from udsr_dsl.formulas.fitting.boundaries import on_rows
from udsr_dsl.formulas.fitting.branches import branches, selector
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless, new_number, number_constants
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.fitting.scorer import Candidate
from udsr_dsl.formulas.fitting.token_tables import arguments_of, written_token
from udsr_dsl.formulas.space.derivation import derivations
from udsr_dsl.formulas.space.signatures import named_dimensions
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import UNBOUNDED, WHOLE, BoundSpec, Column, Equation, Hole, Kind, argument
from udsr_dsl.language.rules.primitives import Limit
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, Equations, unknown
from udsr_dsl.units.system import Conversion

_FEWEST_ROWS = 4  # on which the form can be inverted; fewer say nothing of the hole
_SOLVED_ROWS = 1_024  # where each takes a numerical root
_QUICK_ROWS, _JOINT_STEPS = 512, 30  # for fitting the whole form; the archive then scores it on all
_MOST_REWRITTEN = 7  # numbers. A law with more breaks a rule by its size, and to find that out is slow.
_DERIVATIONS = 3  # of one law that are fitted. Later ones are longer.
_EXACT = 1e-20  # a smaller loss is rounding


@dataclass(frozen=True)
class Present:
    """What surrounds a hole: every hole's tokens, and a formula with every param and number of the model."""

    trees: Sequence[Sequence[int]]
    formula: Formula


class HoleProblem:
    """`space` is the hole's without its grammar, as if there were no model. It shares the tokens' names.

    With `around`, an operator and a per-group param, the hole's own body starts with those. The problem is
    `settled` if its rows never change, as they do with the fitted `numbers` outside it,
    and `faithful` if `space` has every restriction of the hole. Of several targets it inverts one.
    """

    def __init__(
        self, context: Context, index: int, around: tuple[str, str] | None = None, target: str = ""
    ) -> None:
        self._context, self._index, self._around, self.target = context, index, around, target
        spec = context.space.spec
        self.hole = hole = spec.holes[index]
        self._skeleton, self._model_numbers = number_constants(spec.equation.model)
        self.form = branches(self._skeleton).get(target, self._skeleton)
        self.call = next(calls_in(self.form, hole.name))
        outside = replaced(self.form, {self.call: UNKNOWN})
        self._outside = substitute(outside, {UNKNOWN.name: self._wrapped(UNKNOWN)})
        self._others = any(calls_in(outside, *(one.name for one in spec.holes)))
        self.is_invertible = not self._others and Form(self._outside).unique
        named = inputs_of(call("", self._outside, *self.call.args))
        self.numbers = [name for name in named if is_nameless(name) or name in context.problem.starts]
        self.settled = self.is_invertible and not self.numbers
        self._positions = _usable_tokens(context.space, index)
        # For each input of `space`, what it is in the hole's body.
        defined = ((name, definition.body) for name, definition in hole.definitions.items())
        arguments = arguments_of(self.call)
        self._leaves = {
            name: body for name, body in defined if isinstance(body, Symbol) and body.name in arguments
        }
        params = [spec.tokens[t].name for t in self._positions if spec.tokens[t].kind is Kind.PARAM]
        inputs = [] if spec.equation.stated_model else [column.name for column in spec.inputs]
        self._leaves |= {name: Symbol(name) for name in (*inputs, *params)}
        self._names = {leaf.name: Symbol(name) for name, leaf in self._leaves.items()}
        is_plain = (
            self._outside == UNKNOWN and not self.call.args and len(self._positions) == len(hole.tokens)
        )
        self.space = context.space if is_plain and not (hole.grammar or spec.params) else Space(self._spec())
        self.faithful = not hole.grammar and (spec.units is None) == (self.space.spec.units is None)
        self._refitter: Refitter | None = None

    def _wrapped(self, body: Expr) -> Expr:
        return call(self._around[0], Symbol(self._around[1]), body) if self._around else body

    def _spec(self) -> BoundSpec:
        """A param with a unit is an input that does not vary, so that it can balance the units."""
        spec, hole = self._context.space.spec, self.hole
        known = named_dimensions(spec) | {argument(i): form for i, form in enumerate(hole.arguments)}
        tokens = [spec.tokens[t] for t in self._positions]
        inputs = tuple(
            Column(name, name, name, unit=Conversion(dimension=known[leaf.name]))
            for name, leaf in self._leaves.items()
        )
        definitions = {
            name: replace(definition, body=substitute(definition.body, self._names))
            for name, definition in hole.definitions.items()
            if name not in self._leaves
        }
        tokens = [replace(t, kind=Kind.INPUT) if t.name in self._leaves else t for t in tokens]
        dimension = self._dimension(known)
        units = None
        if spec.units and dimension is not None and not any(c.unit.dimension.unknowns for c in inputs):
            units = replace(spec.units, relations=(unknown(WHOLE.name) - dimension,))
        target = Column(
            hole.name, hole.name, hole.name, unit=Conversion(dimension=dimension or DIMENSIONLESS)
        )
        own = Hole(WHOLE.name, tuple(tokens), definitions, hole.rules, hole.library_span)
        return BoundSpec(
            (Equation(target),), inputs, (own,), definitions, spec.pipeline, spec.stop, units=units
        )

    def _dimension(self, known: Mapping[str, Dimension]) -> Dimension | None:
        units = self._context.space.spec.units
        found = Equations(units.relations if units else ()).resolve(unknown(self.hole.name))
        if self._around and self._around[0] == "*":
            found -= known[self._around[1]]
        return None if found.unknowns else found

    def present(self, afresh: bool = False) -> Present | None:
        """As the favourite has it, but `afresh` with the shared params at their starts."""
        problem, best = self._context.problem, self._context.archive.favourite
        if not best:
            alone = not self._others and len(problem.spec.holes) == 1
            return self.completed([], Formula(self._skeleton, {})) if alone else None
        formula = best.formula
        if self._around and self.body_of(formula) is None:
            formula = replace(formula, groups={})
        if afresh and not self._others:
            own = {name: x for name, x in formula.values.items() if name not in problem.starts}
            formula = replace(formula, values=own | dict.fromkeys(self._model_numbers, 1.0))
        return self.completed(self._context.space.trees(best.tokens), formula)

    def completed(self, trees: Sequence[Sequence[int]], formula: Formula) -> Present:
        problem = self._context.problem
        values, groups = dict.fromkeys(self._model_numbers, 1.0), {}
        for param in problem.spec.params:
            if param.per_group:
                groups[param.name] = (problem.starts[param.name],) * len(problem.data.labels)
            else:
                values[param.name] = problem.starts[param.name]
        formula = replace(formula, values=values | {**formula.values}, groups=groups | {**formula.groups})
        return Present(trees or [()], formula)

    def body_of(self, formula: Formula) -> Formula | None:
        """What a whole formula has in this hole, in the terms of `space`. None if it lacks `around`."""
        body = formula.bodies[self.hole.name]
        if self._around:
            if not (isinstance(body, Apply) and body == self._wrapped(body.args[-1])):
                return None
            body = body.args[-1]
        return Formula(substitute(body, self._names), formula.values)

    def arguments(self) -> Iterator[dict[Expr, Expr]]:
        """For each call of the hole, its arguments and their names."""
        for called in dict.fromkeys(calls_in(self._skeleton, self.hole.name)):
            yield {arg: self._names[name] for name, arg in arguments_of(called).items()}

    def rows(self, present: Present, group: int | None = None, near: bool = False) -> Dataset | None:
        """The hole's problem on the trial rows, or on those of one `group`. None if it has too few.

        Where the form has several solutions, `near` takes those next to the hole's present values.
        """
        problem, formula = self._context.problem, present.formula
        data = problem.trial.data
        columns, weights = formula.numbers_on(data), problem.likelihood.weights(data)
        form = Form(formula.with_holes_filled(self._outside))
        kept = rows_of(self.target, data, group)
        if not form.unique:
            kept = np.sort(self._context.rng.permutation(kept)[:_SOLVED_ROWS])
        columns = on_rows(columns, kept)

        def values_of(expr: Expr) -> np.ndarray:
            return evaluate(expr, columns) * np.ones(len(kept))

        now = values_of(formula.with_holes_filled(self.call)) if near and formula.bodies else None
        target, slopes = form.solved(columns, data.target[kept], now)
        arguments = arguments_of(self.call)
        inputs = {name: values_of(substitute(leaf, arguments)) for name, leaf in self._leaves.items()}
        rows = Dataset(inputs, target, weights[kept] * np.abs(slopes))
        usable = np.isfinite([target, slopes, *inputs.values()]).all(axis=0) & (slopes != 0)
        return rows.take(np.flatnonzero(usable)) if usable.sum() >= min(_FEWEST_ROWS, data.rows) else None

    def filled(self, present: Present, law: Expr, values: Mapping[str, float]) -> Candidate | None:
        """The best way to put a law into the hole, as it is or written anew. Its leaves name tokens."""
        space, law = self._context.space, self._wrapped(law)
        if (direct := spelled(space, self._index, law, values)) and (found := self._joined(present, *direct)):
            return found
        if len(values) > _MOST_REWRITTEN and not self.hole.grammar:
            return None
        ways = derivations(space, self._index, with_numbers(law, values), self._positive(present))
        candidates = filter(None, (self._joined(present, *way) for way in ways))
        return min(islice(candidates, _DERIVATIONS), key=cost, default=None)

    def recombined(self, present: Present, found: Candidate) -> Candidate | None:
        """The same for a formula of `space` whose parts obey the rules on size, and not the whole."""
        if not self.faithful or self._around:
            return self.filled(present, found.formula.expr, found.formula.values)
        values, ranges = dict(present.formula.values), dict(present.formula.ranges)
        fresh = {name: new_number(values, x) for name, x in found.formula.values.items()}
        ranges |= {fresh[name].name: ends for name, ends in found.formula.ranges.items() if name in fresh}
        body = substitute(found.formula.expr, {**self._leaves, **fresh})
        tokens = self._whole(present, [self._positions[t] for t in found.tokens])
        whole = self._fitted_whole(tokens, replace(present.formula, values=values, ranges=ranges), body)
        return whole and replace(whole, size=whole.size + found.size - len(found.tokens))

    def _positive(self, present: Present) -> list[str]:
        columns = present.formula.numbers_on(self._context.problem.trial.data)
        leaves = (t for t in self.hole.tokens if not t.arity and t.kind not in (Kind.CONST, Kind.LINEAR))
        written = {
            t.name: substitute(written_token(self.hole, t, []), arguments_of(self.call)) for t in leaves
        }
        return [name for name, expr in written.items() if np.min(evaluate(expr, columns)) > 0]

    def _whole(self, present: Present, tree: Sequence[int]) -> tuple[int, ...]:
        return (*chain(*present.trees[: self._index]), *tree, *chain(*present.trees[self._index + 1 :]))

    def _joined(self, present: Present, tree: Sequence[int], constants: Sequence[float]) -> Candidate | None:
        space, tokens = self._context.space, self._whole(present, tree)
        if not space.admits_one(tokens):
            return None
        if any(space.spec.tokens[t].basis for t in tree):
            return self._context.scorer.fit(tokens)
        values, ranges = dict(present.formula.values), dict(present.formula.ranges)
        numbers, stack = iter(reversed(constants)), list[Expr]()
        for token in (space.spec.tokens[t] for t in reversed(tree)):
            if token.kind is Kind.CONST:
                stack.append(symbol := new_number(values, float(np.clip(next(numbers), *token.range))))
                ranges[symbol.name] = token.range
            else:
                stack.append(written_token(self.hole, token, [stack.pop() for _ in range(token.arity)]))
        (body,) = stack
        return self._fitted_whole(tokens, replace(present.formula, values=values, ranges=ranges), body)

    def _fitted_whole(self, tokens: tuple[int, ...], formula: Formula, body: Expr) -> Candidate | None:
        formula = replace(formula, bodies={**formula.bodies, self.hole.name: body}).trimmed()
        ranges = {
            name: ends
            for name, ends in formula.ranges.items()
            if name in formula.values and ends != UNBOUNDED
        }
        problem = self._context.problem
        if not self._refitter:
            few = problem.trial.data.subset(_QUICK_ROWS, np.random.default_rng(0))
            few = few if few.labels == problem.data.labels else problem.trial.data
            self._refitter = Refitter(few, problem.likelihood, problem.params)
        fit = self._refitter.improve(replace(formula, ranges=ranges), _JOINT_STEPS)
        return Candidate(tokens, fit.formula, 0, fit.loss, len(tokens)) if fit.loss < math.inf else None


def hole_problems(context: Context) -> list[HoleProblem]:
    """One for each hole with variables. Without a model, a per-group param is a factor or an offset."""
    spec = context.space.spec
    per_group = [param.name for param in spec.params if param.per_group and param.name in context.space.names]
    arounds = [(sign, name) for name in per_group for sign in "*+" if sign in context.space.names]
    if spec.equation.stated_model is None and arounds:
        return [HoleProblem(context, 0, around) for around in arounds]
    forms = branches(spec.equation.model) or {"": spec.equation.model}
    return [
        HoleProblem(context, i, target=target)
        for target, form in forms.items()
        for i, hole in enumerate(spec.holes)
        if has_variables(hole) and any(calls_in(form, hole.name))
    ]


def rows_of(target: str, data: Dataset, group: int | None) -> np.ndarray:
    """The positions of a group's rows, or of all. Where several targets are stacked, only this one's."""
    kept = np.arange(data.rows) if group is None else np.flatnonzero(data.groups == group)
    return kept[data.inputs[selector(target)][kept] != 0] if target else kept


def has_variables(hole: Hole) -> bool:
    return any(token.kind in (Kind.INPUT, Kind.FEATURE, Kind.ARGUMENT) for token in hole.tokens)


def spelled(
    space: Space, index: int, law: Expr, values: Mapping[str, float]
) -> tuple[list[int], list[float]] | None:
    """A law's own nodes as tokens of a hole, and its CONSTs. None if the library lacks one of them."""
    tokens, tree, constants = space.spec.tokens, [], []
    for node in walk(law):
        name = name_of(node)
        fitting = (t for t in space.holes[index] if tokens[t].name == name)
        if is_nameless(name):
            constants.append(x := values[name])
            numbers = (t for t in space.holes[index] if tokens[t].kind is Kind.CONST and math.isfinite(x))
            fitting = (t for t in numbers if tokens[t].range[0] <= x <= tokens[t].range[1])
        if (position := next(fitting, None)) is None:
            return None
        tree.append(position)
    return tree, constants


def _usable_tokens(space: Space, index: int) -> list[int]:
    """Without those that the grammar or a count rules out, and the params that can balance no units."""
    hole, positions = space.spec.holes[index], space.holes[index]
    derived = {production.token for production in hole.productions}
    limits = space.rule_sets[index].each(Limit)
    barred = {name for one in limits if not one.high and not isinstance(one.of, str) for name in one.of}
    idle = {param.name for param in space.spec.params if param.per_group or not param.unit.dimension}
    return [
        t
        for i, (t, token) in enumerate(zip(positions, hole.tokens, strict=True))
        if token.name not in barred
        and not (token.kind is Kind.PARAM and token.name in idle)
        and (i in derived or token.kind in (Kind.CONST, Kind.KNOWN) or token.name in ("+", "-", "*", "/"))
    ]


def cost(candidate: Candidate) -> tuple[float, int]:
    """Losses that differ by rounding alone are equal."""
    return float(f"{max(candidate.loss, _EXACT):.2g}"), candidate.size
