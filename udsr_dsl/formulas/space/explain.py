"""Whether a space holds a formula that a person wrote, and if not, which lines keep it out.

The formula is admitted if any of its readings is.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from udsr_dsl.errors import Span
from udsr_dsl.expression.spellings import SPELLINGS
from udsr_dsl.expression.tree import Expr, Symbol, evaluate, substitute, walk, write_out
from udsr_dsl.formulas.space.automaton import ROOT
from udsr_dsl.formulas.space.matching import Filling, Matcher
from udsr_dsl.formulas.space.printed import ANY_NUMBER
from udsr_dsl.formulas.space.readings import Reader, Reading
from udsr_dsl.formulas.space.signatures import is_consistent
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import Kind
from udsr_dsl.language.rules.primitives import DEFAULT_LENGTH, MAX_LENGTH

_MOST_FILLINGS, _MOST_READINGS = 32, 256  # both multiply with a formula's length; more would take longer

Objection = tuple[str, Span]


@dataclass(frozen=True)
class Explanation:
    """The formula is admitted if there is no objection. `filling` is what it puts in each hole."""

    objections: tuple[Objection, ...]
    reading: Reading = ()
    filling: Filling = field(default_factory=dict)


def explain(space: Space, formula: Expr, as_hole: bool = False) -> Explanation:
    """With `as_hole`, a formula that does not have the model's form is taken to be its only hole,
    and the formula is also judged as it would be printed.
    """
    spec = space.spec
    fillings = list(itertools.islice(_fillings(space, formula), _MOST_FILLINGS))
    if not fillings and as_hole and len(spec.holes) == 1:
        fillings = [{spec.holes[0].name: formula}]
    if not fillings:
        assert spec.equation.model_span is not None
        return Explanation((("it does not have the form of the model", spec.equation.model_span),))
    within = [filling for filling in fillings if not any(_out_of_bounds(space, filling))]
    if not within:
        return Explanation(tuple(_out_of_bounds(space, fillings[0])))
    if not spec.holes:
        return Explanation(())
    readers = {
        hole.name: Reader(hole.tokens, at, commute=hole.grammar is not None)
        for hole, at in zip(spec.holes, space.holes, strict=True)
    }
    options = [
        (tuple(itertools.chain(*parts)), filling)
        for filling in within
        for parts in itertools.islice(
            itertools.product(*(reader.readings(filling[name]) for name, reader in readers.items())),
            _MOST_READINGS,
        )
    ]
    if not options:
        return Explanation(tuple(_lacking(space, readers, within[0])))
    for reading, filling in options:
        if _obeys(space, reading) and not any(_out_of_range(space, reading)):
            return Explanation(tuple(_when_printed(space, filling)) if as_hole else (), reading, filling)
    alone = [(label, line, space.under([line], MAX_LENGTH)) for line, label in space.restrictions.items()]

    def judge(reading: Reading, filling: Filling) -> Explanation:
        broken = [(f"{label} forbids it", line) for label, line, one in alone if not _obeys(one, reading)]
        return Explanation(
            (*broken, *_too_long(space, reading), *_out_of_range(space, reading)), reading, filling
        )

    return min(itertools.starmap(judge, options), key=lambda verdict: len(verdict.objections))


def _fillings(space: Space, formula: Expr) -> Iterator[Filling]:
    spec = space.spec
    if spec.equation.stated_model is None:
        return iter([{spec.holes[0].name: formula}])
    leaves = {hole.name: [t.name for t in hole.tokens if t.kind is Kind.ARGUMENT] for hole in spec.holes}
    return Matcher(leaves, {param.name for param in spec.params}).match(
        spec.equation.stated_model, formula, {}
    )


def _when_printed(space: Space, filling: Filling) -> Iterator[Objection]:
    """The reading has shown that the grammar derives it, perhaps in another order."""
    for hole in (hole for hole in space.spec.holes if hole.name in space.printed):
        expr = substitute(write_out(filling[hole.name], hole.definitions), {"CONST": ANY_NUMBER})
        if Symbol("LINEAR") not in walk(expr):
            ways = ([*space.printed[hole.name].broken_rules(one.of(expr), {})] for one in SPELLINGS)
            fewest = min(ways, key=len)
            for line in dict.fromkeys(fewest):
                yield f"{space.restrictions[line]} forbids it as printed", line


def _lacking(space: Space, readers: dict[str, Reader], filling: Filling) -> Iterator[Objection]:
    for hole in space.spec.holes:
        if lacking := ", ".join(dict.fromkeys(readers[hole.name].lacking(filling[hole.name]))):
            owner = (
                "the library" if space.spec.equation.stated_model is None else f"the library of `{hole.name}`"
            )
            yield f"{owner} has no token for {lacking}", hole.library_span


def _too_long(space: Space, reading: Reading) -> Iterator[Objection]:
    for hole, tokens, rules in zip(space.spec.holes, space.holes, space.rule_sets, strict=True):
        length = sum(step.token in tokens for step in reading)
        if length > DEFAULT_LENGTH and not rules.range("length"):
            limit = f"it has {length} tokens, and with no `length` rule the limit is {DEFAULT_LENGTH}"
            yield limit, hole.library_span


def _out_of_bounds(space: Space, filling: Filling) -> Iterator[Objection]:
    for param in (param for param in space.spec.params if param.name in filling):
        number = float(evaluate(filling[param.name], {}))
        if (
            param.span
            and not param.range[0] <= number * param.unit.scale + param.unit.offset <= param.range[1]
        ):
            yield f"{number:g} is outside the range of {param.name}", param.span


def _out_of_range(space: Space, reading: Reading) -> Iterator[Objection]:
    for step in reading:
        token = space.spec.tokens[step.token]
        for number in step.numbers:
            if token.span and (number < token.range[0] or number > token.range[1]):
                yield f"{number:g} is outside the range of {token.name}", token.span


def _obeys(space: Space, reading: Reading) -> bool:
    tokens = [step.token for step in reading]
    if not space.admits_one(tokens):
        return False
    contexts, dimensions = [int(root) for root in space.rules.limits[::-1, ROOT]], []
    for token, _, terms in reading:
        context = contexts.pop()
        contexts += filter(None, (space.rules.following[context, token], space.rules.first[context, token]))
        forms = {form for i, form in enumerate(space.signatures[token].terms) if i in terms}
        dimensions.append(next(iter(forms), None))
        if terms:
            table, choices = space.term_choices
            choice = choices[table[context, token]]
            if len(terms) > choice.limit or not terms.issubset(choice.terms) or len(forms) > 1:
                return False
    return is_consistent(space.signatures, tokens, dimensions)
