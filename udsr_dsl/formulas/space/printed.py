"""The rules that a user wrote, and the grammar, as they bind the printed text of one hole.

The text is read as a parser would read it. A name that is never printed, such as `square` or a def, is looked
for only by a rule that mentions it. docs/language.md has the table.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from udsr_dsl.errors import Span
from udsr_dsl.expression.operators import CHOICES, FUNCTIONS, NAMED_POWERS
from udsr_dsl.expression.printing import spelled_out, to_text
from udsr_dsl.expression.spellings import as_operator
from udsr_dsl.expression.tree import (
    Apply,
    Definition,
    Expr,
    Number,
    Symbol,
    call,
    evaluate,
    is_numeric,
    number_name,
    parsed,
    substitute,
    walk,
    write_out,
)
from udsr_dsl.formulas.space.recognition import Recogniser, Values, folded
from udsr_dsl.language.bound import Hole, Kind
from udsr_dsl.language.rules.kinds import FITTED, Rule
from udsr_dsl.language.rules.primitives import MAX_LENGTH, Ban, Limit, Rivals
from udsr_dsl.language.rules.trees import Names, Tree
from udsr_dsl.language.syntax.parser import grammar_folder

ANY_NUMBER = Number(0.37)  # stands for a fitted number: it is no literal, and no special exponent
_OF_LINEAR = frozenset({"CONST", "+", "-", "*"})  # what it prints beside its terms


@dataclass(frozen=True)
class Demand:
    """One part of a rule. It limits the tokens in `limited`, and asks for or allows those in `wanted`."""

    rule: Rule
    check: Ban | Limit | Rivals
    limited: Names = frozenset()
    wanted: Names = frozenset()


def demands_of(rule: Rule) -> Iterator[Demand]:
    """None for a rule of our own files, nor for what a rule says of CONST and LINEAR: those bind tokens."""
    if not rule.in_print or Path(rule.span.file).parent == grammar_folder():
        return
    for check in rule.primitives({}):
        match check:
            case Limit("depth"):
                yield Demand(rule, check)
            case Limit(frozenset() as names, low, high) if names.isdisjoint(FITTED):
                yield from [Demand(rule, Limit(names, 0, high), names)] * (high < MAX_LENGTH)
                yield from [Demand(rule, Limit(names, low, MAX_LENGTH), wanted=names)] * (low > 0)
            case Rivals(one, other) if FITTED.isdisjoint(one | other):
                yield Demand(rule, check, one | other)
            case Ban(names, only=True):
                names |= _OF_LINEAR if "LINEAR" in names else frozenset()
                yield Demand(rule, replace(check, names=names), check.under, names)
            case Ban(names) if names - FITTED and (check.at_root or (check.under | check.after) - FITTED):
                ban = replace(check, names=names - FITTED, after=check.after - FITTED)
                yield Demand(rule, ban, ban.names | ban.under | ban.after, ban.lifted_by)


def reach(ban: Ban, tree: Tree, in_force: bool) -> Iterator[tuple[Tree, bool]]:
    """Each node, and whether the ban is in force there."""
    yield tree, in_force
    below = in_force and ban.inherited and ban.lifted_by.isdisjoint(tree.names)
    below |= not ban.under.isdisjoint(tree.names)
    for child in tree.children:
        yield from reach(ban, child, below)
        below |= not ban.after.isdisjoint(child.names)


def breaks(ban: Ban, tree: Tree, in_force: bool) -> bool:
    reached = (node.names for node, banned in reach(ban, tree, in_force) if banned and node.tokens)
    return any(ban.names.isdisjoint(names) == ban.only for names in reached)


class PrintedRules:
    """False if there is nothing to check. `symbols` gives the name of each column that prints otherwise."""

    def __init__(self, hole: Hole, symbols: Mapping[str, str]) -> None:
        self.demands = [demand for rule in hole.rules for demand in demands_of(rule)]
        self._grammar = hole.grammar and (hole.grammar.span, Recogniser(hole))
        arguments = {token.name for token in hole.tokens if token.kind is Kind.ARGUMENT}
        self._names = {**symbols, **{to_text(hole.definitions[name].body): name for name in arguments}}
        self._definitions = {
            name: Definition(one.parameters, spelled_out(one.body))
            for name, one in hole.definitions.items()
            if name not in arguments
        }

    def __bool__(self) -> bool:
        return bool(self.demands or self._grammar)

    def broken(self, expr: Expr, values: Values) -> Iterator[Span]:
        """The lines that a formula breaks, once it is spelled out and its numbers are filled in."""
        yield from self.broken_rules(expr, values)
        if self._grammar and not self._grammar[1].derives(expr, values):
            yield self._grammar[0]

    def broken_rules(self, expr: Expr, values: Values) -> Iterator[Span]:
        return (one.rule.span for one in self.demands if not self._holds(one, expr, values))

    def _holds(self, demand: Demand, expr: Expr, values: Values) -> bool:
        check, tree = demand.check, self.read(demand, expr, values)
        if isinstance(check, Ban):
            return not breaks(check, tree, check.at_root)
        if not check.holds(tree, growing=False):
            return False
        if isinstance(check, Limit) and demand.wanted:
            surviving = self._surviving(demand.wanted, expr, values)
            return tree.tokens_among(demand.wanted.difference(surviving)) + surviving.total() >= check.low
        return True

    def _folded(self, names: Names, expr: Expr, values: Values) -> Expr:
        return folded(expr, {name: one for name, one in self._definitions.items() if name in names}, values)

    def _surviving(self, names: Names, expr: Expr, values: Values) -> Counter[str]:
        """Of each leaf and function among these names, how many are left once SymPy has read the text."""
        defs = {name: one for name, one in self._definitions.items() if one.parameters}
        expr = write_out(self._folded(names, expr, values), defs)
        shown = Counter(
            node.name
            for node in walk(expr)
            if (isinstance(node, Symbol) or (isinstance(node, Apply) and node.name in FUNCTIONS))
            and self._names.get(node.name, node.name) in names
        )
        left = _counted_by_sympy(expr) if shown else shown
        return Counter({self._names.get(name, name): min(n, left[name]) for name, n in shown.items()})

    def read(self, demand: Demand, expr: Expr, values: Values) -> Tree:
        """The text as this demand sees it. An operand's placeholder, such as `@0`, counts as no token."""
        mentioned = demand.limited | demand.wanted
        powers = demand.limited | (demand.wanted - {"sqrt"})  # x**0.5 is limited as a root, but is not one

        def tree(node: Expr) -> Tree:
            match node:
                case Number(value):
                    params = (name for name, x in values.items() if abs(x) == abs(value))
                    return Tree((number_name(value), *params, "CONST"))
                case Symbol(name) if name.startswith("@"):
                    return Tree((name,), tokens=0)
                case Symbol(name):
                    return Tree((self._names.get(name, name),))
                case Apply("neg", (Number(value),)) if value > 0:
                    return tree(Number(-value))
                case Apply("neg", (Apply("*" | "/" as name, (left, right)),)) if to_text(left)[0] != "-":
                    return tree(call(name, call("neg", left), right))
                case Apply("^", (base, exponent)) if (power := _named_power(exponent)) in powers:
                    return Tree(("^", power), (tree(base), *[tree(exponent)] * isinstance(exponent, Apply)))
                case Apply("/", (Number(1), bottom)) if "inv" in mentioned:
                    return Tree(("/", "inv"), (tree(bottom),))
                case Apply("cbrt", (base,)) if "cbrt" not in mentioned:
                    return tree(substitute(parsed(FUNCTIONS["cbrt"].spellings.sympy), {"u": base}))
            name = "abs" if node.name == "Abs" and "Abs" not in self._definitions else node.name
            return Tree((name,), tuple(map(tree, node.args)))

        return tree(self._folded(demand.wanted, expr, values))


def _named_power(exponent: Expr) -> str:
    return NAMED_POWERS.get(float(evaluate(exponent, {})), "") if is_numeric(exponent) else ""


@lru_cache(maxsize=64)
def _counted_by_sympy(expr: Expr) -> Counter[str]:
    import sympy as sp

    from udsr_dsl.expression.symbolic import to_sympy

    found = Counter[str]()
    if not all(abs(evaluate(node, {})) < 1e300 for node in walk(expr) if is_numeric(node)):
        return found  # SymPy would compute such a number to its last digit
    for node in sp.preorder_traversal(to_sympy(expr, intact=True)):
        if node.is_Pow and node.exp.is_Rational:
            found[{2: "sqrt", 3: "cbrt"}.get(node.exp.q, "")] += 1
        elif node.is_Atom:
            found[str(node)] += 1
        else:  # one `Max` may stand for several
            operands = [Number(int(arg)) if arg.is_Integer else ANY_NUMBER for arg in node.args[:2]]
            name = as_operator(call(node.func.__name__, *operands)).name
            found[name] += len(node.args) - 1 if name in CHOICES else 1
    return found
