"""A spec of differential equations, rewritten as one of formulas with several targets.

States, their slopes and the clock become inputs. Each rate, each given start and each guess becomes a target
with a model, and a rate without one gets a hole. So names, units, rules and properties are checked as ever.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, is_numeric, substitute
from udsr_dsl.language.checking.targets import with_distinct_linears
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.syntax.mentions import names_within
from udsr_dsl.language.syntax.nodes import (
    Block,
    ColumnLine,
    EquationLine,
    FormulaLine,
    HoldoutLine,
    InitialLine,
    ParamLine,
    Program,
    PropertyLine,
    Statement,
    UnitText,
    Value,
    Word,
    is_hole,
    items_of,
    named_nodes,
)

PRIME = "'"
START_TIME, _CLOCK = "the time of the start", "the clock"  # no spec can write a made-up name


def start_name(state: str) -> str:
    return f"{state}(0)"


def free_hole(rate: str) -> str:
    return f"?{rate}"


@dataclass(frozen=True)
class GuessLine:
    """`target` is the made-up one that holds its formula, and `system` the set of guesses it belongs to."""

    system: str
    subject: str
    target: str


class Lowering:
    """`states` are the measured ones and then the hidden ones. `rates` has each one's highest derivative."""

    def __init__(self, program: Program, found: Sequence[ColumnLine], faults: Faults) -> None:
        """`found` are the states of a spec that leaves them to the table."""
        self._program, self._faults = program, faults
        self.time = self._clock()
        self.states = [*program.column_lines("state"), *found, *program.column_lines("hidden")]
        self._units = {line.name.text: line.unit for line in self.states}
        self.targets = [line for line in program.column_lines("target") if not self._is_implied(line)]
        self.rates = {name: name + PRIME for name in self._units}
        for line in program.each(EquationLine):
            faults.each(self._note_order, named_nodes(line.left))
        self.slopes = [name + PRIME for name, rate in self.rates.items() if rate != name + PRIME]
        self._units |= {line.name.text: line.unit for line in self.targets}
        faults.raise_any()
        self.modelled = set(faults.each(self._subject, program.equation_lines("model")))
        self._check_roles()
        self.guesses: list[GuessLine] = []
        self.conserved = self._conserved()
        formulas = (*program.each(EquationLine), *program.each(FormulaLine))
        self.names_time = self.time.name.text in names_within(formulas)

    def _clock(self) -> ColumnLine:
        lines = self._program.column_lines("time")
        if not lines and "time" not in self._program.unread:
            hint = "name it in `data`, as in `data { time t }`"
            self._faults.add(fault("no-time", "no column is the clock", self._program.start, hint))
        for line in lines[1:]:
            related = ("the first", lines[0].span)
            self._faults.add(fault("duplicate", "a spec has one `time`", line.span, "keep one", related))
        self._faults.raise_any()
        return lines[0]

    def _is_implied(self, target: ColumnLine) -> bool:
        """The left side of a model stands in for a missing `target` line, but a rate or a state is none."""
        is_left = any(line.left_span == target.span for line in self._program.each(EquationLine))
        return is_left and (target.name.text.endswith(PRIME) or target.name.text in self._units)

    def _note_order(self, node: Symbol | Apply) -> None:
        state = node.name.rstrip(PRIME)
        if state != node.name and state not in self.rates:
            hint = suggest(state, self.rates, f"declare it with `state {state}` or `hidden {state}`")
            raise fault("unknown-name", f"`{state}` is not a state", node.span, hint)
        if node.name.count(PRIME) > 2:
            hint = f"give a derivative a name: `hidden v` and `model {state}' = v`"
            raise fault("bad-model", "an equation is of the first or the second order", node.span, hint)
        if state != node.name:
            self.rates[state] = max(self.rates[state], node.name)

    def _subject(self, line: EquationLine) -> str:
        """The rate or the target that a line gives."""
        subjects = [*self.rates.values(), *(target.name.text for target in self.targets)]
        named = [name for name in subjects if name in names_within(line.left)]
        if len(named) != 1:
            message = f"the left side must hold one rate or target, and holds {len(named) or 'none'}"
            raise fault("bad-model", message, line.left_span, f"those are: {listing(subjects)}")
        for node in (node for node in named_nodes(line.right) if node.name in subjects):
            hint = "write its formula out, or share it through a `def`, a `feature` or a hole"
            raise fault("misused-name", f"`{node.name}` has an equation of its own", node.span, hint)
        return named[0]

    def _check_roles(self) -> None:
        add, program = self._faults.add, self._program
        for line in (*program.column_lines("hidden"), *self.targets):
            name = self.rates.get(line.name.text, line.name.text)
            if name not in self.modelled and "model" not in program.unread:
                what = "the hidden state" if line.role == "hidden" else "the target"
                hint = f"add `model {name} = ...`; a hole such as `?f(...)` stands for what is not known"
                add(fault("no-equation", f"{what} `{line.name.text}` has no equation", line.span, hint))
        named = [*(line for line in program.columns if line.role != "target"), *self.targets]
        for name, span in (line.name for line in (*named, *program.declarations)):
            if name.endswith(PRIME):
                add(fault("reserved-name", "a prime marks a derivative", span, "choose a name without one"))
        if not self.time.unit and (unit := next(filter(None, (one.unit for one in self.states)), None)):
            message, hint = "a rate needs the unit of the time", f"write `time {self.time.name.text} : s`"
            add(fault("no-unit", message, self.time.span, hint, ("a state has a unit", unit.span)))
        elif self.time_is_a_label and any(getattr(line, "unit", None) for line in program.declarations):
            hint = "write it after a colon, as in `state x : m`; a count or a share has the unit `1`"
            add(
                fault(
                    "no-unit", "with units on the time and constants, states need one", self.time.span, hint
                )
            )

    @property
    def time_is_a_label(self) -> bool:
        """Without units on the states nothing is converted, so rates are per unit of the clock."""
        return bool(self.time.unit) and not any(line.unit for line in self.states)

    @property
    def measured(self) -> list[ColumnLine]:
        return [line for line in (*self.states, *self.targets) if line.role != "hidden"]

    def _conserved(self) -> list[PropertyLine]:
        present: dict[Expr, PropertyLine] = {}
        for block, line in items_of(self._program.blocks("require")):
            if line.kind == "conserved" and block.change != "-=":
                present[line.subject.expr] = line
            elif line.kind == "conserved" and not present.pop(line.subject.expr, None):
                message = f"cannot remove `{line.text}`: it is not required"
                self._faults.add(fault("not-there", message, line.span, "write it as it was written there"))
        return list(present.values())

    def program(self) -> Program:
        inherited, own = (
            tuple(chain.from_iterable(self._faults.each(self._rewritten, lines)))
            for lines in (self._program.inherited, self._program.own)
        )
        lines = (*self._columns(), *own, *self._free_rates(), *self._starts(), *self._invariants())
        self._faults.raise_any()
        return with_distinct_linears(replace(self._program, inherited=inherited, own=lines))

    def _unit(self, name: str) -> UnitText | None:
        unit, clock, order = self._units[name.rstrip(PRIME)], self.time.unit, name.count(PRIME)
        if not (order and unit and unit.expr and clock and clock.expr):
            return None if order else unit
        per = Apply("^", (clock.expr, Number(order)))
        text = (clock.text if clock.text.isalpha() else f"({clock.text})") + "^2" * (order == 2)
        return UnitText(Apply("/", (unit.expr, per)), f"{unit.text}/{text}", unit.span)

    def _made(self, role: str, name: str, like: str, span: Span) -> ColumnLine:
        return ColumnLine(role, Word(name, span), f"\0{name}", span, self._unit(like))

    def _columns(self) -> Iterator[Statement]:
        if self.time.unit and not self.time_is_a_label:  # the first target's unit is a working one
            yield ColumnLine("target", Word(_CLOCK, self.time.span), _CLOCK, self.time.span, self.time.unit)
            yield _model(_CLOCK, Symbol(*self.time.name), self.time.span)
        places = {line.name.text: line.name.span for line in self.states}
        yield from (self._made("target", rate, rate, places[name]) for name, rate in self.rates.items())
        yield from self.targets
        for line in self.states:
            yield line._replace(role="input", header="\0" * (line.role == "hidden") + line.header)
        yield from (self._made("input", name, name, places[name[:-1]]) for name in self.slopes)
        clock = self.time._replace(role="input")
        yield clock._replace(unit=None) if self.time_is_a_label else clock

    def _rewritten(self, line: Statement) -> list[Statement]:
        match line:
            case ColumnLine("time" | "state" | "hidden" | "target") | InitialLine():
                return []
            case ColumnLine("sigma"):
                return [self._sigma(line)]
            case ColumnLine("group") if not self._needs_labels():
                return [line._replace(role="ignore")]
            case Block("require", items=items):
                kept = (one for one in items if isinstance(one, PropertyLine) and one.kind != "conserved")
                return [line._replace(items=tuple(kept))]
            case EquationLine("guess"):
                return self._guess(line)
        return [line]

    def _needs_labels(self) -> bool:
        by_group = any(line.by_group for line in self._program.each(HoldoutLine))
        return by_group or any(line.per_group for line in self._program.each(ParamLine))

    def _sigma(self, line: ColumnLine) -> ColumnLine:
        measured = {one.name.text: one.name for one in self.measured}
        if line.of is None and len(measured) == 1:
            return line._replace(of=self.measured[0].name)
        if line.of is None or line.of.text not in measured:
            hint = f"write `sigma {line.name.text} of NAME`, with one of: {listing(measured)}"
            raise fault("bad-noise", "a `sigma` belongs to one measured state or target", line.span, hint)
        return line

    def _guess(self, line: EquationLine) -> list[Statement]:
        """Guesses with one name make a system. So do the first nameless ones for each rate, and so on."""
        subject = self._subject(line)
        for node in (node for node in named_nodes(line.right) if is_hole(node.name)):
            raise fault("bad-hole", "a guess has no holes", node.span, "write `CONST` for a fitted number")
        earlier = Counter(one.subject for one in self.guesses if one.system.isdecimal())
        system = line.name.text if line.name else str(earlier[subject] + 1)
        if (guess := GuessLine(system, subject, f"{subject} of the guess {system}")) in self.guesses:
            raise fault("duplicate", f"`{system}` gives `{subject}` twice", line.span, "rename one of them")
        self.guesses.append(guess)
        left = substitute(line.left, {subject: Symbol(guess.target, line.left_span)})
        target = self._made("target", guess.target, subject, line.left_span)
        return [target, line._replace(keyword="model", left=left, name=None)]

    def _free_rates(self) -> Iterator[EquationLine]:
        program = self._program
        elsewhere = names_within((*program.each(EquationLine), *program.each(FormulaLine)))
        for_starts = names_within(tuple(program.each(InitialLine))) - elsewhere
        leaves = [*self.rates, *self.slopes, *(line.name.text for line in program.column_lines("input"))]
        leaves += [self.time.name.text] * self.names_time
        leaves += [line.name.text for line in program.each(FormulaLine) if line.keyword != "def"]
        leaves += [line.name.text for line in program.each(ParamLine)]
        for name, span in (line.name for line in self.states):
            if (rate := self.rates[name]) not in self.modelled:
                args = tuple(Symbol(leaf, span) for leaf in dict.fromkeys(leaves) if leaf not in for_starts)
                yield _model(rate, Apply(free_hole(rate), args, span), span)

    def _starts(self) -> Iterator[Statement]:
        """A later file's value replaces an earlier one's."""
        given: dict[str, tuple[Span, Value]] = {}
        at: Value | None = None
        for line in self._program.each(InitialLine):
            if at and line.at and at.expr != line.at.expr and at.span.file == line.at.span.file:
                hint, related = "give all starts at one time", ("the first", at.span)
                self._faults.add(fault("duplicate", "this is a second `at`", line.at.span, hint, related))
            at = line.at or at
            for (name, span), value in zip(line.names, line.values, strict=True):
                with self._faults.gathering():
                    self._check_start(Word(name, span), value, given[name][0] if name in given else None)
                    given[name] = span, value
        if at:
            unit = None if self.time_is_a_label else self.time.unit
            yield FormulaLine("const", Word(START_TIME, at.span), (), at.expr, unit)
        for name, (span, value) in given.items():
            right = value.expr
            if is_numeric(right):  # a plain number is in the state's unit
                yield FormulaLine("const", Word(f"the start of {name}", span), (), right, self._unit(name))
                right = Symbol(f"the start of {name}", value.span)
            yield self._made("target", start_name(name), name, span)
            yield _model(start_name(name), right, value.span)

    def _check_start(self, word: Word, value: Value, earlier: Span | None) -> None:
        (name, span), states = word, [*self.rates, *self.slopes]
        if name not in states:
            hint = suggest(name, states, f"the states are: {listing(states)}")
            raise fault("unknown-name", f"`{name}` is not a state", span, hint)
        if earlier and earlier.file == span.file:
            raise fault("duplicate", f"`{name}` starts twice", span, "keep one", ("the first", earlier))
        for node in named_nodes(value.expr):
            if node.name in (*states, self.time.name.text, "CONST") or is_hole(node.name):
                hint = "use numbers, consts, params and inputs; a start that is left out is fitted"
                raise fault("misused-name", f"`{node.name}` cannot stand in a start", node.span, hint)

    def _invariants(self) -> Iterator[FormulaLine]:
        return (FormulaLine("def", Word(one.text, one.span), (), one.subject.expr) for one in self.conserved)


def _model(target: str, right: Expr, span: Span) -> EquationLine:
    return EquationLine("model", Symbol(target, span), right, {}, span, span)
