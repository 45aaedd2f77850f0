"""What the user's rules leave for LINEAR's terms, once the other tokens are written out.

These tables keep the search among formulas that can be printed. They take each token and term alone, in its
most harmless spelling, so `admission` has the last word.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.spellings import SPELLINGS, Spelling
from udsr_dsl.expression.tree import Expr, Number, Symbol, call, write_out
from udsr_dsl.formulas.fitting.workspace import MAX_LINEARS, Work
from udsr_dsl.formulas.space.printed import ANY_NUMBER, Demand, PrintedRules, breaks, reach
from udsr_dsl.formulas.space.recognition import printed_token
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import Hole, Kind, Token
from udsr_dsl.language.rules.primitives import Ban, Limit, Rivals
from udsr_dsl.language.rules.trees import Names, Tree
from udsr_dsl.numerics.jit import helper, inlined, keep_apart

_MOST_DEMANDS = 60  # each has a bit; any further ones are left to `admission`
_ALWAYS = 1 << _MOST_DEMANDS  # a ban that is in force everywhere, for what breaks a rule wherever it stands
_ANY_DEPTH = 1 << 20  # more than any formula has, and far from overflow
_SPELLINGS = Spelling(ones=True, signs=True), SPELLINGS[-1]

# Columns of a cost: its levels, and the bans that it breaks when alone and when in a sum. Then each demand
# has two counters, which may not both pass 0: those of `exclusive`, or the same count twice.
_DEPTH, _ALONE, _IN_SUM, _COUNTERS = 0, 1, 2, 5
# Columns of a place: how often it is printed, the levels left, and the bans in force. Those of the LINEAR at
# hand go on with its terms so far and the levels of the deepest, and then the counters.
_COPIES, _ROOM, _BANS, _TERMS, _DEEPEST = range(5)
# Columns of `Allowances.operands`, after _COPIES: levels down, and the bans that are kept and added.
_DOWN, _KEPT, _ADDED = 1, 2, 3
# Rows of a ledger, after the place of each LINEAR: the counters of the tokens, and the LINEAR at hand.
_TOKENS, _NOW = MAX_LINEARS, MAX_LINEARS + 1


class Allowances(NamedTuple):
    """The tables have no rows if no rule binds the printed formula."""

    tokens: np.ndarray  # [token, cost]
    terms: np.ndarray  # [term, cost]
    operands: np.ndarray  # [token, operand, column]
    roots: np.ndarray  # [hole, place], and the counters at the start


def new_ledger() -> np.ndarray:
    return np.zeros((_NOW + 1, _COUNTERS + 2 * _MOST_DEMANDS), np.int64)


def tabulate(space: Space, terms: Sequence[tuple[str, Expr]]) -> Allowances:
    """`terms` are those on offer, as the basis has them, each with the name of its hole."""
    holes = {hole.name: hole for hole in space.spec.holes}
    owned = [(name, d) for name, rules in space.printed.items() for d in rules.demands]
    owned = [(name, d) for name, d in owned if not (isinstance(d.check, Limit) and d.wanted)][:_MOST_DEMANDS]
    width, some = _COUNTERS + 2 * len(owned), bool(owned)
    widest = max(token.arity for token in space.spec.tokens)
    tables = Allowances(
        np.zeros((some * len(space.names), width), np.int64),
        np.zeros((some * len(terms), width), np.int64),
        np.ones((some * len(space.names), widest, 4), np.int64) * (1, 0, _ALWAYS, 0),
        np.zeros((some * len(holes), width), np.int64),
    )
    tables.roots[:, :_TERMS] = 1, _ANY_DEPTH, _ALWAYS
    for k, (name, demand) in enumerate(owned):
        h, entry = list(holes).index(name), _Entry(space.printed[name], holes[name], demand, k)
        entry.start(tables.roots, h)
        for t in space.holes[h]:
            entry.token(space.spec.tokens[t], tables.tokens[t], tables.operands[t])
        for cost, (owner, term) in zip(tables.terms, terms, strict=True):
            if owner == name:
                entry.term(term, cost)
    return tables


class _Entry:
    """Writes demand `k` into the tables."""

    def __init__(self, rules: PrintedRules, hole: Hole, demand: Demand, k: int) -> None:
        self._rules, self._hole, self._demand, self._check = rules, hole, demand, demand.check
        self._bit, self._pair = 1 << k, slice(_COUNTERS + 2 * k, _COUNTERS + 2 * k + 2)
        self._sides: tuple[Names, ...] = ()
        match demand.check:
            case Rivals(one, other):
                self._sides = one, other
            case Limit(frozenset() as names):
                self._sides = names, names

    def start(self, roots: np.ndarray, hole: int) -> None:
        if isinstance(self._check, Ban):
            roots[hole, _BANS] |= self._bit * self._check.at_root
        elif isinstance(self._check, Limit) and self._sides:
            roots[:, self._pair] = -self._check.high
        elif isinstance(self._check, Limit):
            roots[hole, _ROOM] = self._check.high

    def token(self, token: Token, cost: np.ndarray, operands: np.ndarray) -> None:
        if token.kind is Kind.LINEAR:  # each term pays for a `+`, which is one too many
            cost[self._pair] = [-("+" in side) for side in self._sides] or 0
            return
        marks = [Symbol(f"@{i}") for i in range(token.arity)]
        named = call(token.name, *marks) if marks else printed_token(self._hole, token).body
        named = Symbol(token.name) if token.name in self._hole.definitions and not marks else named
        trees = self._price(ANY_NUMBER if token.kind is Kind.CONST else named, cost)
        for mark, row in zip(marks, operands, strict=False):
            levels = [[n for node, n in _levels(tree) if mark.name in node.names] for tree in trees]
            row[_COPIES] = min(map(len, levels))
            if isinstance(self._check, Ban):
                row[_KEPT] |= self._bit * self._reaches(self._check, trees, mark, True)
                row[_ADDED] |= self._bit * self._reaches(self._check, trees, mark, False)
            elif not self._sides:
                row[_DOWN] = min(max(found, default=0) for found in levels)

    def term(self, term: Expr, cost: np.ndarray) -> None:
        product = ANY_NUMBER if term == Number(1) else call("*", ANY_NUMBER, term)
        self._price(product, cost)
        cost[self._pair] += np.array(["+" in side for side in self._sides] or 0)
        if isinstance(self._check, Ban):
            cost[_IN_SUM] |= self._broken(self._check, self._trees(call("+", product, Symbol("@0"))))

    def _trees(self, expr: Expr, written: bool = True) -> list[Tree]:
        expr = write_out(expr, self._hole.definitions) if written else expr
        texts = dict.fromkeys(spelling.of(expr, [ANY_NUMBER.value]) for spelling in _SPELLINGS)
        return [self._rules.read(self._demand, text, {}) for text in texts]

    def _price(self, expr: Expr, cost: np.ndarray) -> list[Tree]:
        trees = self._trees(expr)
        if isinstance(self._check, Ban):
            cost[_ALONE] |= self._broken(self._check, trees)
        elif self._sides:  # a def or a feature counts by its name, or by what its body holds
            ways = trees, self._trees(expr, written=False)
            cost[self._pair] = [max(min(t.tokens_among(s) for t in way) for way in ways) for s in self._sides]
        else:
            cost[_DEPTH] = min(tree.depth for tree in trees)
        return trees

    def _broken(self, ban: Ban, trees: Sequence[Tree]) -> int:
        anywhere, in_force = (all(breaks(ban, tree, state) for tree in trees) for state in (False, True))
        return _ALWAYS * anywhere | self._bit * in_force

    @staticmethod
    def _reaches(ban: Ban, trees: Sequence[Tree], mark: Symbol, in_force: bool) -> bool:
        return all(any(on and mark.name in node.names for node, on in reach(ban, t, in_force)) for t in trees)


def _levels(tree: Tree, above: int = 0) -> Iterator[tuple[Tree, int]]:
    yield tree, above
    for child in tree.children:
        yield from _levels(child, above + 1)


@inlined
def _within(account: np.ndarray, cost: np.ndarray, copies: int) -> bool:
    for k in range(_COUNTERS, len(cost), 2):
        left = min(account[k] + copies * cost[k], account[k + 1] + copies * cost[k + 1])
        if left > 0 and max(cost[k], cost[k + 1]) > 0:
            return False
    return True


@inlined
def _count(account: np.ndarray, cost: np.ndarray, copies: int) -> None:
    for k in range(_COUNTERS, len(cost)):
        account[k] += copies * cost[k]


@helper
def enter_token(
    work: Work, tables: Allowances, ledger: np.ndarray, token: int, arity: int, top: int, linear: int
) -> bool:
    """Charge a token for the place at `top` of the stack, and put its operands' places there instead.

    The place is also noted as that of this `linear`, unless that is negative. False if a rule is broken.
    """
    keep_apart()
    copies, room, bans = work.stack[3 * top], work.stack[3 * top + 1], work.stack[3 * top + 2]
    cost = tables.tokens[token]
    if cost[_DEPTH] > room or cost[_ALONE] & bans or not _within(ledger[_TOKENS], cost, copies):
        return False
    _count(ledger[_TOKENS], cost, copies)
    if linear >= 0:
        ledger[linear, _COPIES], ledger[linear, _ROOM], ledger[linear, _BANS] = copies, room, bans
    for i in range(arity):
        at, operand = 3 * (top + arity - 1 - i), tables.operands[token, i]
        work.stack[at], work.stack[at + 1] = min(_ANY_DEPTH, copies * operand[_COPIES]), room - operand[_DOWN]
        work.stack[at + 2] = bans & operand[_KEPT] | operand[_ADDED]
    return True


@helper
def enter_root(work: Work, tables: Allowances, ledger: np.ndarray, hole: int, first: bool) -> None:
    keep_apart()
    for k in range(_TERMS):
        work.stack[k] = tables.roots[hole, k]
    for k in range(tables.roots.shape[1] if first else 0):
        ledger[_TOKENS, k] = tables.roots[hole, k]


@helper
def open_account(work: Work, costs: np.ndarray, ledger: np.ndarray, linear: int) -> None:
    """Take this LINEAR in hand, without terms. The others have theirs."""
    keep_apart()
    now = ledger[_NOW]
    for k in range(costs.shape[1]):
        now[k] = ledger[linear if k < _COUNTERS else _TOKENS, k]
    for other in range(work.linears if len(costs) else 0):
        for k in range(work.linear_start[other], work.linear_start[other + 1] if other != linear else 0):
            _count(now, costs[work.linear_terms[other, 0] + work.term[k]], ledger[other, _COPIES])


@helper
def affords(ledger: np.ndarray, cost: np.ndarray) -> bool:
    """Whether the LINEAR at hand may take this term too. Each further term puts a `+` above the others."""
    now = ledger[_NOW]
    if cost[_IN_SUM if now[_TERMS] else _ALONE] & now[_BANS]:
        return False
    return max(now[_DEEPEST], cost[_DEPTH]) + now[_TERMS] <= now[_ROOM] and _within(now, cost, now[_COPIES])


@helper
def spend(ledger: np.ndarray, cost: np.ndarray) -> bool:
    """Give the LINEAR at hand a term, and say whether it could afford it."""
    keep_apart()
    now, afforded = ledger[_NOW], affords(ledger, cost)
    now[_DEEPEST] = max(now[_DEEPEST], now[_ROOM] if cost[_IN_SUM] & now[_BANS] else cost[_DEPTH])
    now[_TERMS] += 1
    _count(now, cost, now[_COPIES])
    return afforded


@helper
def terms_allowed(work: Work, costs: np.ndarray, ledger: np.ndarray) -> bool:
    keep_apart()
    for linear in range(work.linears if len(costs) else 0):
        open_account(work, costs, ledger, linear)
        for k in range(work.linear_start[linear], work.linear_start[linear + 1]):
            if not spend(ledger, costs[work.linear_terms[linear, 0] + work.term[k]]):
                return False
    return True
