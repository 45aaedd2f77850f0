"""What a spec under `use matrices` allows: its productions and rules, and the structures that they leave."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.language.checking.columns import check_columns
from udsr_dsl.language.checking.constraints import refuse_other_statements, tree_rules
from udsr_dsl.language.checking.grammar import merge_grammar
from udsr_dsl.language.checking.stop import merge_stop
from udsr_dsl.language.faults import AlreadyReported, Faults, each, listing
from udsr_dsl.language.matrix_forms import (
    PRODUCTIONS,
    SCALED,
    TOKENS,
    Form,
    G,
    Production,
    Rewrite,
    form_of,
    steps_from,
)
from udsr_dsl.language.rules.kinds import Rule
from udsr_dsl.language.rules.rule_set import RuleSet
from udsr_dsl.language.syntax.nodes import Alternative, Program

LEVELS = 3  # productions in a structure, at most; each level has many times the structures of the last

_STATEMENTS = ("input", "ignore", "set", "grammar", "constraints", "stop")


class MatrixSpace:
    """`productions` maps each to where it is written, and `span` is the place of the grammar."""

    def __init__(self, productions: Mapping[Production, Span], rules: Sequence[Rule], span: Span) -> None:
        self.productions, self.rules, self.span = productions, rules, span
        self._broken = RuleSet(rules).broken
        self._moves: dict[tuple[Form, int], list[Rewrite]] = {}

    def admits(self, form: Form) -> bool:
        return not (self.rules and self._broken(form.tree))

    def moves(self, form: Form, levels: int) -> list[Rewrite]:
        """The steps that break no rule, and lead to an admitted structure within this many levels."""
        if (form, levels) not in self._moves:
            steps = steps_from(form, self.productions) if levels else ()
            self._moves[form, levels] = [one for one in steps if self._leads_on(form.after(one), levels - 1)]
        return self._moves[form, levels]

    def _leads_on(self, form: Form, levels: int) -> bool:
        if self.admits(form):
            return True
        return not self._broken(form.tree, growing=True) and bool(self.moves(form, levels))

    @cached_property
    def structures(self) -> Mapping[Form, int]:
        """Each that a search can end in, with the first level that holds it."""
        reached, front = {G: 0}, [G]
        for level in range(LEVELS):
            children = (form.after(step) for form in front for step in self.moves(form, LEVELS - level))
            front = [child for child in dict.fromkeys(children) if child not in reached]
            reached |= dict.fromkeys(front, level + 1)
        return {form: level for form, level in reached.items() if self.admits(form)}

    @property
    def by_level(self) -> Mapping[int, list[Form]]:
        return {level: list(forms) for level, forms in groupby(self.structures, self.structures.__getitem__)}

    def objections(self, form: Form) -> list[tuple[str, Span]]:
        """Why it is not among the `structures`."""
        found = [(f"it breaks `{rule.text}`", rule.span) for rule in self._broken(form.tree)]
        if form not in self.within(()).structures:
            why = f"the grammar does not make it from G within {LEVELS} productions"
            if form.kind == SCALED:
                why = "the whole matrix cannot be `exp(G).*G`, since it needs a term of noise"
            elif lacking := dict.fromkeys(f"`{one}`" for one in _needed(form) if one not in self.productions):
                why = f"the grammar lacks {listing(lacking)}"
            found.append((why, self.span))
        if found:
            return found
        rules = [rule for rule in self.rules if form not in self.within([rule]).structures] or self.rules
        return [(f"every way to it passes a structure that breaks `{one.text}`", one.span) for one in rules]

    def within(self, rules: Collection[Rule]) -> MatrixSpace:
        return MatrixSpace(self.productions, tuple(rules), self.span)

    @property
    def is_empty(self) -> bool:
        return not self.admits(G) and not self.moves(G, LEVELS)


def _needed(form: Form) -> Iterator[Production]:
    """The productions of the plainest derivation, in which every compound part comes from a G."""
    if (production := Production(G, form.outline)) in PRODUCTIONS:
        yield production
    for part in form.parts:
        yield from _needed(part)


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


def space_of(program: Program, faults: Faults) -> MatrixSpace:
    rules = tree_rules(program, TOKENS, {}, faults)
    merged = merge_grammar(program.blocks("grammar"), complete=not program.unread, example="G -> M G + G")
    assert merged
    alternatives, span = merged
    productions = dict(zip(each(_production, alternatives), (one.span for one in alternatives), strict=True))
    if not any(steps_from(G, productions)):
        message = "no rule of this grammar applies to the whole matrix"
        hint = "the search starts from G, and the matrix must become a sum: add a rule such as `G -> G G + G`"
        raise AlreadyReported() if program.unread else fault("bad-grammar", message, span, hint)
    return MatrixSpace(productions, rules, span)


def _production(alternative: Alternative) -> Production:
    left, right = Form(alternative.left.text), form_of(alternative.right)
    if right and Production(left, right) in PRODUCTIONS:
        return Production(left, right)
    message = f"there is no initialiser for `{left} -> {alternative.span.text}`"
    hint = f"the rules that can be fitted are: {listing(map(str, PRODUCTIONS), '; ')}"
    if right and any(part.parts for part in right.parts):
        hint = f"the search nests the rules itself, so give them one at a time; {hint}"
    raise fault("bad-grammar", message, alternative.span, hint)


def _unsatisfiable(space: MatrixSpace) -> SpecError:
    needed = list(space.rules)
    for rule in space.rules:
        if space.within(others := [other for other in needed if other is not rule]).is_empty:
            needed = others
    *others, last = needed
    message = f"no structure of up to {LEVELS} productions obeys `{last.text}`"
    related = [(f"it clashes with `{rule.text}`", rule.span) for rule in others]
    hint = "loosen a rule, or add productions to the grammar"
    return fault("unsatisfiable", message + " and the others" * bool(others), last.span, hint, *related)
