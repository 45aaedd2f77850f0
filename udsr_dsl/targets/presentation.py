"""What the terminal and the report say of several targets: of each, what they say of a single one."""

from __future__ import annotations

from dataclasses import replace

from udsr_dsl.family.document import Block, Code, Paragraph, Section
from udsr_dsl.formulas import family as formulas
from udsr_dsl.targets.result import TargetsResult, attributed


def summary(result: TargetsResult) -> list[Block]:
    blocks: list[Block] = []
    remarks: dict[str, list[str]] = {}
    for name, own in result.targets.items():
        said = formulas.summary(own)
        blocks += [Paragraph(name, strong=True), *(one for one in said if not isinstance(one, Paragraph))]
        remarks[name] = [one.text for one in said if isinstance(one, Paragraph) and not one.strong]
    return [*blocks, *map(Paragraph, attributed(remarks)), Paragraph(str(result), strong=True)]


def sections(result: TargetsResult) -> list[Section]:
    found = [Section("Equations", [Paragraph(Code(result)), *map(Paragraph, result.notes)])]
    for name, own in result.targets.items():
        about = formulas.sections(replace(own, notes=()))
        found += [replace(section, title=f"{name}: {section.title}") for section in about]
    return found
