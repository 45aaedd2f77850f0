"""What each name of a spec stands for, and where it may be used."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from udsr_dsl.errors import Span, SpecError
from udsr_dsl.expression.operators import OPERATORS, TRIG
from udsr_dsl.expression.tree import Apply, Expr, Symbol, walk
from udsr_dsl.language.faults import AlreadyReported, Faults, each, fault, listing, suggest
from udsr_dsl.language.limits import MAX_DECLARATIONS
from udsr_dsl.language.syntax import ColumnLine, Declaration, FormulaLine, Program, SetLine, Word


class Role(Enum):
    OPERATOR = "a built-in operator"
    FITTED = "a fitted token"
    PI = "a built-in number"
    INFINITY = "the open end of a range"
    TARGET = "the target"
    IGNORED = "an ignored column"
    INPUT = "an input"
    FEATURE = "a feature"
    CONST = "a const"
    DEF = "a def"
    SET = "a set"
    BASIS = "a basis"


RESERVED: dict[str, Role] = {
    **dict.fromkeys(OPERATORS, Role.OPERATOR),
    **dict.fromkeys(("trig", "inputs", "unary", "binary"), Role.SET),
    **dict.fromkeys(("CONST", "LINEAR"), Role.FITTED),
    "pi": Role.PI,
    "inf": Role.INFINITY,
}
LEAVES = (Role.INPUT, Role.FEATURE, Role.CONST, Role.PI)
FUNCTIONS = (Role.OPERATOR, Role.DEF)
TOKENS_AND_SETS = (*LEAVES, *FUNCTIONS, Role.FITTED, Role.SET)

_COLUMN_ROLES = {"target": Role.TARGET, "input": Role.INPUT, "ignore": Role.IGNORED}
_FORMULA_ROLES = {"const": Role.CONST, "feature": Role.FEATURE, "def": Role.DEF}
_OTHER_SPELLINGS = {"ln": "log", "pow": "^", "π": "pi"}
_MISUSE_HINTS = {
    Role.TARGET: "a formula predicts the target from the inputs, so it cannot contain it",
    Role.IGNORED: "declare the column with `input` to use it",
    Role.BASIS: "a basis belongs in `LINEAR(...)` or in another basis",
    Role.SET: "a set belongs in a rule, in the library or in `monomials(...)`",
    Role.FITTED: "CONST and LINEAR belong in the library and in rules",
    Role.INFINITY: "`inf` can only end a range",
}


def is_literal(name: str) -> bool:
    return name.removeprefix("-")[:1].isdigit()


def role_of(line: ColumnLine | Declaration) -> Role:
    if isinstance(line, ColumnLine):
        return _COLUMN_ROLES[line.role]
    if isinstance(line, FormulaLine):
        return _FORMULA_ROLES[line.keyword]
    return Role.SET if isinstance(line, SetLine) else Role.BASIS


@dataclass(frozen=True)
class Scope:
    """`sets` is filled as the sets are resolved; one that had a fault stays out of it."""

    roles: Mapping[str, Role]
    arities: Mapping[str, int]
    unread: frozenset[str] = frozenset()
    sets: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def named(self, *roles: Role) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def require(self, name: str, span: Span | None, roles: Collection[Role], wanted: str) -> Role:
        """The role of a name that must have one of `roles`. `wanted` says so in words."""
        role = self.roles.get(name)
        if role is None:
            raise AlreadyReported() if name in self.unread else self._unknown(name, span, roles)
        if role not in roles:
            hint = _MISUSE_HINTS.get(role, "for a product write `*`, as in `a * (b + 1)`")
            if Role.BASIS in roles:
                hint = f"terms go in a list, as in `[1, {name}]`, or in `monomials({name}, degree = 2)`"
            elif role in FUNCTIONS:
                hint = f"give it an argument, as in `{name}(x)`"
            raise fault("misused-name", f"`{name}` is {role.value}, not {wanted}", span, hint)
        return role

    def _unknown(self, name: str, span: Span | None, roles: Collection[Role]) -> SpecError:
        known = self.named(*roles)
        if Role.BASIS in roles:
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

    def check(self, expr: Expr, local: Collection[str] = (), leaves: Collection[Role] = LEAVES) -> None:
        """Every leaf must be a value or one of the `local` names, and every call have its arguments."""

        def check_node(node: Expr) -> None:
            if isinstance(node, Symbol) and node.name not in local:
                self.require(node.name, node.span, leaves, "a value")
            elif isinstance(node, Apply):
                self._check_call(node, local)

        each(check_node, walk(expr))

    def _check_call(self, call: Apply, local: Collection[str]) -> None:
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
        message = f"a spec may declare {MAX_DECLARATIONS} consts, features, defs, sets and bases"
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
    for column in program.columns:
        roles.setdefault(column.name.text, Role.IGNORED)
    arities = {name: operator.arity for name, operator in OPERATORS.items()}
    for name, line in lines.items():
        if isinstance(line, FormulaLine) and line.parameters:
            arities[name] = len(line.parameters)
    scope = Scope(roles, arities, program.unread)
    scope.sets.update(
        trig=tuple(name for name in OPERATORS if name in TRIG),
        inputs=(*scope.named(Role.INPUT), *scope.named(Role.FEATURE)),
        unary=tuple(name for name, arity in arities.items() if arity == 1),
        binary=tuple(name for name, arity in arities.items() if arity == 2),
    )
    return scope, {name: line for name, line in lines.items() if not isinstance(line, ColumnLine)}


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
