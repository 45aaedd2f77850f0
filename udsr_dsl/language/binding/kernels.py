"""A spec that starts from `kernels`, joined to the columns of a table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from udsr_dsl.errors import Span, closest, fault
from udsr_dsl.expression.tree import Apply, Expr, Symbol, walk
from udsr_dsl.language.binding.columns import automatic_inputs, check_table
from udsr_dsl.language.bound import Column, Holdout
from udsr_dsl.language.checking.columns import check_columns, declared_columns, symbols_for
from udsr_dsl.language.checking.constraints import refuse_other_statements, tree_rules
from udsr_dsl.language.checking.definitions import Definitions
from udsr_dsl.language.checking.grammar import merge_grammar
from udsr_dsl.language.checking.holdout import resolve_holdout
from udsr_dsl.language.checking.kernel_grammar import (
    CHANGES,
    ON_ONE_INPUT,
    TOKENS,
    KernelGrammar,
    compile_kernel_grammar,
)
from udsr_dsl.language.checking.measures import resolve_measures
from udsr_dsl.language.checking.observations import measured_columns
from udsr_dsl.language.checking.scope import declare
from udsr_dsl.language.checking.stop import merge_stop
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.rules.kinds import Rule
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.syntax.nodes import (
    Alternative,
    HoldoutLine,
    Program,
    RuleLine,
    SetLine,
    Word,
    has_role,
)

_ROLES = ("target", "input", "ignore", "sigma")
_STATEMENTS = (*_ROLES, "unit", "set", "grammar", "constraints", "holdout", "stop")


@dataclass(frozen=True)
class KernelSpec:
    """Kernels work in each column's own unit, so `holdout` holds its range in that unit too."""

    target: Column | None
    inputs: tuple[Column, ...]
    sigma: Column | None
    grammar: KernelGrammar
    rules: tuple[Rule, ...]
    holdout: Holdout | None
    stop: Stop


def check(program: Program, faults: Faults) -> None:
    """Raises with the faults that can be known without the data, and any that `faults` already holds."""
    refuse_other_statements(program, _STATEMENTS, faults)
    targets = [line.name.text for line in program.column_lines("target")]
    for line in program.columns:
        if line.of and line.of.text not in targets:
            hint = f"write `ignore {line.name.text}`"
            faults.add(
                fault("not-applicable", "kernels take the errors of the target only", line.of.span, hint)
            )
        if line.range:
            hint = "remove it; to keep rows from the search, write `holdout x in low..high`"
            faults.add(
                fault("not-applicable", "a column's range does not apply to kernels", line.range.span, hint)
            )
    _resolve(program, declared_columns(program, "input") or _assumed(_unknown_words(program)), faults)


def bind(program: Program, columns: Mapping[str, bool] | None, kernel: Expr | None = None) -> KernelSpec:
    """`columns` maps each header to whether its column could be an input.

    Without them or an `input` line, the inputs are those that the spec or `kernel` mention.
    """
    inputs, faults = declared_columns(program, "input"), Faults()
    if columns is not None:
        check_table(program, columns)
        return _resolve(program, inputs or automatic_inputs(program, columns), faults)
    if inputs:
        return _resolve(program, inputs, faults)
    words = _unknown_words(program)
    advice = f"the tokens are: {listing(TOKENS)}. If it is a column, give the data"
    for name, span in words:
        if (name.isupper() and len(name) > 1) or closest(name, TOKENS) == name.upper():
            faults.add(fault("unknown-name", f"unknown name `{name}`", span, suggest(name, TOKENS, advice)))
    words += _arguments(kernel, program.start) if kernel else ()
    return _resolve(program, _assumed(words), faults)


def _arguments(kernel: Expr, span: Span) -> Iterator[Word]:
    for node in (node for node in walk(kernel) if isinstance(node, Apply)):
        names_input = len(node.args) == (3 if node.name in CHANGES else node.name in ON_ONE_INPUT)
        if names_input and node.args and isinstance(first := node.args[0], Symbol):
            yield Word(first.name, first.span or span)


def _unknown_words(program: Program) -> list[Word]:
    """The names that can only be those of inputs."""
    words = [member for line in program.each(SetLine) for member in line.members]
    words += [line.column for line in program.each(HoldoutLine) if line.column]
    blocks = *program.blocks("grammar"), *program.blocks("constraints")
    for item in (item for block in blocks for item in block.items):
        if isinstance(item, RuleLine):
            words += [word for side in item.sides for word in side]
        elif isinstance(item, Alternative):
            words += _arguments(item.right, item.span)
    known = {*TOKENS, "inputs", *(line.name.text for line in program.columns)}
    known |= {line.name.text for line in program.each(SetLine)}
    return [word for word in words if word.text not in known and word.text.isidentifier()]


def _assumed(words: Sequence[Word]) -> list[Column]:
    return [Column(name, name, name) for name in dict.fromkeys([word.text for word in words] or ["x"])]


def _resolve(program: Program, inputs: Sequence[Column], faults: Faults) -> KernelSpec:
    check_columns(program, faults)
    names = [column.name for column in inputs]
    definitions = Definitions(
        declare(program, names, faults)[0], {}, resolve_measures(_untied(program), faults)
    )
    measured = measured_columns(program, definitions, faults)
    single = {line.role: measured.get(line.name.text) for line in program.columns}
    target, symbols = single.get("target"), symbols_for(names)
    inputs = [replace(measured.get(column.name, column), symbol=symbols[column.name]) for column in inputs]
    nameable = tuple(name for name in names if name not in TOKENS)
    rules = tree_rules(program, [*TOKENS, *nameable], {"inputs": nameable}, faults)
    grammar = None
    with faults.gathering():
        merged = merge_grammar(program.blocks("grammar"), not program.unread)
        assert merged is not None
        grammar = compile_kernel_grammar(*merged, names, _sets(program, names), program.unread)
    by_name = {column.name: column for column in (*inputs, target) if column}
    holdout, stop = resolve_holdout(program, by_name, definitions, faults), merge_stop(program, faults)
    faults.raise_any()
    assert grammar is not None
    if holdout and holdout.column:
        unit = by_name[holdout.column].unit
        low, high = (float(f"{unit.declared(end):.14g}") for end in holdout.range)
        holdout = replace(holdout, range=(low, high))
    return KernelSpec(target, tuple(inputs), single.get("sigma"), grammar, rules, holdout, stop)


def _untied(program: Program) -> Program:
    """Units only label a kernel's columns, so one on the target does not call for one on every input."""
    return program.rewritten(lambda line: line._replace(role="input") if has_role(line, "target") else line)


def _sets(program: Program, inputs: Sequence[str]) -> dict[str, Sequence[str]]:
    sets: dict[str, Sequence[str]] = {"inputs": inputs}
    for line in program.each(SetLine):
        members = (name for member in line.members for name in sets.get(member.text, [member.text]))
        sets[line.name.text] = list(dict.fromkeys(members))
    return sets
