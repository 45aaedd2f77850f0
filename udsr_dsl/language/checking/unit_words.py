"""What the names in a spec's units were taken for, in words."""

from __future__ import annotations

from collections.abc import Iterator

from udsr_dsl.expression.tree import Symbol, walk
from udsr_dsl.language.syntax.nodes import Program, UnitLine, UnitText
from udsr_dsl.units.lab import is_lab_name, lost_stars
from udsr_dsl.units.names import full_name


def _written(program: Program) -> Iterator[tuple[str, str]]:
    """Each built-in name, with the text of a unit that has it."""
    lines = list(program.each(UnitLine))
    own = {line.name.text for line in lines}
    units = (getattr(line, "unit", None) for line in program.statements)
    bodies = [(unit.expr, unit.text) for unit in units if isinstance(unit, UnitText) and unit.expr]
    for body, text in (*bodies, *((line.body, "") for line in lines)):
        yield from ((n.name, text) for n in walk(body) if isinstance(n, Symbol) and n.name not in own)


def spelt_out(program: Program) -> Iterator[str]:
    for name in dict(_written(program)):
        yield f"{name}: {_words(name)}"


def doubtful_names(program: Program) -> Iterator[str]:
    """A note on each name that a laboratory may use for something else."""
    for name, text in dict.fromkeys(_written(program)):
        if name in lost_stars(text.replace(" ", "")):
            yield f"In {text}, `{name}` is read as {_words(name)}. For a product, write `{'*'.join(name)}`."
        elif not is_lab_name(name):
            yield f"`{name}` is read as {_words(name)}. If it means something else, define it with `unit`."


def _words(name: str) -> str:
    return (full_name(name) or "a pure number").replace("_", " ")
