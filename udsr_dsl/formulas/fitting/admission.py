"""Whether a fitted formula can be printed so that it keeps the user's rules and the grammar."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from udsr_dsl.errors import Span
from udsr_dsl.expression.spellings import SPELLINGS, Spelling
from udsr_dsl.expression.tree import Expr, Symbol, calls_in, with_numbers
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import UNBOUNDED

_LAST_DIGITS = 2.0**-50  # a relative change that no fit can tell, and that a full print still shows
_TRACE = 1e-100  # in place of a fitted number that is exactly 0


def keeps_rules(space: Space, formula: Formula) -> bool:
    """Only the printed holes are read: the masks have judged the tokens."""
    return not space.printed or any(
        next(spellings_of(space, one), None) is not None for one in (formula, apart(formula))
    )


def spellings_of(space: Space, formula: Formula) -> Iterator[Spelling]:
    """Those in which every hole keeps its rules, the most usual first."""
    return (spelling for spelling, lines in _verdicts(space, formula) if not lines)


def broken_lines(space: Space, formula: Formula) -> tuple[Span, ...]:
    """The lines that a formula breaks in the spelling that breaks fewest."""
    return min((lines for _, lines in _verdicts(space, formula)), key=len)


def param_values(formula: Formula) -> dict[str, float]:
    return {name: value for name, value in formula.values.items() if not is_nameless(name)}


def bound_bodies(space: Space, formula: Formula) -> dict[str, Expr]:
    """Those whose printed text answers to a rule, with their numbers in place."""
    return {h: with_numbers(body, formula.values) for h, body in formula.bodies.items() if h in space.printed}


def _verdicts(space: Space, formula: Formula) -> Iterator[tuple[Spelling, tuple[Span, ...]]]:
    bodies, params, fitted = bound_bodies(space, formula), param_values(formula), set(formula.values.values())
    known: dict[tuple[str, Expr], list[Span]] = {}
    for spelling in SPELLINGS:
        texts = [(hole, spelling.of(body, fitted)) for hole, body in bodies.items()]
        for hole, text in texts:
            if (hole, text) not in known:
                known[hole, text] = list(space.printed[hole].broken(text, params))
        yield spelling, tuple(dict.fromkeys(line for text in texts for line in known[text]))


def apart(formula: Formula) -> Formula:
    """With the last digits of each nameless number changed, so that none is 0 and no two terms cancel.

    Exact data give exactly 0 for a term that only a rule asks for. An exponent may have to stay whole.
    """
    exponents = {node.args[1] for node in calls_in(formula.expr, "^")}
    values = dict(formula.values)
    for i, (name, value) in enumerate(formula.values.items(), start=1):
        if is_nameless(name) and not (value and Symbol(name) in exponents):
            low, high = formula.ranges.get(name, UNBOUNDED)
            step = i * (abs(value) * _LAST_DIGITS or _TRACE)
            values[name] = max(low, value + math.copysign(step, high - value - step))
    return replace(formula, values=values)
