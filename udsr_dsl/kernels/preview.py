"""Looking at a spec of kernels without searching: `udsr check`, `sample` and `explain`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from udsr_dsl.data.dates import date_texts
from udsr_dsl.errors import Span
from udsr_dsl.expression.tree import Expr
from udsr_dsl.family.document import outlined
from udsr_dsl.family.protocol import Drawn, Judgement
from udsr_dsl.kernels.catalogue import Catalogue
from udsr_dsl.kernels.kernel import Kernel, node, text_of, tokens_of
from udsr_dsl.kernels.observations import Observations, bound_to, observe
from udsr_dsl.kernels.space import Space
from udsr_dsl.language.binding.kernels import KernelSpec
from udsr_dsl.language.bound import Column
from udsr_dsl.language.checking.columns import declared_columns
from udsr_dsl.language.checking.kernel_grammar import read_kernel_text, read_token
from udsr_dsl.language.spec import CheckedSpec

_SAMPLES = 5
_COUNTED = 400  # kernels of one length, at most
_READINGS = 2_000  # ways to give inputs to the kernels that name none


def restate(checked: CheckedSpec, source: Any) -> str:
    spec, table = bound_to(checked, source)
    data = observe(spec, table, 0) if table else None
    assumed = not data and not declared_columns(checked.program, "input")
    space = Space(spec)
    width = max((len(rule.text) for rule in spec.rules), default=0)
    limits = [f"after {spec.stop.seconds:g} s"] if spec.stop.seconds else []
    limits += [f"after {spec.stop.evaluations:,} evaluations"] if spec.stop.evaluations else []
    sections = {
        "Data": [
            *_columns(spec, data),
            *["These inputs are assumed. With a data file, every other column of numbers or dates is one."]
            * assumed,
        ],
        "Grammar": spec.grammar.lines,
        "Rules": [
            f"{rule.text:{width}}  ({Path(rule.span.file).name}:{rule.span.line})" for rule in spec.rules
        ],
        "Search": [
            "Gaussian-process kernels, scored by BIC",
            f"stops {', '.join(limits)}, or when it no longer improves",
        ],
        "Samples": [drawn.text for drawn in _drawn(space, _SAMPLES, np.random.default_rng(0))],
        "Size of the space": [_size(space)],
        "Notes": data.notes if data else (),
    }
    return outlined(sections)


def _columns(spec: KernelSpec, data: Observations | None) -> Iterator[str]:
    def line(role: str, column: Column, values: np.ndarray | None = None, is_date: bool = False) -> str:
        text = f"{role:6} {column.name}" + f' = "{column.header}"' * (column.header != column.name)
        text += f" : {column.unit.text}" * bool(column.unit.text)
        if values is None:
            return text
        ends = np.array([values.min(), values.max()])
        low, high = date_texts(ends) if is_date else (f"{end:.6g}" for end in ends)
        return f"{text}, from {low} to {high}"

    if spec.target:
        yield line("target", spec.target, data.rows.y if data else None)
    for position, column in enumerate(spec.inputs):
        yield line("input", column, *((data.rows.x[position], data.inputs[position].is_date) if data else ()))
    if spec.sigma:
        yield line("sigma", spec.sigma)
    if spec.holdout:
        yield spec.holdout.text
    if data:
        yield f"{len(data.rows.y):,} rows to fit"


def _size(space: Space) -> str:
    catalogue, total, longest = Catalogue(space, _COUNTED), 0, 0
    for kernels in catalogue.by_length():
        if not catalogue.complete:
            known = f"{total:,} with up to {longest} token{'s' * (longest > 1)}, and " * bool(total)
            return f"{known}too many kernels to list" + " beyond" * bool(total)
        total, longest = total + len(kernels), kernels[0].size if kernels else longest
    return f"{total:,} kernel{'s' * (total != 1)}"


def sample(checked: CheckedSpec, source: Any, count: int, rng: np.random.Generator) -> Iterator[Drawn]:
    return _drawn(Space(bound_to(checked, source)[0]), count, rng)


def _drawn(space: Space, count: int, rng: np.random.Generator) -> Iterator[Drawn]:
    catalogue = Catalogue(space)
    catalogue.require_any()
    for kernel in (catalogue.draw(rng) for _ in range(count)):
        yield Drawn(tokens_of(kernel, space.names), text_of(kernel, space.names))


def explain(checked: CheckedSpec, source: Any, text: str) -> Judgement:
    written, span = read_kernel_text(text)
    space = Space(bound_to(checked, source, written)[0])
    closest: tuple[Kernel, list[tuple[str, Span]]] | None = None
    for kernel in itertools.islice(_readings(written, span, space.spec.inputs), _READINGS):
        objections = [(f"breaks `{rule.text}`", rule.span) for rule in space.broken(kernel)]
        if not space.derives(kernel):
            objections.append(("the grammar does not derive it", space.spec.grammar.span))
        if closest is None or len(objections) < len(closest[1]):
            closest = kernel, objections
        if not objections:
            break
    assert closest is not None
    kernel, objections = closest
    remark = f"In canonical form: {text_of(kernel, space.names)}"
    return Judgement(tuple(tokens_of(kernel, space.names)), tuple(objections), (remark,))


def _readings(written: Expr, span: Span, inputs: Sequence[Column]) -> Iterator[Kernel]:
    symbols = {column.symbol: [column.name] for column in inputs}
    kind, columns, parts = read_token(written, span, [column.name for column in inputs], symbols)
    for column in columns:
        if not parts:
            yield node(kind, column)
            continue
        for first in _readings(parts[0], span, inputs):
            yield from (node(kind, column, [first, second]) for second in _readings(parts[1], span, inputs))
