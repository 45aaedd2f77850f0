"""What `check`, `sample` and `explain` say of a spec for matrices."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from udsr_dsl.errors import Span
from udsr_dsl.expression.tree import number_name
from udsr_dsl.family.protocol import Drawn, Judgement
from udsr_dsl.language.binding.matrices import LEVELS, Space, space_of
from udsr_dsl.language.checking.stop import merge_stop
from udsr_dsl.language.faults import Faults, listing
from udsr_dsl.language.matrix_forms import PRODUCTIONS, SCALED, Form, G, Production
from udsr_dsl.language.rules.structures import broken_rules
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.language.syntax.matrix_notation import form_of, read_structure
from udsr_dsl.matrices.cells import read_cells
from udsr_dsl.matrices.names import name_of
from udsr_dsl.matrices.scaling import scaling_for

_SAMPLES = 5


def restate(spec: CheckedSpec, source: Any) -> str:
    space, stop = space_of(spec.program, Faults()), merge_stop(spec.program, Faults())
    by_level = ", ".join(
        f"{count:,} at level {level}" for level, count in Counter(space.structures.values()).items()
    )
    limits = [f"{number_name(stop.seconds)} s"] if stop.seconds else []
    limits += [f"{stop.evaluations:,} structures"] if stop.evaluations else []
    samples = list(dict.fromkeys(_drawn(space, 4 * _SAMPLES, np.random.default_rng(0))))[:_SAMPLES]
    parts = {
        "Matrix": _matrix_lines(spec, source),
        "Productions": list(map(str, space.productions)),
        "Rules": [rule.text for rule in space.rules] or ["none"],
        "Space": [f"{len(space.structures):,} structures of up to {LEVELS} productions: {by_level}"],
        "Stop": [f"when a level gains too little, or after {' or '.join(limits)}"],
        "Samples": [f"{form}  {name_of(form)}" for form in samples],
    }
    return "\n".join(
        line for title, lines in parts.items() for line in (title, *(f"  {one}" for one in lines))
    )


def _matrix_lines(spec: CheckedSpec, source: Any) -> list[str]:
    if source is None:
        inputs, ignored = (
            [repr(c.header) for c in spec.program.columns if c.role == role] for role in ("input", "ignore")
        )
        return [
            f"the columns {listing(inputs)}"
            if inputs
            else "every numeric column" + f" but {listing(ignored)}" * bool(ignored)
        ]
    cells = read_cells(spec.program, source)
    return [
        cells.extent,
        f"columns: {listing(map(repr, cells.headers))}",
        "no column labels the rows"
        if cells.label_header is None
        else f"{cells.label_header!r} labels the rows",
        *cells.notes,
        str(scaling_for(cells.values)),
    ]


def _drawn(space: Space, count: int, rng: np.random.Generator) -> Iterator[Form]:
    """A level at random, and then any structure of it."""
    levels: dict[int, list[Form]] = {}
    for form, level in space.structures.items():
        levels.setdefault(level, []).append(form)
    groups = list(levels.values())
    for _ in range(count):
        group = groups[rng.integers(len(groups))]
        yield group[rng.integers(len(group))]


def sample(spec: CheckedSpec, source: Any, count: int, rng: np.random.Generator) -> Iterator[Drawn]:
    if source is not None:
        read_cells(spec.program, source)
    return (Drawn(form.tokens, str(form)) for form in _drawn(space_of(spec.program, Faults()), count, rng))


def explain(spec: CheckedSpec, source: Any, text: str) -> Judgement:
    if source is not None:
        read_cells(spec.program, source)
    space, form = space_of(spec.program, Faults()), form_of(read_structure(text))
    if form is None:
        objection = (
            "no production makes this: a sum is one product of two factors plus noise, which stays a G"
        )
        return Judgement((), ((objection, space.span),))
    if form in space.structures:
        return Judgement(form.tokens, (), (f"{form} is {name_of(form)}, at level {space.structures[form]}.",))
    objections = [(f"it breaks `{rule.text}`", rule.span) for rule in broken_rules(form.tree, space.rules)]
    if form not in space.within(()).structures:
        objections.append((_why_not_derived(form, space), space.span))
    return Judgement(form.tokens, tuple(objections or _in_the_way(form, space)))


def _why_not_derived(form: Form, space: Space) -> str:
    if form.kind == SCALED:
        return "the whole matrix cannot be `exp(G).*G`, since it needs a term of noise"
    if lacking := [production for production in _needed(form) if production not in space.productions]:
        return f"the grammar lacks {listing(f'`{production}`' for production in dict.fromkeys(lacking))}"
    return f"the grammar does not make it from G within {LEVELS} productions"


def _needed(form: Form) -> Iterator[Production]:
    """The productions of the plainest derivation, in which every compound part comes from a G."""
    if form.parts:
        if (
            production := Production(G, Form(form.kind, tuple(G if p.parts else p for p in form.parts)))
        ) in PRODUCTIONS:
            yield production
        for part in form.parts:
            yield from _needed(part)


def _in_the_way(form: Form, space: Space) -> list[tuple[str, Span]]:
    alone = [rule for rule in space.rules if form not in space.within([rule]).structures]
    return [
        (f"every way to it passes a structure that breaks `{r.text}`", r.span) for r in alone or space.rules
    ]
