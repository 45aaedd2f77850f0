"""Matrix decompositions as a `Family`, and what `check`, `sample` and `explain` say of a spec for them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from udsr_dsl.expression.tree import number_name
from udsr_dsl.family.protocol import Drawn, Judgement
from udsr_dsl.family.request import Request
from udsr_dsl.language.binding.matrices import LEVELS, MatrixSpace, space_of
from udsr_dsl.language.checking.stop import merge_stop
from udsr_dsl.language.faults import Faults, listing
from udsr_dsl.language.matrix_forms import Form, form_of
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.language.syntax.matrix_notation import read_structure
from udsr_dsl.matrices.cells import read_cells
from udsr_dsl.matrices.levels import name_of
from udsr_dsl.matrices.presentation import sections as sections, summary as summary
from udsr_dsl.matrices.result import (
    MatrixResult,
    from_record as from_record,
    predictions as predictions,
    tables as tables,
    to_record as to_record,
)
from udsr_dsl.matrices.scaling import scaling_for

_SAMPLES = 5  # that `check` shows


def search(spec: CheckedSpec, source: Any, request: Request) -> MatrixResult:
    cells = read_cells(spec.program, source)
    from udsr_dsl.matrices.greedy import run  # it loads numba

    return run(_space(spec), cells, request)


def _space(spec: CheckedSpec, source: Any = None) -> MatrixSpace:
    """The structures do not depend on the data, but an unfit table is still refused."""
    if source is not None:
        read_cells(spec.program, source)
    return space_of(spec.program, Faults())


def restate(spec: CheckedSpec, source: Any) -> str:
    space, stop = _space(spec), merge_stop(spec.program, Faults())
    by_level = ", ".join(f"{len(forms):,} at level {level}" for level, forms in space.by_level.items())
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
    return "\n".join("\n  ".join([title, *lines]) for title, lines in parts.items())


def _matrix_lines(spec: CheckedSpec, source: Any) -> list[str]:
    if source is None:
        inputs, ignored = (
            [repr(c.header) for c in spec.program.columns if c.role == role] for role in ("input", "ignore")
        )
        if inputs:
            return [f"the columns {listing(inputs)}"]
        return ["every numeric column" + f" but {listing(ignored)}" * bool(ignored)]
    cells = read_cells(spec.program, source)
    labels = "no column" if cells.label_header is None else repr(cells.label_header)
    columns, scaling = listing(map(repr, cells.headers)), scaling_for(cells.values)
    return [cells.extent, f"columns: {columns}", f"{labels} labels the rows", *cells.notes, str(scaling)]


def _drawn(space: MatrixSpace, count: int, rng: np.random.Generator) -> Iterator[Form]:
    """A level at random, and then any structure of it."""
    levels = list(space.by_level.values())
    for _ in range(count):
        forms = levels[rng.integers(len(levels))]
        yield forms[rng.integers(len(forms))]


def sample(spec: CheckedSpec, source: Any, count: int, rng: np.random.Generator) -> Iterator[Drawn]:
    return (Drawn(form.tokens, str(form)) for form in _drawn(_space(spec, source), count, rng))


def explain(spec: CheckedSpec, source: Any, text: str) -> Judgement:
    space, form = _space(spec, source), form_of(read_structure(text))
    if form is None:
        why = "no production makes this: a sum is one product of two factors plus noise, which stays a G"
        return Judgement((), ((why, space.span),))
    if form in space.structures:
        return Judgement(form.tokens, (), (f"{form} is {name_of(form)}, at level {space.structures[form]}.",))
    return Judgement(form.tokens, tuple(space.objections(form)))
