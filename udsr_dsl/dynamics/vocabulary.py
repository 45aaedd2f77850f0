"""One hole as the search sees it: the terms to screen, and the sums of them that its rules admit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.dynamics.dictionary import POLYNOMIAL, Factor, factors_for, varying
from udsr_dsl.dynamics.prices import degree, term_bits
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.terms import CONST, Term, Terms, number_range, split, total
from udsr_dsl.expression.analysis import dimension_of
from udsr_dsl.expression.tree import (
    Apply,
    Expr,
    Number,
    Symbol,
    call,
    evaluate,
    inputs_of,
    is_call,
    substitute,
    write_out,
)
from udsr_dsl.formulas.fitting.formula import Formula, number_constants
from udsr_dsl.formulas.fitting.token_tables import arguments_of
from udsr_dsl.formulas.space.derivation import derivations
from udsr_dsl.formulas.space.explain import explain
from udsr_dsl.formulas.space.signatures import carries_units, named_dimensions
from udsr_dsl.formulas.space.space import Space, compile_space
from udsr_dsl.language.bound import WHOLE, BoundSpec, Column, Equation, Hole, Kind, argument
from udsr_dsl.language.rules.kinds import ENFORCED
from udsr_dsl.language.syntax.nodes import is_standing_linear
from udsr_dsl.language.syntax.parser import grammar_folder
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, Equations, unknown
from udsr_dsl.units.system import Conversion, Generators

_MOST_TERMS, _MOST_BASIS_TERMS = 7, 12  # in a screened sum, and in a LINEAR without a limit of its own
_ARITHMETIC = {"+", "-", "*", "/", "CONST"}


class Atoms(NamedTuple):
    """Terms with the coefficient 1. `inner` is an inner number or NaN, and `values` is `[point, term]`."""

    families: np.ndarray
    inner: np.ndarray
    values: list[np.ndarray]  # for each call of the hole


class Vocabulary:
    """`leaves` maps the name of each argument to its symbol in a body.

    A family of atoms has one of the `shapes`, and one of the `prices` and `tiers`.
    """

    def __init__(self, problem: Problem, hole: Hole, defaults: Formula) -> None:
        """`defaults` has a value for each param, for an argument that no term uses yet."""
        self._defaults = {**defaults.values, **{name: x[0] for name, x in defaults.groups.items()}}
        self.hole, self.calls, self._spec = hole, problem.calls(hole.name), problem.bound.spec
        bodies = {t.name: hole.definitions[t.name].body for t in hole.tokens if t.kind is Kind.ARGUMENT}
        self.leaves = {name: body for name, body in bodies.items() if isinstance(body, Symbol)}
        given = {name: arguments_of(self.calls[0])[leaf.name] for name, leaf in self.leaves.items()}
        changing = {one.name for one in self._spec.inputs}
        self.per_group = [
            one.name for one in self._spec.params if one.per_group and given.get(one.name) == Symbol(one.name)
        ]
        self.variables, clock = varying(given, changing), Symbol(problem.system.time)
        factors = factors_for(
            hole, self.variables, next((Symbol(n) for n in given if given[n] == clock), None)
        )
        self.is_linear = is_standing_linear(hole.name)
        self.most_terms = (hole.tokens[0].max_terms or _MOST_BASIS_TERMS) if self.is_linear else _MOST_TERMS
        self._factors: list[tuple[Factor, Expr, list[Expr]]] = []
        self.shapes: list[Expr] = []
        for factor in factors:
            pairs = [(one, scale) for one in factor.multipliers if (scale := self._scale(factor.shape(one)))]
            if self.is_linear and not problem.bound.names_time:
                pairs = [pair for pair in pairs if clock.name not in inputs_of(self._written(pair[0]))]
            if pairs:
                multipliers = [
                    self._written(call("*", *pair) if pair[1] != Number(1) else pair[0]) for pair in pairs
                ]
                self._factors.append((factor, self._written(factor.screened), multipliers))
                self.shapes += [factor.shape(*pair) for pair in pairs]
        self._members = [(factor, written, one) for factor, written, each in self._factors for one in each]
        self.prices = np.array([term_bits(shape) for shape in self.shapes])
        self.tiers = np.array([factor.tier for factor, _, _ in self._members], int)
        self.degrees = np.where(self.tiers == POLYNOMIAL, list(map(degree, self.shapes)), np.inf)
        self._verdicts: dict[frozenset[Expr], bool] = {}

    def _written(self, expr: Expr) -> Expr:
        return write_out(expr, self.hole.definitions)

    @cached_property
    def _dimensions(self) -> dict[str, Dimension]:
        return named_dimensions(self._spec) | {argument(i): one for i, one in enumerate(self.hole.arguments)}

    @cached_property
    def _dimension(self) -> Dimension:
        relations = self._spec.units.relations if self._spec.units else ()
        return Equations(relations).resolve(unknown(self.hole.name))

    def _scale(self, shape: Expr) -> Expr | None:
        """The product of fixed arguments that gives a term the hole's unit. None if there is none."""
        if not self._spec.units:
            return Number(1)
        expr, numbers = number_constants(self._written(shape))
        carried, equations = carries_units(self.hole), Equations()
        known = self._dimensions | {name: unknown(name) if carried else DIMENSIONLESS for name in numbers}
        verdicts: list[bool] = []
        found = dimension_of(
            expr, lambda node: known[node.name], lambda _, a, b: verdicts.append(equations.require(a - b))
        )
        missing = equations.resolve(self._dimension - found)
        if not all(verdicts) or not missing or missing.unknowns:
            return Number(1) if all(verdicts) else None
        fixed = [
            (Symbol(n), known[x.name]) for n, x in self.leaves.items() if Symbol(n) not in self.variables
        ]
        if (powers := Generators(dimension for _, dimension in fixed).powers(missing)) is None:
            return None
        parts = [
            fixed[i][0] if x == 1 else call("^", fixed[i][0], Number(float(x))) for i, x in powers.items()
        ]
        return reduce(lambda a, b: call("*", a, b), parts)

    def arguments(self, points: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
        """For each call, the columns that a body is evaluated on."""
        zeros = np.zeros(len(next(iter(points.values()))))
        given, known = map(arguments_of, self.calls), {**self._defaults, **points}
        return [
            {**points, **{name: evaluate(x, known) + zeros for name, x in each.items()}} for each in given
        ]

    def values(self, term: Term, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        return evaluate(self._written(term.filled()), columns) + np.zeros(len(next(iter(columns.values()))))

    def family(self, family: int, inner: np.ndarray, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """As `[point, inner number]`."""
        factor, written, multiplier = self._members[family]
        own = evaluate(written, {**columns, CONST.name: inner[:, None]})
        return ((_inverse(own) if factor.divides else own) * evaluate(multiplier, columns)).T

    def term(self, family: int, inner: float) -> Term:
        factor = self._members[family][0]
        return Term(self.shapes[family], (1.0, inner, *factor.held) if factor.grid else (1.0,))

    def atoms(self, calls: Sequence[Mapping[str, np.ndarray]]) -> Atoms:
        ones, first = np.ones((len(next(iter(calls[0].values()))), 1)), 0
        families, inner, blocks = [], [], [list[np.ndarray]() for _ in calls]
        known: list[dict[Expr, np.ndarray]] = [{} for _ in calls]
        for factor, written, multipliers in self._factors:
            variable = evaluate(self._written(factor.variable), calls[0])
            grid = factor.grid(variable) if factor.grid else np.array([np.nan])
            for columns, block, cache in zip(calls, blocks, known, strict=True):
                own = evaluate(written, {**columns, CONST.name: grid[:, None]}) * ones.T
                cache |= {one: evaluate(one, columns) * ones[:, 0] for one in multipliers if one not in cache}
                own = _inverse(own) if factor.divides else own
                block += [own * cache[one] for one in multipliers]
            families.append(np.repeat(first + np.arange(len(multipliers)), len(grid)))
            inner.append(np.tile(grid, len(multipliers)))
            first += len(multipliers)
        values = [np.vstack([ones.T[:0], *block]).T for block in blocks]
        return Atoms(np.concatenate([*families, []]).astype(int), np.concatenate([*inner, []]), values)

    @cached_property
    def is_free(self) -> bool:
        """Whether it has only our own rules, which every sum of the dictionary obeys."""
        hole = self.hole
        stated = (rule for rule in hole.rules if Path(rule.span.file).parent != grammar_folder())
        is_ruled = hole.grammar or any(rule.effect is ENFORCED for rule in stated)
        return self.is_linear or (not is_ruled and _ARITHMETIC.issubset(token.name for token in hole.tokens))

    @cached_property
    def space(self) -> Space:
        """That of a formula of the arguments. A fixed one is an input that does not vary."""
        spec, hole, names = (
            self._spec,
            self.hole,
            {leaf.name: Symbol(name) for name, leaf in self.leaves.items()},
        )
        inputs = tuple(
            Column(name, name, name, unit=Conversion(dimension=self._dimensions[leaf.name]))
            for name, leaf in self.leaves.items()
        )
        definitions = {
            name: replace(one, body=substitute(one.body, names))
            for name, one in hole.definitions.items()
            if name not in self.leaves
        }
        tokens = tuple(replace(t, kind=Kind.INPUT) if t.name in self.leaves else t for t in hole.tokens)
        is_settled = not any(one.unknowns for one in (self._dimension, *hole.arguments))
        units = spec.units and replace(spec.units, relations=(unknown(WHOLE.name) - self._dimension,))
        unit = Conversion(dimension=self._dimension if units and is_settled else DIMENSIONLESS)
        own = Hole(WHOLE.name, tokens, definitions, hole.rules, hole.library_span, grammar=hole.grammar)
        equations = (Equation(Column(hole.name, hole.name, hole.name, unit=unit)),)
        alone = BoundSpec(equations, inputs, (own,), definitions, spec.pipeline, spec.stop)
        return compile_space(replace(alone, units=units if is_settled else None))

    def admitted(self, terms: Terms, positive: Sequence[str] = (), strict: bool = False) -> Terms | None:
        """The sum as it is, or written anew so that the rules admit it. None if it cannot be.

        `strict` is for one that does not come from the dictionary.
        """
        low, high = number_range(self.hole)
        if not self.is_linear:
            terms = tuple(
                _negated(one) if one.numbers and not low <= one.numbers[0] <= high else one for one in terms
            )
        if self.is_free and not strict:
            return terms if terms or not self.is_linear else None
        law = total([term.filled() for term in terms])
        if (key := frozenset(term.shape for term in terms)) not in self._verdicts:
            self._verdicts[key] = not explain(self.space, law, as_hole=True).objections
            ways = () if self._verdicts[key] else derivations(self.space, 0, law, positive)
            for found in filter(None, (self.spelled(*way) for way in ways)):
                return found
        return terms if self._verdicts[key] else None

    def spelled(self, tokens: Sequence[int], constants: Sequence[float]) -> Terms | None:
        """An expression of `space`. None if it has a LINEAR."""
        stack, numbers = list[Expr](), [Number(float(x)) for x in constants]
        fitted = list(numbers)
        for token in (self.hole.tokens[i] for i in reversed(tokens)):
            if token.kind is Kind.LINEAR:
                return None
            if token.arity:
                stack.append(Apply(token.name, tuple(stack.pop() for _ in range(token.arity))))
            elif token.kind is Kind.KNOWN and token.name[0] in "-.0123456789":
                stack.append(Number(token.value))
            else:
                stack.append(numbers.pop() if token.kind is Kind.CONST else Symbol(token.name))
        return split(stack[0], lambda number, _: any(number is one for one in fitted))

    def seeds(self, count: int, rng: np.random.Generator) -> Iterator[Terms]:
        """The simplest terms that the rules admit, and then expressions drawn from the space."""
        plain = [i for i in np.argsort(self.prices, kind="stable") if self.tiers[i] == POLYNOMIAL][:count]
        found = list(filter(None, (self.admitted((Term(self.shapes[i], (1.0,)),)) for i in plain)))
        yield from found
        drawn = self.space.sample(count, rng) if len(found) < len(plain) or not plain else None
        for tokens in map(drawn.expression, range(drawn.size)) if drawn else ():
            constants = [1.0 for i in tokens if self.hole.tokens[i].kind is Kind.CONST]
            yield from filter(None, [self.spelled(list(tokens), constants)])


def _inverse(values: np.ndarray) -> np.ndarray:
    """Undefined for a row that changes sign, since a trajectory would cross its pole."""
    return np.where(np.ptp(np.sign(values), axis=1, keepdims=True), np.nan, 1 / values)


def _negated(term: Term) -> Term:
    if not term.has_coefficient:
        return term
    shape = term.shape.args[0] if is_call(term.shape, "neg") else call("neg", term.shape)
    return Term(shape, (-term.numbers[0], *term.numbers[1:]))
