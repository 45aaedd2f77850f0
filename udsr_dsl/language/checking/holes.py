"""The library, grammar and rules of each tree that the search fills in."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from udsr_dsl.errors import fault
from udsr_dsl.expression.tree import Apply
from udsr_dsl.language.bound import WHOLE, Hole
from udsr_dsl.language.checking.constraints import merge_rules
from udsr_dsl.language.checking.declarations import Declared
from udsr_dsl.language.checking.frames import Frame
from udsr_dsl.language.checking.grammar import check_grammar, compile_grammar, merge_grammar
from udsr_dsl.language.checking.library import Library
from udsr_dsl.language.checking.model import Model
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.rules.kinds import ConstantsCarryUnits, Length, Rule
from udsr_dsl.language.syntax.nodes import Block, HoleBlock, Program, items_of, starts_afresh
from udsr_dsl.language.syntax.notation import text_of
from udsr_dsl.units.dimensions import DIMENSIONLESS


def whole_formula(declared: Declared) -> Hole:
    """The one hole of a spec without a model."""
    return _with_relevant_rules(_hole(WHOLE.name, Frame(declared)), declared.program, ())


def check_shared_blocks(declared: Declared) -> None:
    """A model may have no hole that would bring the faults of the library and the grammar to light."""
    library = Library(Frame(declared), declared.program.blocks("library"))
    with declared.faults.gathering():
        if merged := merge_grammar(declared.program.blocks("grammar"), complete=not declared.scope.unread):
            check_grammar(*merged, library)


def check_hole_names(program: Program, names: Collection[str], faults: Faults) -> None:
    """A block that came with another file may be about a model that has been replaced."""
    for name, span in (line.name for line in program.each(HoleBlock)):
        if name not in names and span.file == program.start.file and "model" not in program.unread:
            hint = suggest(name, names, f"the model's holes are: {listing(names)}")
            if not names:
                hint = f"holes stand in a model, as in `model y = x * {name}(z)`"
            faults.add(fault("unknown-name", f"there is no hole `{name}`", span, hint))


def model_holes(models: Collection[Model], declared: Declared, shared_rules: Sequence[Rule]) -> list[Hole]:
    linears = {name: linear for model in models for name, linear in model.line.linears.items()}

    def hole_of(call: Apply) -> Hole:
        if linear := linears.get(call.name):
            library = Library(Frame(declared))
            library.check(linear)
            carry = [rule for rule in shared_rules if isinstance(rule, ConstantsCarryUnits)]
            rules = (Length(1, 1, span=linear.span, text="length 1..1"), *carry)
            return Hole(
                call.name, tuple(library.tokens_of(linear)), library.frame.definitions, rules, linear.span
            )
        return _hole(call.name, Frame(declared, {text_of(arg): arg for arg in call.args}))

    holes = declared.faults.each(hole_of, (call for model in models for call in model.calls.values()))
    elsewhere = {*Frame(declared).leaves, *(token.name for hole in holes for token in hole.tokens)}
    return [_with_relevant_rules(hole, declared.program, elsewhere) for hole in holes]


def _own_blocks(hole: str, program: Program) -> list[Block]:
    return [block for line in program.each(HoleBlock) if line.name.text == hole for block in line.blocks]


def _hole(name: str, frame: Frame) -> Hole:
    program, faults = frame.declared.program, frame.declared.faults
    own = _own_blocks(name, program)

    def of(keyword: str) -> list[Block]:
        return [block for block in own if block.keyword == keyword]

    library = Library(frame, program.blocks("library"), of("library"))
    rules = merge_rules([*program.blocks("constraints"), *of("constraints")], frame.scope, faults)
    if any(map(starts_afresh, own)):
        library.forget(program.implied)
        rules = tuple(rule for rule in rules if rule.span.file != program.implied)
    tokens, grammar = [], None
    with faults.gathering():
        tokens = library.tokens()
    with faults.gathering():
        if merged := merge_grammar([*program.blocks("grammar"), *of("grammar")], complete=not program.unread):
            check_grammar(*merged, library)
            strict = any(not block.change for block in of("grammar"))
            grammar = compile_grammar(*merged, library, tokens, strict)
    arguments = (DIMENSIONLESS,) * len(frame.arguments)
    return Hole(name, tuple(tokens), frame.definitions, rules, library.span, arguments, grammar)


def _with_relevant_rules(hole: Hole, program: Program, elsewhere: Collection[str]) -> Hole:
    """Without the inherited rules about tokens that it lacks, and the shared ones meant for other holes."""
    names = {token.name for token in hole.tokens}
    for_this_hole = {item.span for _, item in items_of(_own_blocks(hole.name, program))}

    def stays(rule: Rule) -> bool:
        if rule.concerns(names) or rule.span in for_this_hole:
            return True
        return rule.span.file == program.start.file and not rule.concerns({*names, *elsewhere})

    return replace(hole, rules=tuple(filter(stays, hole.rules)))
