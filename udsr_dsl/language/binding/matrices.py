"""What a spec under `use matrices` allows: its productions and rules, and the structures that they leave."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.language.binding.columns import check_columns
from udsr_dsl.language.checking.grammar import merge_grammar
from udsr_dsl.language.checking.stop import merge_stop
from udsr_dsl.language.faults import AlreadyReported, Faults, each, listing
from udsr_dsl.language.matrix_forms import PRODUCTIONS, TOKENS, Form, G, Production, Step, steps_from
from udsr_dsl.language.rules.kinds import Rule
from udsr_dsl.language.rules.structures import broken_rules, refuse_other_statements, tree_rules
from udsr_dsl.language.syntax.matrix_notation import form_of
from udsr_dsl.language.syntax.nodes import Alternative, Program

LEVELS = 3  # productions in a structure, at most

_STATEMENTS = ("input", "ignore", "set", "grammar", "constraints", "stop")


class Space:
    """`productions` maps each to where it is written, and `span` is the place of the grammar."""

    def __init__(self, productions: Mapping[Production, Span], rules: Sequence[Rule], span: Span) -> None:
        self.productions, self.rules, self.span = productions, rules, span
        self._moves: dict[tuple[Form, int], list[Step]] = {}

    def admits(self, form: Form) -> bool:
        return not (self.rules and broken_rules(form.tree, self.rules))

    def moves(self, form: Form, levels: int) -> list[Step]:
        """The steps that break no rule, and lead to an admitted structure within this many levels."""
        if (form, levels) not in self._moves:
            steps = [step for step, _ in steps_from(form, self.productions)] if levels else []
            self._moves[form, levels] = [
                step for step in steps if self._leads_on(form.after(step), levels - 1)
            ]
        return self._moves[form, levels]

    def _leads_on(self, form: Form, levels: int) -> bool:
        if self.admits(form):
            return True
        return not broken_rules(form.tree, self.rules, growing=True) and bool(self.moves(form, levels))

    @cached_property
    def structures(self) -> Mapping[Form, int]:
        """Each that a search can end in, with the first level that holds it."""
        reached, front = {G: 0}, [G]
        for level in range(LEVELS):
            children = (form.after(step) for form in front for step in self.moves(form, LEVELS - level))
            front = [child for child in dict.fromkeys(children) if child not in reached]
            reached |= dict.fromkeys(front, level + 1)
        return {form: level for form, level in reached.items() if self.admits(form)}

    def within(self, rules: Collection[Rule]) -> Space:
        return Space(self.productions, tuple(rules), self.span)

    @property
    def is_empty(self) -> bool:
        return not self.admits(G) and not self.moves(G, LEVELS)


def check(program: Program, faults: Faults) -> None:
    refuse_other_statements(program, _STATEMENTS, faults)
    check_columns(program, faults)
    for clause in (clause for line in program.columns for clause in (line.unit, line.range) if clause):
        hint = "leave it out; columns in different units are scaled to a common spread"
        faults.add(fault("not-applicable", "a column of a matrix takes no unit or range", clause.span, hint))
    merge_stop(program, faults)
    with faults.gathering():
        space = space_of(program, faults)
        faults.raise_any()
        if space.is_empty:
            raise _unsatisfiable(space)


def space_of(program: Program, faults: Faults) -> Space:
    rules = tree_rules(program, TOKENS, {}, faults)
    merged = merge_grammar(program.blocks("grammar"), complete=not program.unread, example="G -> M G + G")
    assert merged
    alternatives, span = merged
    productions = dict(zip(each(_production, alternatives), (one.span for one in alternatives), strict=True))
    if not any(steps_from(G, productions)):
        message = "no rule of this grammar applies to the whole matrix"
        hint = "the search starts from G, and the matrix must become a sum: add a rule such as `G -> G G + G`"
        raise AlreadyReported() if program.unread else fault("bad-grammar", message, span, hint)
    return Space(productions, rules, span)


def _production(alternative: Alternative) -> Production:
    left, right = Form(alternative.left.text), form_of(alternative.right)
    if right and Production(left, right) in PRODUCTIONS:
        return Production(left, right)
    message = f"there is no initialiser for `{left} -> {alternative.span.text}`"
    hint = f"the rules that can be fitted are: {listing(map(str, PRODUCTIONS), '; ')}"
    if right and any(part.parts for part in right.parts):
        hint = f"the search nests the rules itself, so give them one at a time; {hint}"
    raise fault("bad-grammar", message, alternative.span, hint)


def _unsatisfiable(space: Space) -> SpecError:
    needed = list(space.rules)
    for rule in space.rules:
        if space.within(others := [other for other in needed if other is not rule]).is_empty:
            needed = others
    *others, last = needed
    message = f"no structure of up to {LEVELS} productions obeys `{last.text}`" + " and the others" * bool(
        others
    )
    related = [(f"it clashes with `{rule.text}`", rule.span) for rule in others]
    return fault(
        "unsatisfiable", message, last.span, "loosen a rule, or add productions to the grammar", *related
    )
