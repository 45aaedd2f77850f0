"""Merging the `stop` blocks of a spec into its limits."""

from __future__ import annotations

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.tree import number_name
from udsr_dsl.language.faults import Faults, listing
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.syntax.nodes import LimitLine, Program, items_of
from udsr_dsl.language.syntax.readers import LIMIT_EXAMPLES


def merge_stop(program: Program, faults: Faults) -> Stop:
    present: dict[str, float] = {}
    seen: set[tuple[Span, str]] = set()
    blocks = program.blocks("stop")
    for block, line in items_of(blocks, lambda _: present.clear()):
        name, span = line.name
        with faults.gathering():
            if (block.span, name) in seen:
                raise fault("duplicate", f"`{name}` is given twice", span, "keep one of the two")
            seen.add((block.span, name))
            if block.change == "-=":
                _remove(line, present, program)
            elif line.value is None:
                present[name] = 1  # so that the lack of any limit is not reported as well
                raise fault("syntax", f"`{name}` needs a value", span, f"write {LIMIT_EXAMPLES[name]}")
            else:
                present[name] = line.value
    if not present and not program.unread:
        hint = f"put {listing(LIMIT_EXAMPLES.values(), ' or ')} in the `stop` block"
        last = blocks[-1].span if blocks else program.start
        faults.add(fault("no-limit", "the search has no limit and might never end", last, hint))
    return Stop(present.get("time"), int(present["evaluations"]) if "evaluations" in present else None)


def _remove(line: LimitLine, present: dict[str, float], program: Program) -> None:
    name, span = line.name
    if name in present and line.value in (None, present[name]):
        del present[name]
    elif name not in program.unread:
        limits = (f"{key} {number_name(value)}{' s' * (key == 'time')}" for key, value in present.items())
        message = f"cannot remove this `{name}`: there is no such limit"
        raise fault("not-there", message, span, f"the limits so far are: {listing(limits, '; ')}")
