"""Every line that a `constraints` block can hold: how it is written, and what it means.

To add a rule, write one subclass of `Rule` here, and give each of its forms a line in grammars/sr.lark.
Saved runs are matched to their specs by the names of these classes and by what `read` returns.
"""

# ruff: noqa: RUF012 (`Rule` declares `forms` as a ClassVar)

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Definition, Symbol, walk
from udsr_dsl.language.rules.primitives import MAX_LENGTH, Aim, Ban, Bias, Limit, Primitive, Rivals
from udsr_dsl.language.rules.trees import Names

Definitions = Mapping[str, Definition]
Sides = tuple[tuple[Any, ...], ...]  # lists of words, each with its `span`

FITTED = frozenset({"CONST", "LINEAR"})
ENFORCED = "enforced on the tokens of every candidate"
SOFT = "soft: it shifts the odds of sampling, and forbids nothing"


class Written(NamedTuple):
    """A line as parsed. `form` is its name in grammars/sr.lark."""

    form: str
    sides: Sides
    numbers: tuple[float, ...]
    span: Span


@dataclass(frozen=True)
class Rule(ABC):
    """Its fields are its sides, each resolved to the names of tokens, and then its numbers.

    `text` is the rule as written, on one line. Rules compare by meaning, wherever they stand.
    """

    span: Span = field(compare=False, repr=False, kw_only=True)
    text: str = field(compare=False, repr=False, kw_only=True)

    forms: ClassVar[Mapping[str, str]]  # the name of each in grammars/sr.lark, with an example
    whole: ClassVar[tuple[str, int] | None] = None  # what its numbers are, and the least; else a factor
    effect: ClassVar[str | None] = ENFORCED  # as a report describes it; None if it is no prior
    replaces: ClassVar[bool] = False  # whether it takes the place of an earlier rule of its class
    any_family: ClassVar[bool] = False  # whether kernels and matrices take it too
    in_print: ClassVar[bool] = False  # whether it also binds the printed formula, if a user wrote it

    @abstractmethod
    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        """Its meaning, which the masks enforce and a `RuleSet` checks on any tree."""

    @staticmethod
    def read(line: Written) -> Written:
        """The line with a side or a number for each field."""
        return line

    @classmethod
    def of(cls, sides: Sequence[Names], words: Sides, numbers: Sequence[float], **source: Any) -> Rule:
        build: Callable[..., Rule] = cls
        return build(*sides, *numbers, **source)

    @property
    def canonical(self) -> Rule:
        """The same for all ways of writing the rule."""
        return self

    def concerns(self, library: Collection[str]) -> bool:
        """Whether every side of the rule has a token in the library."""
        return all(
            not side.isdisjoint(library) for side in vars(self).values() if isinstance(side, frozenset)
        )

    @property
    def binds_parts(self) -> bool:
        """Whether it binds each part of a formula that is found in parts, and not the whole."""
        return False

    def for_part(self, columns: Names, combined: Names) -> Rule | None:
        """What a part over these columns must obey. Other parts may supply what it lacks."""
        return self


@dataclass(frozen=True)
class Length(Rule):
    """The tree has `low` to `high` tokens."""

    low: int
    high: int

    forms = {"length": "length 1..20"}
    whole = ("a length", 1)
    replaces = any_family = binds_parts = True

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Limit("length", self.low, self.high)


@dataclass(frozen=True)
class Depth(Rule):
    """The tree has `low` to `high` levels, counting the leaves."""

    low: int
    high: int

    forms = {"depth": "depth 1..5"}
    whole = ("a depth", 1)
    replaces = any_family = in_print = True

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Limit("depth", self.low, self.high)

    def for_part(self, columns: Names, combined: Names) -> Rule:
        return replace(self, low=1)


@dataclass(frozen=True)
class Count(Rule):
    """These tokens occur `low` to `high` times in total."""

    names: Names
    low: int
    high: int

    forms = {"at_most": "at most 2 CONST", "at_least": "at least 1 x", "exactly": "exactly 1 exp"}
    whole = ("a count", 0)
    any_family = in_print = True

    @staticmethod
    def read(line: Written) -> Written:
        (n,) = line.numbers
        return line._replace(numbers={"at_most": (0, n), "at_least": (n, MAX_LENGTH)}.get(line.form, (n, n)))

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Limit(self.names, self.low, self.high)

    @property
    def binds_parts(self) -> bool:
        return self.names <= FITTED

    def for_part(self, columns: Names, combined: Names) -> Rule:
        return self if self.binds_parts else replace(self, low=min(self.low, int(columns <= self.names)))


@dataclass(frozen=True)
class NotUnder(Rule):
    """No `inner` is beneath an `outer`, at any distance."""

    inner: Names
    outer: Names

    forms = {"not_under": "no sin, cos under exp", "not_nested": "no nested trig"}
    any_family = in_print = True

    @staticmethod
    def read(line: Written) -> Written:
        return line._replace(sides=(line.sides[0], line.sides[-1]))

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Ban(self.inner, under=self.outer, inherited=True)


@dataclass(frozen=True)
class NotDirectlyUnder(Rule):
    """No `inner` is an argument of an `outer`."""

    inner: Names
    outer: Names

    forms = {"not_directly_under": "no / directly under /"}
    any_family = in_print = True

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Ban(self.inner, under=self.outer)


@dataclass(frozen=True)
class NotBeside(Rule):
    """No `one` and `other` are arguments of the same operator."""

    one: Names
    other: Names

    forms = {"not_beside": "no x beside x"}
    any_family = in_print = True

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Ban(self.one, after=self.other)
        yield Ban(self.other, after=self.one)

    @property
    def canonical(self) -> Rule:
        one, other = sorted((self.one, self.other), key=sorted)
        return replace(self, one=one, other=other)


