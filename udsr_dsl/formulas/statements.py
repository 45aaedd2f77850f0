"""The priors that the user stated, and which of those on a hole's form keep a formula out."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from udsr_dsl.errors import Span
from udsr_dsl.expression.spellings import SPELLINGS
from udsr_dsl.expression.tree import Expr, Number, Symbol, call, calls_in, evaluate, substitute, walk
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.token_tables import arguments_of
from udsr_dsl.formulas.results.consistency import unit_equations
from udsr_dsl.formulas.rivals import with_free_tokens
from udsr_dsl.formulas.space.derivation import derivations
from udsr_dsl.formulas.space.explain import explain
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import UNBOUNDED, Hole, Kind
from udsr_dsl.language.rules.kinds import ENFORCED, Count
from udsr_dsl.language.rules.primitives import MAX_LENGTH
from udsr_dsl.language.syntax.nodes import FormulaLine, HoleBlock, Program
from udsr_dsl.language.syntax.parser import grammar_folder
from udsr_dsl.units.dimensions import DIMENSIONLESS
from udsr_dsl.units.system import Generators

Written = tuple[tuple[int, ...], tuple[float, ...]]  # tokens, and the value of each CONST among them


class Statement(NamedTuple):
    text: str
    span: Span


class Statements:
    """The lines of the grammars that come with udsr are not the user's."""

    def __init__(self, program: Program, space: Space) -> None:
        self.space, self._spec, self._program = space, space.spec, program
        lines = program.each(FormulaLine)
        self.consts = {line.name.text: line.name.span for line in lines if line.keyword == "const"}
        span = self._spec.equation.model_span
        self.model = Statement(f"`{span.text}`", span) if span else None

    @property
    def on_form(self) -> bool:
        spec = self._spec
        return bool(self.model or spec.units or spec.properties or any(map(self._of, spec.holes)))

    def __bool__(self) -> bool:
        limited = any(param.prior or param.range != UNBOUNDED for param in self._spec.params)
        bounded = any(token.range != UNBOUNDED for token in self._spec.tokens)
        return self.on_form or limited or bounded or bool(self.consts)

    @staticmethod
    def quoted(span: Span) -> Statement:
        """The statement in which a word stands, as far as it is on that line."""
        before, after = span.line_text[: span.column - 1], span.line_text[span.column - 1 :].split("#")[0]
        rest = re.match(r"[^;{}]*(\{[^}]*\}?)?", after)
        text = (re.split(r"[;{]", before)[-1] + (rest[0] if rest else "")).strip()
        return Statement(f"`{text}{' ... }' * (text.count('{') > text.count('}'))}`", span)

    def _of(self, hole: Hole) -> dict[Span, Statement]:
        """The library comes first. With a CONST to scale it away, no data can reject what a rule asks for."""
        own = [
            b for line in self._program.each(HoleBlock) if line.name.text == hole.name for b in line.blocks
        ]
        blocks = [b for b in (*self._program.blocks("library"), *own) if b.keyword == "library"]
        found = {}
        for block in blocks:
            if block.change != "+=" and _is_the_users(block.span):
                found = {hole.library_span: self.quoted(block.span)}
        if hole.grammar:
            found = {hole.grammar.span: self.quoted(hole.grammar.span)}  # which brings its own tokens
        scales = any(token.kind is Kind.CONST for token in hole.tokens)
        for rule in hole.rules:
            only_asks = scales and isinstance(rule, Count) and rule.high >= MAX_LENGTH
            if rule.effect is ENFORCED and _is_the_users(rule.span) and not only_asks:
                found[rule.span] = Statement(f"`{rule.text}`", rule.span)
        return found

    def against(self, formula: Formula, problem: Problem) -> list[Sequence[Statement]]:
        """Groups of statements, without any one of which groups a formula would be admitted."""
        units = self._units(formula)
        options: list[Sequence[Statement]] = []
        needed = list(units)
        for hole in self._searched():
            stated, (law, positive) = self._of(hole), self._law(hole, formula, problem)

            def admits(lifted: Collection[Span]) -> bool:
                return _written(self._alone(hole, lifted), law, positive) is not None  # noqa: B023

            if not stated or admits(()):
                continue
            if enough := [[one] for line, one in stated.items() if admits([line])]:
                options = options or [*enough]
                needed += enough[0]
            else:
                everything = {*stated, hole.library_span, *(rule.span for rule in hole.rules)}
                if admits(everything):
                    needed += [one for line, one in stated.items() if not admits(everything - {line})]
        return options if len(needed) == 1 and options else [list(dict.fromkeys(needed))] * bool(needed)

    def written(self, formula: Formula, problem: Problem) -> Written | None:
        """A formula in the tokens of the space, if it admits one that is equal."""
        tokens, numbers = list[int](), list[float]()
        for i, hole in enumerate(self._spec.holes):
            law, positive = self._law(hole, formula, problem)
            if hole not in self._searched():
                found: Written | None = (self.space.holes[i][0],), ()
            elif found := _written(self._alone(hole, ()), law, positive):
                found = tuple(self.space.holes[i][t] for t in found[0]), found[1]
            if not found:
                return None
            tokens, numbers = [*tokens, *found[0]], [*numbers, *found[1]]
        return (tuple(tokens), tuple(numbers)) if self.space.admits_one(tokens) else None

    def _searched(self) -> list[Hole]:
        """A LINEAR that stands in the model is part of it."""
        return [hole for hole in self._spec.holes if hole.arguments or not self.model]

    def _units(self, formula: Formula) -> Iterator[Statement]:
        """A number may stand for any product of the consts and the params, and so have its dimension."""
        spec, zeros = self._spec, unit_equations(formula, self._spec)
        consts = (node for name in self.consts for node in walk(spec.definitions[name].body))
        spare = [node.dimension or DIMENSIONLESS for node in consts if isinstance(node, Number)]
        spare += [param.unit.dimension for param in spec.params]
        if spec.units and not any(dimension.unknowns for dimension in spare):
            products = Generators(spare)
            if any(not zero.unknowns and products.powers(zero) is None for zero in zeros):
                span = spec.units.span
                yield Statement(f"the units, by which the target is in `{span.text}`", span)

    def _alone(self, hole: Hole, lifted: Collection[Span]) -> Space:
        """The space of one hole, without units."""
        freed = hole.library_span in lifted or (hole.grammar and hole.grammar.span in lifted)
        hole = replace(
            with_free_tokens(hole) if freed else hole,
            rules=tuple(rule for rule in hole.rules if rule.span not in lifted),
            grammar=hole.grammar if hole.grammar and hole.grammar.span not in lifted else None,
        )
        spec = self._spec.with_equation(model=call(hole.name), stated_model=None)
        return Space(replace(spec, holes=(hole,), units=None), MAX_LENGTH)

    def _law(self, hole: Hole, formula: Formula, problem: Problem) -> tuple[Expr, set[str]]:
        """What a formula has in a hole, over the hole's own leaves, and which of those are positive."""
        columns = {**problem.starts, **formula.numbers_on(problem.trial.data)}
        called = next(calls_in(formula.skeleton, hole.name))
        leaves = [token.name for token in hole.tokens if token.kind is Kind.ARGUMENT]
        names = dict(zip(arguments_of(called), map(Symbol, leaves), strict=False))
        columns |= {name: evaluate(arg, columns) for name, arg in zip(leaves, called.args, strict=False)}
        numbers = {name: Number(x) for name, x in formula.values.items() if is_nameless(name)}
        positive = {t.name for t in hole.tokens if t.name in columns and np.min(columns[t.name]) > 0}
        return substitute(formula.bodies[hole.name], {**numbers, **names}), positive


def _is_the_users(span: Span) -> bool:
    return Path(span.file).parent != grammar_folder()


def _written(space: Space, law: Expr, positive: Collection[str]) -> Written | None:
    if not (verdict := explain(space, law, as_hole=True)).objections:
        numbers = (step.numbers for step in verdict.reading if space.names[step.token] == "CONST")
        return tuple(step.token for step in verdict.reading), tuple(x[0] if x else 1.0 for x in numbers)
    # A LINEAR is one token, but prints as the law does.
    keeps = all(
        any(not any(rules.broken_rules(one.of(law), {})) for one in SPELLINGS)
        for rules in space.printed.values()
    )
    found = derivations(space, 0, law, positive)
    return next((one for one in found if keeps or all(space.names[t] != "LINEAR" for t in one[0])), None)
