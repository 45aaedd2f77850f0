"""A hole's grammar, nesting rules and defs as one grammar over the built-in operators."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.operators import FUNCTIONS, OPERATORS
from udsr_dsl.expression.tree import Apply, Definition, Expr, Number, Symbol, inputs_of, walk, write_out
from udsr_dsl.formulas.space.deriving import forms as f
from udsr_dsl.formulas.space.deriving.forms import Form, Product
from udsr_dsl.language.bound import UNBOUNDED, Hole, Kind, Production, Range
from udsr_dsl.language.rules.rule_set import RuleSet

# The ways that are no built-in operator. A def is INLINED as its body, in which each ARGUMENT stands for an
# operand, unless one of them is REPEATED there.
FIXED, CONST, LINEAR, INLINED, ARGUMENT, REPEATED = "fixed", "CONST", "LINEAR", "inlined", "argument", "def"

_MOST_VALUES = 32  # of a slot that is matched against a list
_MOST_TERMS = 1_000  # of a basis, the simplest, which take a twentieth of a second to read
_NUMBER_LEVELS, _NUMBER_TOKENS = 3, 7  # of a number that is built from literals: enough for 1 / (1 + 1 + 1)
_MOST_NUMBERS = 150  # of them in a slot, which takes some milliseconds to list


@dataclass(eq=False)
class Slot:
    """A nonterminal under some bans. `values` lists all that it derives, if that is a few fixed forms.

    Where nothing beneath is fitted, `numbers` has the tokens of each that it can make, the shortest first.
    """

    nonterminal: object
    ways: list[Way] = field(default_factory=list)
    offers: frozenset[str] = frozenset()
    values: list[Form] | None = None
    numbers: dict[float, tuple[int, ...]] | None = None


class Way(NamedTuple):
    """A production. Those within a def's body write no `tokens`.

    `bans` are those in force at each operand, before its siblings have their say.
    """

    operator: str
    tokens: tuple[int, ...] = ()
    operands: tuple[Slot, ...] = ()
    bans: tuple[int, ...] = ()
    value: Form = f.ZERO
    range: Range = UNBOUNDED
    basis: frozenset[Product] = frozenset()
    most_terms: int = 0
    position: int = 0
    definition: Definition | None = None
    is_param: bool = False


class Slots:
    """`definitions` are those that are written out: any other name is an atom. `usable` lists tokens."""

    def __init__(
        self,
        hole: Hole,
        rules: RuleSet,
        usable: Mapping[int, int],
        definitions: Mapping[str, Definition],
        positive: Collection[str],
    ) -> None:
        self._hole, self._rules, self._usable = hole, rules, usable
        self._in_defs: list[Slot] = []
        self._definitions, self.positive = definitions, positive
        productions = [p for p in hole.productions if p.token in usable]
        self._lapsing = sum(1 << i for i, ban in enumerate(rules.bans) if ban.while_after is not None)
        self._slots: dict[tuple[int, int], Slot] = {}
        self._leaves: dict[int, Way] = {}
        self._pending: list[tuple[Slot, int, int]] = []
        self.start = self._slot(0, rules.at_root)
        while self._pending:
            slot, left, bans = self._pending.pop()
            for production in productions:
                name = hole.tokens[production.token].name
                if production.left == left and not bans & rules.against((name,)):
                    with suppress(ArithmeticError, ValueError):  # a definition that has no normal form
                        slot.ways.append(self._way(production, bans))
            slot.ways.sort(key=lambda way: (len(way.operands), way.operator != FIXED))
        self._summarise()
        for slot in [slot for slot in self._slots.values() if CONST not in slot.offers] * _NUMBER_LEVELS:
            slot.numbers = _numbers(slot)

    def form(self, expr: Expr) -> Form:
        return f.form_of(write_out(expr, self._definitions), self.positive)

    def _slot(self, left: int, bans: int) -> Slot:
        if (left, bans) not in self._slots:
            self._slots[left, bans] = Slot(left)
            self._pending.append((self._slots[left, bans], left, bans))
        return self._slots[left, bans]

    def _way(self, production: Production, in_force: int) -> Way:
        token, written = self._hole.tokens[production.token], (self._usable[production.token],)
        if not token.arity:
            if production.token not in self._leaves:
                self._leaves[production.token] = self._leaf(production.token)._replace(tokens=written)
            return self._leaves[production.token]
        passed = (self._rules.entering((token.name,), i) for i in range(token.arity))
        bans = tuple(in_force & kept | added for kept, added in passed)
        operands = tuple(
            self._slot(child, bans[i] & ~self._lapsing if i else bans[i])
            for i, child in enumerate(production.children)
        )
        if token.kind is not Kind.DEF:
            return Way(token.name, written, operands, bans)
        definition = self._hole.definitions[token.name]
        uses = Counter(node.name for node in walk(definition.body) if isinstance(node, Symbol))
        if any(uses[name] > 1 for name in definition.parameters):
            return Way(REPEATED, written, operands, bans, definition=definition)
        return Way(INLINED, written, (self._inlined(definition.body, definition, operands),))

    def _leaf(self, t: int) -> Way:
        token = self._hole.tokens[t]
        if token.kind is Kind.CONST:
            return Way(CONST, range=token.range)
        if token.kind is Kind.LINEAR:
            basis = frozenset(product for term in token.basis[:_MOST_TERMS] for product, _ in self.form(term))
            return Way(LINEAR, range=token.range, basis=basis, most_terms=token.max_terms or len(basis))
        literal = token.kind is Kind.KNOWN and token.name not in self._hole.definitions
        value = self.form(Number(token.value) if literal else Symbol(token.name))
        return Way(FIXED, value=value, is_param=token.kind is Kind.PARAM)

    def _inlined(self, part: Expr, definition: Definition, operands: tuple[Slot, ...]) -> Slot:
        names = definition.parameters
        if isinstance(part, Symbol) and part.name in names:
            way = Way(ARGUMENT, (), (operands[names.index(part.name)],), position=names.index(part.name))
        elif isinstance(part, Apply) and any(isinstance(n, Symbol) and n.name in names for n in walk(part)):
            way = Way(part.name, (), tuple(self._inlined(arg, definition, operands) for arg in part.args))
        else:
            way = Way(FIXED, value=f.form_of(part, self.positive))
        self._in_defs.append(Slot(id(part), [way]))
        return self._in_defs[-1]

    def _own_offers(self, way: Way) -> frozenset[str]:
        if way.definition:
            body = way.definition.body
            operators = [f.offers(node.name) for node in walk(body) if isinstance(node, Apply)]
            return frozenset([f.LEAF + name for name in inputs_of(body)] + ["exp", "log"]).union(*operators)
        if way.operator == LINEAR:
            return f.needs(tuple((product, 1.0) for product in way.basis)) | {"+", CONST}
        return f.needs(way.value) | f.offers(CONST if way.is_param else way.operator)

    def _summarise(self) -> None:
        slots = [*self._in_defs, *self._slots.values()]
        distinct = {id(way): way for slot in slots for way in slot.ways}
        offers = {key: self._own_offers(way) for key, way in distinct.items()}
        changed = True
        while changed:
            changed = False
            for slot in slots:
                before = slot.offers, slot.values
                beneath = {operand.offers for way in slot.ways for operand in way.operands}
                exponents = (way.operands[1].offers for way in slot.ways if way.operator == "^")
                if any(need.startswith(f.LEAF) for exponent in exponents for need in exponent):
                    beneath.add(frozenset({"exp", "log"}))
                slot.offers = slot.offers.union(*beneath, *(offers[id(way)] for way in slot.ways))
                slot.values = _values(slot) if slot.values is None else slot.values
                changed |= before != (slot.offers, slot.values)


def _numbers(slot: Slot) -> dict[float, tuple[int, ...]]:
    """From those that its operands have so far. Of a function such as `sin`, only whole values are kept."""
    found = [
        (f.constant(w.value), w.tokens) for w in slot.ways if w.operator == FIXED and not f.varying(w.value)
    ]
    for way in (way for way in slot.ways if way.operator in OPERATORS):
        if way.operator in ("-", "/"):  # x - x and x / x
            left, right = (
                {w.tokens for w in one.ways if w.operator == FIXED and w.value} for one in way.operands
            )
            found += [
                (float(way.operator == "/"), way.tokens + 2 * leaf) for leaf in sorted(left & right)[:1]
            ]
        partial: list[tuple[tuple[float, ...], tuple[int, ...]]] = [((), way.tokens)]
        for operand in way.operands:
            partial = [
                ((*args, x), tokens + more)
                for args, tokens in partial
                for x, more in (operand.numbers or {}).items()
                if len(tokens) + len(more) <= _NUMBER_TOKENS
            ]
        with np.errstate(all="ignore"):
            columns = np.reshape([args for args, _ in partial], (-1, len(way.operands))).T
            values = OPERATORS[way.operator].apply(*columns).round(12).tolist()
        is_arithmetic = way.operator in f.POWERS or way.operator not in FUNCTIONS
        for x, (_, tokens) in zip(values, partial, strict=True):
            found += [(x, tokens)] * (x % 1 == 0 or (is_arithmetic and math.isfinite(x)))
    numbers: dict[float, tuple[int, ...]] = {}
    for x, tokens in sorted(found, key=lambda pair: len(pair[1])):
        if len(numbers) < _MOST_NUMBERS:
            numbers.setdefault(x, tokens)
    return numbers


def _values(slot: Slot) -> list[Form] | None:
    found = []
    for way in slot.ways:
        lists = [operand.values or [] for operand in way.operands]
        if way.operator in (CONST, LINEAR, REPEATED) or way.is_param or not all(lists):
            return None
        for args in itertools.islice(itertools.product(*lists), _MOST_VALUES + 1):
            with suppress(ArithmeticError, ValueError):
                passes = way.operator in (FIXED, INLINED, ARGUMENT)
                found.append((args[0] if args else way.value) if passes else f.apply(way.operator, *args))
    return found if len(found) <= _MOST_VALUES else None
