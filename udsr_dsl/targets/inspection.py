"""`udsr check`, `sample` and `explain` on a spec with several targets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from udsr_dsl.errors import fault
from udsr_dsl.family.document import outlined
from udsr_dsl.family.protocol import Drawn, Judgement
from udsr_dsl.formulas import family as formulas, restate as single
from udsr_dsl.formulas.judging import judge
from udsr_dsl.formulas.space.space import Space, compile_space
from udsr_dsl.language.binding.formulas import read_formula
from udsr_dsl.language.faults import listing
from udsr_dsl.targets.reading import Part
from udsr_dsl.targets.turns import space_of


def restate(part: Part) -> str:
    sections = single.sections(space_of(part), None if len(part.data) != 1 else part.data[0])
    if len(part.alone) == 1:
        how = "by itself" if part.spec.equation.stated_model else "by itself, with no model"
        return f"== {part.targets[0]}, {how} ==\n\n{outlined(sections)}"
    each = [
        single.sections(Space(one), data)
        for one, data in zip(part.alone, part.data or [None] * len(part.alone), strict=True)
    ]
    data = {f"Data of {name}": own["Data"] for name, own in zip(part.targets, each, strict=True)}
    merged = {title: dict.fromkeys(chain(*(own[title] for own in each))) for title in ("Model", "Notes")}
    text = outlined({**data, **sections, **merged, "Data": ()})
    return f"== {listing(part.targets)}, fitted together ==\n\n{text}"


def sample(parts: Sequence[Part], count: int, rng: np.random.Generator) -> Iterator[Drawn]:
    """Each is a draw for every part that has something to search for."""
    if not (searched := [(part, space_of(part)) for part in parts if part.spec.holes]):
        message, hint = "these models have no holes, so there is nothing to draw", "add one, such as `?f(x)`"
        raise fault("no-holes", message, parts[0].spec.equations[0].model_span, hint)
    lefts = [f"{part.targets[0]} = " * (space.spec.equation.stated_model is None) for part, space in searched]
    for drawn in zip(*(formulas.draws(space, count, rng) for _, space in searched), strict=True):
        text = "; ".join(left + one.text for left, one in zip(lefts, drawn, strict=True))
        yield Drawn([token for one in drawn for token in one.tokens], text)


def explain(parts: Sequence[Part], text: str) -> Judgement:
    """The formula's left side says which target it is for."""
    left = text.partition("=")[0].strip()
    for part in (part for part in parts if left in part.targets):
        if len(part.alone) > 1:
            message = f"`explain` judges a target by itself, and {listing(part.targets)} are fitted together"
            raise fault("not-applicable", message, hint="try it on a spec with that one model")
        spec = part.alone[0]
        return judge(compile_space(spec), next(iter(part.data), None), read_formula(text, spec))
    hint = f"start it with one of the targets, as in `{parts[0].targets[0]} = ...`"
    raise fault("bad-option", "the formula does not say which target it is for", hint=hint)
