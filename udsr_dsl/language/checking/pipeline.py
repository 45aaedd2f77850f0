"""The `pipeline` block: reading its lines against the settings' metadata, and merging the blocks."""

from __future__ import annotations

from dataclasses import Field, fields, replace
from pathlib import Path
from typing import Any

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.tree import number_name
from udsr_dsl.language.faults import Faults, each, listing, suggest
from udsr_dsl.language.settings import COMPONENTS, Pipeline
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.nodes import Block, ComponentLine, Program
from udsr_dsl.language.syntax.parser import Node
from udsr_dsl.language.syntax.scanner import STRING


def read_line(line: Node) -> list[ComponentLine]:
    node = line.children[0]
    name = notation.word(node.children[0] if node.kind == "call" else node)
    if name.text not in COMPONENTS:
        hint = suggest(name.text, COMPONENTS, f"the components are: {listing(COMPONENTS)}")
        raise fault("unknown-name", f"unknown component `{name.text}`", name.span, hint)
    if node.kind != "call":
        return [ComponentLine(name, ())]
    known = {field.name: field for field in fields(COMPONENTS[name.text])}
    plain, settings = notation.arguments(node, known)
    if plain:
        hint = f"write `name = value`, with one of: {listing(known)}"
        raise fault("bad-setting", "this setting has no name", plain[0].span, hint)
    values = each(lambda key: _value(known[key], notation.value_of(settings[key])), settings)
    return [ComponentLine(name, tuple(zip(settings, values, strict=True)))]


def _value(setting: Field[Any], node: Node) -> float | str:
    if choices := setting.metadata.get("choices"):
        choice = notation.unquoted(node) if node.kind == STRING else node.span.text
        if choice not in choices:
            hint = suggest(choice, choices, f"the choices are: {listing(choices)}")
            raise fault("bad-setting", f"`{setting.name}` cannot be `{choice}`", node.span, hint)
        return choice
    if setting.metadata.get("file"):
        if node.kind != STRING or not notation.unquoted(node):
            hint = f'write it in double quotes, as in `{setting.name} = "weights.safetensors"`'
            raise fault("bad-setting", f"`{setting.name}` is the name of a file", node.span, hint)
        return str(Path(node.span.file).parent / notation.unquoted(node))
    low, high = setting.metadata["range"]
    if isinstance(setting.default, int):
        return notation.whole_number(node, f"`{setting.name}`", low, high)
    value = notation.number(node)
    if not low <= value <= high:
        hint = f"give a number from {number_name(low)} to {number_name(high)}"
        raise fault("bad-number", f"`{setting.name}` cannot be {number_name(value)}", node.span, hint)
    return value


def merge_pipeline(program: Program, faults: Faults) -> Pipeline:
    present: dict[str, Any] = {}
    for block in program.blocks("pipeline"):
        if not block.change:
            present.clear()
        seen: set[str] = set()
        for line in block.items:
            assert isinstance(line, ComponentLine)
            name, span = line.name
            with faults.gathering():
                if name in seen:
                    raise fault("duplicate", f"`{name}` is listed twice", span, "merge the two lines")
                seen.add(name)
                _apply(line, block, present)
    return Pipeline(**present)


def _apply(line: ComponentLine, block: Block, present: dict[str, Any]) -> None:
    name, span = line.name
    if block.change != "-=":
        present[name] = replace(present.get(name) or COMPONENTS[name](), **dict(line.settings))
    elif line.settings:
        hint = f"write `pipeline -= {{ {name} }}`, or change settings with `+=`"
        raise fault("bad-setting", "`-=` removes a whole component and takes no settings", span, hint)
    else:  # also one that is absent: a spec must outlast changes to the pipeline that it inherits
        present.pop(name, None)


def place_of(program: Program, component: str, setting: str) -> Span:
    """The last line that gives a setting of a component in the pipeline, or else that names the component."""
    items = (item for block in program.blocks("pipeline") for item in block.items)
    lines = [line for line in items if isinstance(line, ComponentLine) and line.name.text == component]
    return ([line for line in lines if setting in dict(line.settings)] or lines)[-1].name.span
