"""`model` and `guess`: an equation to the target's value, and the holes that it calls."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from udsr_dsl.errors import fault
from udsr_dsl.expression.tree import Apply, Expr, Symbol, is_numeric, walk, write_out
from udsr_dsl.language.bound import Guess
from udsr_dsl.language.checking.consistency import Analysis
from udsr_dsl.language.checking.declarations import Declared
from udsr_dsl.language.checking.inversion import solve_for
from udsr_dsl.language.checking.scope import LEAVES, Role, Scope
from udsr_dsl.language.faults import AlreadyReported, Faults, each
from udsr_dsl.language.limits import MAX_HOLES
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.nodes import EquationLine, Program, is_hole, is_standing_linear, named_nodes

_CONST = Symbol("CONST")


class Model(NamedTuple):
    """`value` is written out. `calls` holds the first call of each hole that no earlier model calls."""

    line: EquationLine
    value: Expr
    calls: Mapping[str, Apply]


def model_lines(program: Program, scope: Scope, faults: Faults) -> dict[str | None, EquationLine]:
    """By their targets. A file's model replaces one that it inherits."""
    lines: dict[str | None, EquationLine] = {}
    for line in program.equation_lines("model"):
        target = _target_of(line, scope)
        if (first := lines.get(target)) and first.span.file == line.span.file:
            message, hint = "a target has one model", "keep one; a formula to compare against is a `guess`"
            faults.add(fault("duplicate", message, line.span, hint, ("the first", first.span)))
        lines[target] = line
    return lines


def _target_of(line: EquationLine, scope: Scope) -> str | None:
    targets = scope.named(Role.TARGET)
    return next((node.name for node in named_nodes(line.left) if node.name in targets), scope.target)


def resolve_model(
    line: EquationLine, declared: Declared, analysis: Analysis, earlier: Mapping[str, Apply]
) -> Model:
    calls = _first_calls(line.right, declared.scope, dict(earlier))
    own = {name: called for name, called in calls.items() if name not in earlier}
    return Model(line, _value(line, declared, analysis, calls), own)


def resolve_guesses(declared: Declared, analysis: Analysis) -> list[Guess]:
    named: dict[str, EquationLine] = {}

    def resolved(line: EquationLine) -> Guess:
        if line.name and (first := named.setdefault(line.name.text, line)) is not line:
            message, hint = f"two guesses are named `{line.name.text}`", "give each a name of its own"
            raise fault("duplicate", message, line.span, hint, ("the first", first.span))
        return _guess(line, declared, analysis)

    return declared.faults.each(resolved, declared.program.equation_lines("guess"))


def _guess(line: EquationLine, declared: Declared, analysis: Analysis) -> Guess:
    """What a guess implies about dimensions stays its own."""
    own = analysis.fork()
    value = _value(line, declared, own, {})
    left = write_out(line.left, declared.definitions.written)
    written, _ = solve_for(declared.scope.named(Role.TARGET)[0], left, line.right, line.left_span)
    analysis.notes += own.notes
    stated = line.span.text.partition(":")[2] if line.name else line.span.text.removeprefix("guess")
    return Guess(written, value, " ".join(stated.split()), line.span, line.name and line.name.text)


def _value(line: EquationLine, declared: Declared, analysis: Analysis, calls: Mapping[str, Apply]) -> Expr:
    scope, definitions = declared.scope, declared.definitions
    if (target := _target_of(line, scope)) is None:
        hint = "add a line such as `data { target y }`"
        missing = fault("no-target", "the spec does not say which column to predict", line.left_span, hint)
        raise AlreadyReported() if "target" in scope.unread else missing
    holes = {name: len(call.args) for name, call in calls.items()}
    checks = [
        lambda: scope.check(line.left, leaves=(*LEAVES, Role.TARGET)),
        lambda: scope.check(line.right, local=["CONST"], holes=holes, fitted_hint=True),
    ]
    each(lambda check: check(), checks)
    left, right = (definitions.write_out(side, line.span) for side in (line.left, line.right))
    if sum(node == _CONST for node in walk(right)) > sum(node == _CONST for node in walk(line.right)):
        message = "a def repeats a CONST of its argument, which would make it several numbers"
        raise fault("bad-model", message, line.span, "declare it as a `param`")
    solve_for(target, left, right, line.left_span)  # a fault of form comes before one of units
    left, right = analysis.equal(left, right, line.span, ("the left side", "the right side"))
    value, chose_root = solve_for(target, left, right, line.left_span)
    definitions.extent(value).check(line.span)
    if chose_root:
        analysis.notes.append(
            f"`{line.left_span.text}` is solved for `{target}` by taking the positive root."
        )
    return value


def _first_calls(right: Expr, scope: Scope, calls: dict[str, Apply]) -> dict[str, Apply]:
    def visit(node: Symbol | Apply) -> None:
        if isinstance(node, Symbol):
            hint = f"list what it may depend on, as in `{node.name}(a, b)`"
            raise fault("bad-hole", f"`{node.name}` has no arguments", node.span, hint)
        is_first = calls.setdefault(node.name, node) is node
        check_arguments(node)
        if is_first:
            _check_first(node, len(calls), scope)

    each(visit, (node for node in named_nodes(right) if is_hole(node.name)))
    return calls


def check_arguments(call: Apply) -> None:
    for node in (node for arg in call.args for node in named_nodes(arg)):
        if is_hole(node.name):
            what = "LINEAR" if is_standing_linear(node.name) else "a hole"
            hint = f"give `{call.name}` the inputs themselves, and let it find the whole function"
            raise fault("bad-hole", f"{what} cannot stand in a hole's arguments", node.span, hint)
        if node == _CONST:
            hint = "declare a `param`, and use that"
            raise fault("bad-hole", "CONST cannot stand in a hole's arguments", node.span, hint)


def _check_first(call: Apply, number: int, scope: Scope) -> None:
    if number == MAX_HOLES + 1:
        message = f"a model may have {MAX_HOLES} holes, each LINEAR counted as one"
        raise fault("too-large", message, call.span, "merge some of them")
    names = [notation.text_of(arg) for arg in call.args]
    for position, arg in enumerate(call.args):
        is_number = is_numeric(arg) and all(scope.roles.get(n.name) is not Role.DEF for n in named_nodes(arg))
        if is_number or names[position] in names[:position]:
            problem = "is only a number" if is_number else "is given twice"
            hint = (
                "a hole's first call names its leaves, so each argument there must be a quantity of its own"
            )
            raise fault("bad-hole", f"the argument `{names[position]}` {problem}", arg.span, hint)
