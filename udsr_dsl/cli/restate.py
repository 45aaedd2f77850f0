"""A compiled spec in plain words, for `udsr check`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Apply, Expr, Symbol
from udsr_dsl.language import rules as r
from udsr_dsl.language.bound import BoundSpec, Column, Kind

if TYPE_CHECKING:
    from udsr_dsl.space.space import Space

_SAMPLES = 5
_TERMS_SHOWN = 10


def restate(space: Space, data: Dataset | None) -> str:
    spec = space.spec
    drawn = space.sample(_SAMPLES, np.random.default_rng(0))
    sections = {
        "Data": _columns(spec, data),
        "Tokens": _tokens(spec),
        "Rules": _rules(space),
        "Search": _search(spec),
        "Size of the space": [_size(space)],
        "Samples": [sketch(space, drawn.expression(i)) for i in range(drawn.size)],
    }
    return "\n".join(
        f"{title}\n" + "".join(f"  {line}\n" for line in lines) for title, lines in sections.items()
    )[:-1]


def sketch(space: Space, tokens: Sequence[int]) -> str:
    """An expression as text, with CONST and LINEAR left unfitted."""
    stack: list[Expr] = []
    for token in (space.spec.tokens[i] for i in reversed(tokens)):
        args = tuple(stack.pop() for _ in range(token.arity))
        negative = token.name.startswith("-") and not args
        stack.append(
            Apply(token.name, args) if args else Symbol(f"({token.name})" if negative else token.name)
        )
    return to_text(stack[0])


def _columns(spec: BoundSpec, data: Dataset | None) -> Iterator[str]:
    def line(role: str, column: Column, values: np.ndarray | None) -> str:
        header = f' = "{column.header}"' if column.header != column.name else ""
        extent = f", from {values.min():.4g} to {values.max():.4g}" if values is not None else ""
        return f"{role:6} {column.name}{header}{extent}"

    if spec.target:
        yield line("target", spec.target, data.target if data else None)
    for column in spec.inputs:
        yield line("input", column, data.inputs[column.name] if data else None)
    if data:
        yield f"{data.rows:,} rows"
    elif spec.assumed_inputs:
        yield "These inputs are assumed. With a data file, every other numeric column is an input."


def _tokens(spec: BoundSpec) -> Iterator[str]:
    yield "operators: " + (" ".join(token.name for token in spec.tokens if token.arity) or "none")
    yield "leaves:    " + " ".join(token.name for token in spec.tokens if not token.arity)
    for token in spec.tokens:
        if definition := spec.definitions.get(token.name):
            parameters = f"({', '.join(definition.parameters)})" if definition.parameters else ""
            yield f"{token.name}{parameters} = {to_text(definition.body)}"
        elif token.kind is Kind.LINEAR:
            terms = [*map(to_text, token.basis[:_TERMS_SHOWN]), *["..."] * (len(token.basis) > _TERMS_SHOWN)]
            limit = f"up to {token.max_terms} of " if token.max_terms else ""
            yield f"LINEAR sums {limit}{len(token.basis):,} terms: {', '.join(terms)}"


def _rules(space: Space) -> Iterator[str]:
    width = max((len(rule.text) for rule in space.spec.rules), default=0)
    for rule in space.spec.rules:
        yield f"{rule.text:{width}}  ({rule.span.file}:{rule.span.line})"
    if not any(isinstance(rule, r.Length) for rule in space.spec.rules):
        yield f"length 1..{space.width}, by default"


def _search(spec: BoundSpec) -> Iterator[str]:
    if not spec.pipeline.dsr:
        yield "samples come from the priors, without learning"
    for name, settings in dataclasses.asdict(spec.pipeline).items():
        if settings:
            yield f"{name}({', '.join(f'{key} = {value}' for key, value in settings.items())})"
    limits = [f"after {spec.stop.seconds:g} s"] if spec.stop.seconds else []
    limits += [f"after {spec.stop.evaluations:,} evaluations"] if spec.stop.evaluations else []
    yield f"stops {', '.join(limits)}, or at an exact fit"


def _size(space: Space) -> str:
    logarithm, exact = space.census()
    if exact:
        return f"{round(10**logarithm):,} expressions" if round(10**logarithm) > 1 else "1 expression"
    if logarithm < 0:
        return "too tightly constrained to estimate"
    return (
        f"about {float(f'{10**logarithm:.1g}'):,.0f} expressions"
        if logarithm < 7
        else f"about 1e{logarithm:.0f} expressions"
    )
