"""What each name of a spec stands for, and where it may be used."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.expression.operators import OPERATORS, TRIG
from udsr_dsl.expression.tree import Apply, Expr, Symbol
from udsr_dsl.language.faults import AlreadyReported, Faults, each, listing, suggest
from udsr_dsl.language.limits import MAX_DECLARATIONS
from udsr_dsl.language.syntax.mentions import operators_named
from udsr_dsl.language.syntax.nodes import (
    ColumnLine,
    Declaration,
    FormulaLine,
    ParamLine,
    Program,
    SetLine,
    UnitLine,
    Word,
    is_hole,
    is_standing_linear,
    named_nodes,
)


class Role(Enum):
    OPERATOR = "a built-in operator"
    FITTED = "a fitted token"
    PI = "a built-in number"
    INFINITY = "the open end of a range"
    TARGET = "the target"
    IGNORED = "an ignored column"
    SIGMA = "the sigma column"
    WEIGHT = "the weight column"
    GROUP = "the group column"
    INPUT = "an input"
    ARGUMENT = "an argument of a hole"
    PARAM = "a param"
    FEATURE = "a feature"
    CONST = "a const"
    DEF = "a def"
    SET = "a set"
    BASIS = "a basis"


_Line = TypeVar("_Line", bound=Declaration | UnitLine)

# This list is closed. Any other operator yields its name to a column or a declaration, and is absent from a
# spec that does not name it, so that adding an operator changes the meaning of no spec.
_RESERVED_OPERATORS = "+ - * / ^ neg inv square cube sqrt cbrt exp log sin cos tan tanh asin acos atan abs"
RESERVED: dict[str, Role] = {
    **dict.fromkeys(_RESERVED_OPERATORS.split(), Role.OPERATOR),
    **dict.fromkeys(("trig", "inputs", "unary", "binary"), Role.SET),
    **dict.fromkeys(("CONST", "LINEAR"), Role.FITTED),
    "pi": Role.PI,
    "inf": Role.INFINITY,
}
LEAVES = (Role.INPUT, Role.FEATURE, Role.CONST, Role.PARAM, Role.ARGUMENT, Role.PI)
FUNCTIONS = (Role.OPERATOR, Role.DEF)
TOKENS_AND_SETS = (*LEAVES, *FUNCTIONS, Role.FITTED, Role.SET)


_KEYWORD_ROLES = {
    "target": Role.TARGET,
    "input": Role.INPUT,
    "ignore": Role.IGNORED,
    "sigma": Role.SIGMA,
    "weight": Role.WEIGHT,
    "group": Role.GROUP,
    "const": Role.CONST,
    "param": Role.PARAM,
    "feature": Role.FEATURE,
    "def": Role.DEF,
}
_OTHER_SPELLINGS = {
    "ln": "log",
    "pow": "^",
    "π": "pi",
    "heaviside": "step",
    "Heaviside": "step",
    "sgn": "sign",
}
_PRODUCT_HINT = "for a product write `*`, as in `a * (b + 1)`"
_MISUSE_HINTS = {
    Role.TARGET: "a formula predicts the target from the inputs, so it cannot contain it",
    Role.IGNORED: "declare the column with `input` to use it",
    Role.SIGMA: "it weighs the rows, and is never an input",
    Role.WEIGHT: "it weighs the rows, and is never an input",
    Role.GROUP: "a number that differs between groups is a param, as in `param A per group`",
    Role.PARAM: "a param is fitted, and this must be known: declare a `const`",
    Role.BASIS: "a basis belongs in `LINEAR(...)` or in another basis",
    Role.SET: "a set belongs in a rule, in the library or in `monomials(...)`",
    Role.FITTED: "CONST and LINEAR belong in the library, in rules, in a grammar and in a model",
    Role.INFINITY: "`inf` can only end a range",
}


def is_literal(name: str) -> bool:
    return re.fullmatch(r"-?[0-9.]+(e[+-]?[0-9]+)?", name) is not None


def role_of(line: ColumnLine | Declaration) -> Role:
    if isinstance(line, ColumnLine | FormulaLine | ParamLine):
        return _KEYWORD_ROLES[line.keyword]
    return Role.SET if isinstance(line, SetLine) else Role.BASIS


@dataclass(frozen=True)
class Scope:
    """`sets` is filled as the sets are resolved; one that had a fault stays out of it.

    `excused` gains the holes of a model that had a fault, so that their other uses are not faults too.
    """

    roles: Mapping[str, Role]
    arities: Mapping[str, int]
    unread: frozenset[str] = frozenset()
    sets: dict[str, tuple[str, ...]] = field(default_factory=dict)
    excused: set[str] = field(default_factory=set)

    @classmethod
    def of(
        cls,
        roles: Mapping[str, Role],
        arities: Mapping[str, int],
        operators: Collection[str],
        unread: frozenset[str] = frozenset(),
    ) -> Scope:
        """Adds the built-in sets, and the `operators` that `roles` leaves free. `arities` are of defs."""
        free = (name for name in OPERATORS if name in operators and name not in roles)
        roles = {**roles, **dict.fromkeys(free, Role.OPERATOR)}
        built_in = {name: one.arity for name, one in OPERATORS.items() if roles.get(name) is Role.OPERATOR}
        scope = cls(roles, {**built_in, **arities}, unread)
        scope.sets.update(
            trig=tuple(name for name in built_in if name in TRIG),
            inputs=(*scope.named(Role.INPUT), *scope.named(Role.FEATURE)),
            unary=tuple(name for name, arity in scope.arities.items() if arity == 1),
            binary=tuple(name for name, arity in scope.arities.items() if arity == 2),
        )
        return scope

    @property
    def target(self) -> str | None:
        return next(iter(self.named(Role.TARGET)), None)

    def named(self, *roles: Role) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def require(self, name: str, span: Span | None, roles: Collection[Role], wanted: str) -> Role:
        """The role of a name that must have one of `roles`. `wanted` says so in words."""
        role = self.roles.get(name)
        if role is None:
            raise AlreadyReported() if name in self.unread else self._unknown(name, span, roles)
        if role not in roles:
            hint = _MISUSE_HINTS.get(role, _PRODUCT_HINT)
            if Role.DEF in roles and role in LEAVES:
                hint = _PRODUCT_HINT
            elif Role.BASIS in roles:
                hint = f"terms go in a list, as in `[1, {name}]`, or in `monomials({name}, degree = 2)`"
            elif role in FUNCTIONS:
                hint = f"give it an argument, as in `{name}(x)`"
            raise fault("misused-name", f"`{name}` is {role.value}, not {wanted}", span, hint)
        return role

    def _unknown(
        self, name: str, span: Span | None, roles: Collection[Role], fitted_hint: bool = False
    ) -> SpecError:
        known = self.named(*roles)
        if Role.OPERATOR in roles:
            known += [other for other in OPERATORS if other not in self.roles and other != name]
        if fitted_hint:
            hint = f"to fit it, declare `param {name}`. The inputs are: {listing(self.named(Role.INPUT))}"
        elif Role.BASIS in roles:
            hint = f"declare it, as in `basis {name} = [1, x]`"
        elif Role.INPUT in roles:
            hint = f"the inputs are: {listing(self.named(Role.INPUT))}"
        elif Role.DEF in roles:
            hint = f"define it with `def`, or use one of: {listing(filter(str.isidentifier, known))}"
        else:
            hint = f"declare it, as in `const {name} = 1.5`"
        spelt = _OTHER_SPELLINGS.get(name, name)
        return fault("unknown-name", f"unknown name `{name}`", span, suggest(spelt, known, hint))

    def tokens(self, words: Iterable[Word]) -> tuple[str, ...]:
        """The names of the tokens that these tokens and sets stand for, in order."""
        return tuple(dict.fromkeys(name for names in each(self._members, words) for name in names))

    def _members(self, word: Word) -> tuple[str, ...]:
        if is_literal(word.text) or self.require(*word, TOKENS_AND_SETS, "a token") is not Role.SET:
            return (word.text,)
        if word.text not in self.sets:
            raise AlreadyReported
        return self.sets[word.text]

    def check(
        self,
        expr: Expr,
        local: Collection[str] = (),
        leaves: Collection[Role] = LEAVES,
        holes: Mapping[str, int] | None = None,
        fitted_hint: bool = False,
    ) -> None:
        """Every leaf must be a value or one of the `local` names, and every call have its arguments.

        `holes` gives the arity of each hole that may be called. `fitted_hint` says that an unknown name
        is most likely a param that was not declared.
        """

        def check_node(node: Symbol | Apply) -> None:
            if is_hole(node.name):
                self._check_hole(node, holes or {})
            elif isinstance(node, Apply):
                self.check_call(node, local)
            elif node.name not in local:
                if fitted_hint and node.name not in self.roles and node.name not in self.unread:
                    raise self._unknown(node.name, node.span, leaves, fitted_hint)
                self.require(node.name, node.span, leaves, "a value")

        each(check_node, named_nodes(expr))

    def _check_hole(self, node: Symbol | Apply, holes: Mapping[str, int]) -> None:
        if node.name not in holes:
            if node.name in self.unread or node.name in self.excused:
                raise AlreadyReported
            named = [name for name in holes if not is_standing_linear(name)]
            hint = f"the model's holes are: {listing(named)}"
            if not named:
                hint = "a hole stands on the right side of a `model`, and `require` can then name it"
            raise fault("bad-hole", f"there is no hole `{node.name}` here", node.span, hint)
        given, arity = len(node.args) if isinstance(node, Apply) else 0, holes[node.name]
        if given != arity:
            message = f"`{node.name}` takes {arity} argument{'s' * (arity != 1)}, not {given}"
            raise fault("arity", message, node.span, "a repeated name is one function, as first called")

    def check_call(self, call: Apply, local: Collection[str]) -> None:
        if call.name in local:
            message = f"`{call.name}` is a value here, not a function"
            raise fault("misused-name", message, call.span, "write it without parentheses")
        self.require(call.name, call.span, FUNCTIONS, "a function")
        arity = self.arities[call.name]
        if len(call.args) != arity:
            message = f"`{call.name}` takes {arity} argument{'s' * (arity > 1)}, not {len(call.args)}"
            raise fault("arity", message, call.span, f"write `{call.name}({', '.join('abcd'[:arity])})`")


def declare(program: Program, inputs: Sequence[str], faults: Faults) -> tuple[Scope, dict[str, Declaration]]:
    """The scope with its built-in sets, and the declarations whose names were free."""
    if len(program.declarations) > MAX_DECLARATIONS:
        message = f"a spec may declare {MAX_DECLARATIONS} consts, params, features, defs, sets and bases"
        span = program.declarations[MAX_DECLARATIONS].name.span
        faults.add(fault("too-large", message, span, "remove the ones that the search does not need"))
        faults.raise_any()
    lines: dict[str, ColumnLine | Declaration] = {}
    for line in program.statements:
        # An ignored column claims no name, so that `ignore g` can make room for `const g`.
        if isinstance(line, ColumnLine | Declaration) and role_of(line) is not Role.IGNORED:
            with faults.gathering():
                _check_free(line, lines)
                lines[line.name.text] = line
    roles = dict.fromkeys(inputs, Role.INPUT) | RESERVED
    roles |= {name: role_of(line) for name, line in lines.items()}
    operators = operators_named(program)
    for line in program.columns:
        if line.name.text not in operators:
            roles.setdefault(line.name.text, Role.IGNORED)
    defs = (line for line in lines.values() if isinstance(line, FormulaLine) and line.parameters)
    scope = Scope.of(
        roles, {line.name.text: len(line.parameters) for line in defs}, operators, program.unread
    )
    return scope, {name: line for name, line in lines.items() if not isinstance(line, ColumnLine)}


def in_order_of_use(
    lines: Mapping[str, _Line], uses: Callable[[_Line], Iterable[str]], faults: Faults
) -> list[_Line]:
    """Each after the ones that it uses. Those on a cycle are reported and left out."""
    graph = {name: [used for used in uses(line) if used in lines] for name, line in lines.items()}
    while True:
        try:
            return [lines[name] for name in TopologicalSorter(graph).static_order() if name in graph]
        except CycleError as error:
            circle = error.args[1][::-1]
        message = f"`{circle[0]}` is defined in terms of itself: {' uses '.join(circle)}"
        faults.add(fault("cycle", message, lines[circle[0]].name.span, "a declaration cannot be recursive"))
        graph = {name: used for name, used in graph.items() if name not in circle}


def _check_free(line: ColumnLine | Declaration, taken: Mapping[str, ColumnLine | Declaration]) -> None:
    name, span = line.name
    if name in RESERVED:
        hint = "choose another name"
        if isinstance(line, ColumnLine):
            hint = f'give the column another name: `{line.role} {name}_ = "{line.header}"`'
        raise fault("reserved-name", f"`{name}` is reserved: it is {RESERVED[name].value}", span, hint)
    if name in taken:
        first = (f"first declared here, as {role_of(taken[name]).value}", taken[name].name.span)
        raise fault("duplicate", f"`{name}` is declared twice", span, "rename or remove one of them", first)