@dataclass(frozen=True)
class NeedsAncestor(Rule):
    """Each `inner` is beneath some `outer`."""

    inner: Names
    outer: Names

    forms = {"needs_ancestor": "x only under trig"}
    any_family = in_print = True

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Ban(self.inner, at_root=True, inherited=True, lifted_by=self.outer)

    def for_part(self, columns: Names, combined: Names) -> Rule | None:
        return None if self.inner & combined else self


@dataclass(frozen=True)
class OnlyUnder(Rule):
    """All that is beneath an `outer` is an `inner`."""

    inner: Names
    outer: Names

    forms = {"only_under": "only inputs under log"}
    any_family = in_print = True

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Ban(self.inner, only=True, under=self.outer, inherited=True)


@dataclass(frozen=True)
class Exclusive(Rule):
    """The tree draws on at most one of the groups. Each comma-separated item is a group."""

    groups: frozenset[Names]

    forms = {"exclusive": "exclusive LINEAR, CONST"}
    any_family = in_print = True

    @staticmethod
    def read(line: Written) -> Written:
        if len(line.sides[0]) < 2:
            hint = f"name what must not meet, as in `{Exclusive.forms[line.form]}`"
            raise fault("bad-rule", "`exclusive` needs two or more tokens or sets", line.span, hint)
        return line._replace(sides=tuple((word,) for word in line.sides[0]))

    @classmethod
    def of(cls, sides: Sequence[Names], words: Sides, numbers: Sequence[float], **source: Any) -> Rule:
        for i, (word,) in enumerate(words):
            if shared := sides[i] & frozenset().union(*sides[:i]):
                message = f"`{min(shared)}` is on two sides of `exclusive`"
                raise fault("bad-rule", message, word.span, "name tokens and sets that do not overlap")
        return cls(frozenset(sides), **source)

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        return itertools.starmap(Rivals, itertools.combinations(sorted(self.groups, key=sorted), 2))

    def concerns(self, library: Collection[str]) -> bool:
        return sum(not group.isdisjoint(library) for group in self.groups) > 1

    @property
    def binds_parts(self) -> bool:
        return all(group <= FITTED for group in self.groups)


@dataclass(frozen=True)
class InvertibleAbove(Rule):
    """Every operator above one of these tokens can be undone for the argument that holds it."""

    names: Names

    forms = {"invertible_above": "invertible above LINEAR"}

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        slots = ((name, i) for name, arity in _arities(definitions).items() for i in range(arity))
        closed = frozenset(slot for slot in slots if not _is_invertible(*slot, definitions))
        yield Ban(self.names, slots=closed, inherited=True, for_fitting=True)

    @property
    def binds_parts(self) -> bool:
        return self.names <= FITTED


@dataclass(frozen=True)
class NoInversePairs(Rule):
    """No operator stands directly on the one that it undoes."""

    forms = {"no_inverse_pairs": "no inverse pairs"}

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        for operator in OPERATORS.values():
            if operator.undoes:
                yield Ban(frozenset({operator.undoes}), under=frozenset({operator.name}))


@dataclass(frozen=True)
class NoConstantOperands(Rule):
    """No operator has only CONST as arguments."""

    forms = {"no_constant_operands": "no constant operands"}
    binds_parts = True

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        last = frozenset((name, arity - 1) for name, arity in _arities(definitions).items())
        yield Ban(frozenset({"CONST"}), slots=last, while_after=frozenset({"CONST"}), for_fitting=True)


@dataclass(frozen=True)
class ConstantsCarryUnits(Rule):
    """CONST and the coefficients of LINEAR take whatever unit their place needs."""

    forms = {"constants_carry_units": "constants carry units"}
    effect = None

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        return iter(())  # it loosens the check of units, which asks for it by name


@dataclass(frozen=True)
class PreferLength(Rule):
    """Formulas of about this many tokens are drawn more often."""

    length: int

    forms = {"prefer_length": "prefer length 10"}
    whole = ("a length", 1)
    effect = SOFT
    replaces = True

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Aim(self.length)


@dataclass(frozen=True)
class PreferUniformArity(Rule):
    """Each arity has the same chance, however many tokens have it."""

    forms = {"prefer_uniform_arity": "prefer uniform arity"}
    effect = SOFT

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Bias(lambda _, arities: -np.log(np.bincount(arities)[arities]))


@dataclass(frozen=True)
class PreferTokens(Rule):
    """The odds of each of these tokens are multiplied by the factor."""

    names: Names
    factor: float

    forms = {"prefer_tokens": "prefer cos by 2"}
    effect = SOFT

    def primitives(self, definitions: Definitions) -> Iterator[Primitive]:
        yield Bias(lambda names, _: np.array([name in self.names for name in names]) * math.log(self.factor))


def _arities(definitions: Definitions) -> dict[str, int]:
    built_in = {name: operator.arity for name, operator in OPERATORS.items()}
    return built_in | {name: len(definition.parameters) for name, definition in definitions.items()}


def _is_invertible(name: str, argument: int, definitions: Definitions) -> bool:
    if name not in definitions:
        return OPERATORS[name].invertible
    wanted, node = Symbol(definitions[name].parameters[argument]), definitions[name].body
    while isinstance(node, Apply):
        holders = [arg for arg in node.args if wanted in walk(arg)]
        if len(holders) != 1 or not OPERATORS[node.name].invertible:
            return False
        node = holders[0]
    return True


KINDS: dict[str, type[Rule]] = {form: kind for kind in Rule.__subclasses__() for form in kind.forms}
HINT = "rules read like `{length}`, `{at_most}` or `{not_under}`, one to a line".format_map(
    {form: kind.forms[form] for form, kind in KINDS.items()}
)
