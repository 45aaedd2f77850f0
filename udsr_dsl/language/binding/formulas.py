"""Reading a formula in the terms of a bound spec."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from udsr_dsl.errors import fault
from udsr_dsl.expression.spellings import as_operator
from udsr_dsl.expression.tree import Apply, Expr, Symbol, is_numeric, walk
from udsr_dsl.language.bound import BoundSpec, Column, Param
from udsr_dsl.language.checking.definitions import Definitions
from udsr_dsl.language.checking.measures import Measures
from udsr_dsl.language.checking.scope import RESERVED, Role, Scope
from udsr_dsl.language.limits import MAX_CHARACTERS
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.parse_errors import parse_or_explain
from udsr_dsl.language.syntax.parser import Node
from udsr_dsl.language.syntax.scanner import BREAK, scan


def read_formula(text: str, bound: BoundSpec) -> Expr:
    """The formula as written, with defs, features and consts still named and inputs under their names.

    Its left side, if it has one, is the target or the left side of the model.
    """
    if len(text) > MAX_CHARACTERS:
        raise fault("too-large", f"a formula may have {MAX_CHARACTERS:,} characters", None, "shorten it")
    lexemes = [lexeme for lexeme in scan(text, "<formula>") if lexeme.kind != BREAK]
    if not lexemes:
        raise fault("syntax", "the formula is empty", None, "a formula reads like `2 * sin(x) + x^2`")
    *left, right = parse_or_explain(lexemes, "formula").children
    named: list[Column | Param] = [*bound.inputs, *bound.params]
    roles = _roles(bound)
    by_symbol = {one.symbol: one.name for one in named if one.symbol not in roles}
    defs = [name for name, role in roles.items() if role is Role.DEF]
    if left:
        _check_left(left[0], _respelt(notation.formula(left[0]), by_symbol, defs), bound)
    formula = _respelt(notation.formula(right), by_symbol, defs)
    arities = {name: len(one.parameters) for name, one in bound.definitions.items() if one.parameters}
    scope = Scope.of(roles, arities, [node.name for node in walk(formula) if isinstance(node, Apply)])
    scope.check(formula, local=("CONST", "LINEAR"))
    Definitions(scope, bound.definitions, Measures()).extent(formula).check(right.span)
    return formula


def _check_left(node: Node, left: Expr, bound: BoundSpec) -> None:
    targets = [one.target for one in bound.equations if one.target]
    spellings = ["target", *(name for target in targets for name in (target.name, target.symbol))]
    if targets and node.text not in spellings and all(left != one.stated_left for one in bound.equations):
        hint = f"write `{targets[0].name} = ...`, or only the right side"
        raise fault("misused-name", f"`{node.span.text}` is not the target", node.span, hint)


def _roles(bound: BoundSpec) -> dict[str, Role]:
    roles = dict.fromkeys((column.name for column in bound.inputs), Role.INPUT) | RESERVED
    for name, one in bound.definitions.items():
        roles[name] = Role.DEF if one.parameters else Role.CONST if is_numeric(one.body) else Role.FEATURE
    roles |= dict.fromkeys((param.name for param in bound.params), Role.PARAM)
    others = [(Role.GROUP, bound.group)]
    for equation in bound.equations:
        others += [
            (Role.TARGET, equation.target),
            (Role.SIGMA, equation.sigma),
            (Role.WEIGHT, equation.weight),
        ]
    return roles | {column.name: role for role, column in others if column}


def _respelt(expr: Expr, leaves: Mapping[str, str], defs: Collection[str]) -> Expr:
    """A printed formula has the columns' symbols, and SymPy's spellings of the operators."""
    if isinstance(expr, Apply):
        called = Apply(expr.name, tuple(_respelt(arg, leaves, defs) for arg in expr.args), expr.span)
        return called if expr.name in defs else as_operator(called)
    return Symbol(leaves.get(expr.name, expr.name), expr.span) if isinstance(expr, Symbol) else expr
