"""Merging the `pipeline` blocks of a spec."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from udsr_dsl.errors import Span, fault
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.settings import COMPONENTS, Pipeline, is_optional
from udsr_dsl.language.syntax.nodes import Block, ComponentLine, Program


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
        is_new = name not in present or is_optional(present[name])  # to name a reserve is to ask for it
        present[name] = replace(COMPONENTS[name]() if is_new else present[name], **dict(line.settings))
    elif line.settings:
        hint = f"write `pipeline -= {{ {name} }}`, or change settings with `+=`"
        raise fault("bad-setting", "`-=` removes a whole component and takes no settings", span, hint)
    else:  # also one that is absent: a spec must outlast changes to the pipeline that it inherits
        present.pop(name, None)
        if name == "dsr" and is_optional(present.get("pretrained")):  # specs remove `dsr` to spare torch
            del present["pretrained"]


def place_of(program: Program, component: str, setting: str) -> Span:
    """The last line that gives a setting of a component in the pipeline, or else that names the component."""
    items = (item for block in program.blocks("pipeline") for item in block.items)
    lines = [line for line in items if isinstance(line, ComponentLine) and line.name.text == component]
    return ([line for line in lines if setting in dict(line.settings)] or lines)[-1].name.span
