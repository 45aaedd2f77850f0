"""Reading a formula in the terms of a bound spec."""

from __future__ import annotations

from collections.abc import Mapping

from udsr_dsl.errors import fault
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Expr, Symbol, is_numeric
from udsr_dsl.language.bound import BoundSpec, Column, Param
from udsr_dsl.language.checking.definitions import Definitions
from udsr_dsl.language.checking.measures import Measures
from udsr_dsl.language.checking.scope import RESERVED, Role, Scope
from udsr_dsl.language.limits import MAX_CHARACTERS
from udsr_dsl.language.spec import bind as bind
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
    scope = _scope_of(bound)
    named: list[Column | Param] = [*bound.inputs, *bound.params]
    by_symbol = {one.symbol: one.name for one in named if one.symbol not in scope.roles}
    functions = {} if "Abs" in scope.arities else {"Abs": "abs"}
    if left:
        _check_left(left[0], _respelt(notation.formula(left[0]), by_symbol, functions), bound)
    formula = _respelt(notation.formula(right), by_symbol, functions)
    scope.check(formula, local=("CONST", "LINEAR"))
    Definitions(scope, bound.definitions, Measures()).extent(formula).check(right.span)
    return formula


def _check_left(node: Node, left: Expr, bound: BoundSpec) -> None:
    target = bound.equation.target
    if (
        target
        and left != bound.equation.stated_left
        and node.text not in ("target", target.name, target.symbol)
    ):
        hint = f"write `{target.name} = ...`, or only the right side"
        raise fault("misused-name", f"`{node.span.text}` is not the target", node.span, hint)


def _scope_of(bound: BoundSpec) -> Scope:
    roles = dict.fromkeys((column.name for column in bound.inputs), Role.INPUT) | RESERVED
    arities = {name: operator.arity for name, operator in OPERATORS.items()}
    for name, definition in bound.definitions.items():
        if definition.parameters:
            roles[name], arities[name] = Role.DEF, len(definition.parameters)
        else:
            roles[name] = Role.CONST if is_numeric(definition.body) else Role.FEATURE
    roles |= dict.fromkeys((param.name for param in bound.params), Role.PARAM)
    others = {
        Role.TARGET: bound.equation.target,
        Role.SIGMA: bound.equation.sigma,
        Role.WEIGHT: bound.equation.weight,
        Role.GROUP: bound.group,
    }
    roles |= {column.name: role for role, column in others.items() if column}
    return Scope(roles, arities)


def _respelt(expr: Expr, leaves: Mapping[str, str], functions: Mapping[str, str]) -> Expr:
    if isinstance(expr, Apply):
        args = tuple(_respelt(arg, leaves, functions) for arg in expr.args)
        return Apply(functions.get(expr.name, expr.name), args, expr.span)
    return Symbol(leaves.get(expr.name, expr.name), expr.span) if isinstance(expr, Symbol) else expr
