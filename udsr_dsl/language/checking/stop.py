"""The `stop` block: reading its lines, and merging the blocks."""

from __future__ import annotations

from udsr_dsl.errors import closest, fault
from udsr_dsl.expression.tree import number_name
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.nodes import LimitLine, Program
from udsr_dsl.language.syntax.parser import Node

_EXAMPLES = {"time": "`time 30 s`", "evaluations": "`evaluations 100000`"}
_SECONDS = {"s": 1, "min": 60, "h": 3600}
_SPELLINGS = {"sec": "s", "seconds": "s", "min": "min", "minutes": "min", "hr": "h", "hours": "h"}
_MAX_SECONDS = 10**9
_MAX_EVALUATIONS = 10**15


def read_line(line: Node) -> list[LimitLine]:
    name, *rest = line.children
    if name.text not in _EXAMPLES:
        hint = suggest(name.text, _EXAMPLES, f"write {listing(_EXAMPLES.values(), ' or ')}")
        raise fault("unknown-name", f"unknown limit `{name.text}`", name.span, hint)
    value = None
    if rest and name.text == "time":
        value = _seconds(*rest)
    elif len(rest) > 1:
        raise fault("syntax", "a count has no unit", rest[1].span, f"write {_EXAMPLES[name.text]}")
    elif rest:
        value = notation.whole_number(rest[0], "the number of evaluations", 1, _MAX_EVALUATIONS)
    return [LimitLine(notation.word(name), value)]


def _seconds(amount: Node, unit: Node | None = None) -> float:
    units = f"the units of time are: {listing(_SECONDS)}"
    if unit is None:
        raise fault("syntax", "this time has no unit", amount.span, f"write `{amount.span.text} s`; {units}")
    if unit.text not in _SECONDS:
        match = closest(unit.text, _SPELLINGS)
        hint = suggest(_SPELLINGS[match], _SECONDS, units) if match else units
        raise fault("unknown-name", f"unknown unit of time `{unit.text}`", unit.span, hint)
    seconds = notation.number(amount) * _SECONDS[unit.text]
    if not 0 < seconds <= _MAX_SECONDS:
        message = f"the time must be above 0 and at most {_MAX_SECONDS:,} s"
        raise fault("bad-number", message, amount.span, f"write {_EXAMPLES['time']}")
    return seconds


def merge_stop(program: Program, faults: Faults) -> Stop:
    present: dict[str, float] = {}
    last = program.start
    for block in program.blocks("stop"):
        last = block.span
        if not block.change:
            present.clear()
        seen: set[str] = set()
        for line in block.items:
            assert isinstance(line, LimitLine)
            name, span = line.name
            with faults.gathering():
                if name in seen:
                    raise fault("duplicate", f"`{name}` is given twice", span, "keep one of the two")
                seen.add(name)
                if block.change == "-=":
                    _remove(line, present, program)
                elif line.value is None:
                    present[name] = 1  # so that the lack of any limit is not reported as well
                    raise fault("syntax", f"`{name}` needs a value", span, f"write {_EXAMPLES[name]}")
                else:
                    present[name] = line.value
    if not present and not program.unread:
        hint = f"put {listing(_EXAMPLES.values(), ' or ')} in the `stop` block"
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
