"""Production rules as a deterministic automaton.

A state is the set of productions that an operator may still turn out to match, and how many of its
operands are done. A finished subtree has a verdict: the set of wanted nonterminals that it matches.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from udsr_dsl.errors import fault
from udsr_dsl.language.bound import BoundSpec, Production
from udsr_dsl.language.graphs import shortest_trees
from udsr_dsl.language.rules.primitives import MAX_LENGTH

START = 1  # the state in which the model awaits its first hole; 0 is the dead state
_NEVER = MAX_LENGTH + 1  # tokens, of a nonterminal that cannot end within any formula
_MOST_STEPS = 1_000_000  # states times verdicts

State = tuple[frozenset[Production], int]


class GrammarTables(NamedTuple):
    """An entry of `place` or `resume` is a state, 0 for no match, or `~verdict` at a subtree's end."""

    place: np.ndarray  # [state, token]: for the token's own operands
    resume: np.ndarray  # [state, verdict]: once the awaited operand is done
    owed: np.ndarray  # [state, (after, from)]: the fewest tokens after the awaited operand, and from it on


def compile_grammar(spec: BoundSpec, holes: Sequence[range]) -> GrammarTables:
    productions, model = _productions(spec, holes)
    by_left: dict[int, list[Production]] = defaultdict(list)
    for production in productions:
        by_left[production.left].append(production)
    states: dict[State, int] = {(frozenset(), 0): 0, (frozenset([model]), 0): START}
    verdicts: dict[frozenset[int], int] = {}

    def number(viable: list[Production], done: int) -> int:
        if viable and len(viable[0].children) == done:
            return ~verdicts.setdefault(frozenset(p.left for p in viable), len(verdicts))
        return states.setdefault((frozenset(viable), done), len(states)) if viable else 0

    place: dict[tuple[int, int], int] = {}
    resume: dict[tuple[int, int], int] = {}
    seen: dict[int, int] = {}  # for each state, how many verdicts it has been tried with
    while any(seen.get(state) != len(verdicts) for state in states.values()):
        for (viable, done), state in list(states.items()):
            if len(states) * len(verdicts) > _MOST_STEPS:
                span = next(hole.grammar.span for hole in spec.holes if hole.grammar)
                message, hint = "this grammar is too ambiguous to compile", "use fewer overlapping rules"
                raise fault("grammar-size", message, span, hint)
            wanted = {p.children[done] for p in viable}
            if state not in seen:
                by_token: dict[int, list[Production]] = defaultdict(list)
                for production in (p for left in sorted(wanted) for p in by_left[left]):
                    by_token[production.token].append(production)
                place |= {(state, token): number(group, 0) for token, group in by_token.items()}
            untried, seen[state] = list(verdicts.items())[seen.get(state, 0) :], len(verdicts)
            for matched, verdict in untried:
                if matched <= wanted:
                    resume[state, verdict] = number(
                        [p for p in viable if p.children[done] in matched], done + 1
                    )
    sizes = shortest_trees([(p.left, p.children) for p in productions])
    shortest = defaultdict(lambda: _NEVER, {left: min(size, _NEVER) for left, size in sizes.items()})

    def owed(viable: frozenset[Production], start: int, end: int | None) -> int:
        return min((sum(shortest[child] for child in p.children[start:end]) for p in viable), default=0)

    # Lengths count per hole, so the model's own states owe nothing for later holes.
    ends = [done + 1 if model in viable else None for viable, done in states]
    debts = [
        (owed(v, done + 1, end), owed(v, done, end)) for (v, done), end in zip(states, ends, strict=True)
    ]
    shapes = (len(states), len(spec.tokens)), (len(states), len(verdicts))
    return GrammarTables(_dense(place, shapes[0]), _dense(resume, shapes[1]), np.array(debts, np.int64))


def _productions(spec: BoundSpec, holes: Sequence[range]) -> tuple[list[Production], Production]:
    """Those of all holes, renumbered, and one for the model."""
    productions: list[Production] = []
    starts: list[int] = []
    for hole, tokens in zip(spec.holes, holes, strict=True):
        start = 1 + max((p.left for p in productions), default=-1)
        for p in hole.productions:
            productions.append(
                Production(start + p.left, tokens[p.token], tuple(start + c for c in p.children))
            )
        starts.append(start)
    return productions, Production(-1, len(spec.tokens), tuple(starts))


def _dense(entries: dict[tuple[int, int], int], shape: tuple[int, int]) -> np.ndarray:
    table = np.zeros(shape, np.int64)
    for at, entry in entries.items():
        table[at] = entry
    return table
