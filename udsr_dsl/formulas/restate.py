"""A compiled spec in plain words, for `udsr check`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.errors import Span
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Apply, Expr, Symbol
from udsr_dsl.family.document import outlined
from udsr_dsl.formulas.obstacles import turned_off
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import UNBOUNDED, BoundSpec, Column, Hole, Kind, Param, Range
from udsr_dsl.language.rules.primitives import DEFAULT_LENGTH
from udsr_dsl.language.rules.rule_set import RuleSet
from udsr_dsl.language.syntax.notation import text_of
from udsr_dsl.language.syntax.parser import grammar_folder
from udsr_dsl.units.dimensions import Equations, unknown
from udsr_dsl.units.system import Conversion, describe

_SAMPLES = 5
_TERMS_SHOWN = 10


def restate(space: Space, data: Dataset | None) -> str:
    return outlined(sections(space, data))


def sections(space: Space, data: Dataset | None) -> dict[str, Iterator[str]]:
    spec = space.spec
    sections = {
        "Data": _columns(spec, data),
        "Params": _params(spec),
        "Model": _model(spec),
        "Units": _units(spec),
    }
    for hole, rules in zip(spec.holes, space.rule_sets, strict=True):
        of = "" if spec.equation.stated_model is None else f" of {hole.name}"
        sections |= {f"Tokens{of}": _tokens(hole), f"Rules{of}": _rules(hole, rules)}
    sections |= {
        "Required": (f"{p.text}  ({_place(p.span)})" for p in spec.properties),
        "Held out": iter([f"{spec.holdout.text}  ({_place(spec.holdout.span)})"] if spec.holdout else []),
        "Search": _search(spec),
        "Turned off": (
            f"{what.rstrip(',')}: {why}" for what, why in turned_off(space, data.rows if data else None)
        ),
    }
    if spec.holes:
        drawn = space.sample(_SAMPLES, np.random.default_rng(0))
        sections["Size of the space"] = iter([_size(space)])
        sections["Samples"] = (sketch(space, drawn.expression(i)) for i in range(drawn.size))
    sections["Notes"] = iter((*(data.notes if data else ()), *spec.notes))
    return sections


def sketch(space: Space, tokens: Sequence[int]) -> str:
    """An expression as text, hole by hole, with CONST and LINEAR left unfitted."""
    stack: list[Expr] = []
    for token in (space.spec.tokens[i] for i in reversed(tokens)):
        args = tuple(stack.pop() for _ in range(token.arity))
        name = token.name
        enclosed = name.isidentifier() or (token.kind is Kind.KNOWN and not name.startswith("-"))
        stack.append(Apply(name, args) if args else Symbol(name if enclosed else f"({name})"))
    if space.spec.equation.stated_model is None:
        return text_of(stack[0])
    return "; ".join(f"{hole.name} = {text_of(stack.pop())}" for hole in space.spec.holes)


def _place(span: Span) -> str:
    path = Path(span.file)
    return f"{path.name if path.parent == grammar_folder() else span.file}:{span.line}"


def _declared(value: float, unit: Conversion) -> str:
    return f"{unit.declared(value):.4g}"


def _range(ends: Range | None, unit: Conversion) -> str:
    return "" if ends in (None, UNBOUNDED) else f" in {'..'.join(_declared(end, unit) for end in ends or ())}"


def _unit(unit: Conversion) -> str:
    return f" : {unit.text}" + f" ({unit.in_si})" * (unit.in_si != unit.text) if unit.text else ""


def _columns(spec: BoundSpec, data: Dataset | None) -> Iterator[str]:
    def line(role: str, column: Column, values: np.ndarray | None = None) -> str:
        header, unit = f' = "{column.header}"' * (column.header != column.name), column.unit
        ends = () if values is None else (_declared(values.min(), unit), _declared(values.max(), unit))
        extent = f", from {' to '.join(ends)}" * bool(ends)
        return f"{role:6} {column.name}{header}{_unit(unit)}{_range(column.range, unit)}{extent}"

    if spec.equation.target:
        yield line("target", spec.equation.target, data.target if data else None)
    for column in spec.inputs:
        yield line("input", column, data.inputs[column.name] if data else None)
    others = {"sigma": spec.equation.sigma, "weight": spec.equation.weight, "group": spec.group}
    yield from (line(role, column) for role, column in others.items() if column)
    yield from (f"{line('sigma', column)} of {name}" for name, column in spec.input_sigmas.items())
    equation = spec.equation
    extras = ["scatter"] * equation.with_scatter + ["outliers"] * equation.with_outliers
    if equation.noise != "gaussian" or extras:
        yield (
            f"noise  {'auto' if equation.chooses_noise else equation.noise}"
            + f" with {', '.join(extras)}" * bool(extras)
        )
    if data:
        yield f"{data.rows:,} rows" + f" in {len(data.labels):,} groups" * bool(data.labels)
    elif spec.assumed_inputs:
        yield "These inputs are assumed. With a data file, every other numeric column is an input."


def _params(spec: BoundSpec) -> Iterator[str]:
    def unit(param: Param) -> str:
        if not param.infer_unit:
            return _unit(param.unit)
        if param.unit.dimension.unknowns:
            return " : ? (each formula settles it)"
        return f" : ? (inferred as {describe(param.unit.dimension, spec.units)})"

    for param in spec.params:
        start = "" if param.start is None else f" = {_declared(param.start, param.unit)}"
        prior = f" +- {param.prior / param.unit.scale:.4g}" if param.prior else ""
        bounds, grouped = _range(param.range, param.unit), " per group" * param.per_group
        yield f"{param.name}{start}{prior}{unit(param)}{bounds}{grouped}"


def _model(spec: BoundSpec) -> Iterator[str]:
    if spec.equation.stated_model and spec.equation.stated_left:
        yield f"{text_of(spec.equation.stated_left)} = {text_of(spec.equation.stated_model)}"
    yield from (f"guess {guess.text}" for guess in spec.guesses)


def _units(spec: BoundSpec) -> Iterator[str]:
    if not spec.units:
        return
    yield "every formula is dimensionally consistent"
    yield "working units: " + (", ".join(unit.text for unit in spec.units.system) or "none")
    relations = Equations(spec.units.relations, lambda name: not name.startswith("?"))
    for hole in spec.holes if spec.equation.stated_model else ():
        form = relations.resolve(unknown(hole.name))
        yield f"{hole.name} " + (
            "has a unit that each formula settles" if form.unknowns else f"is in {describe(form, spec.units)}"
        )


def _tokens(hole: Hole) -> Iterator[str]:
    yield "operators: " + (" ".join(token.name for token in hole.tokens if token.arity) or "none")
    yield "leaves:    " + " ".join(token.name.replace(" ", "") for token in hole.tokens if not token.arity)
    for token in hole.tokens:
        bounds = _range(token.range, Conversion())
        if token.kind is not Kind.ARGUMENT and (definition := hole.definitions.get(token.name)):
            parameters = f"({', '.join(definition.parameters)})" if definition.parameters else ""
            yield f"{token.name}{parameters} = {to_text(definition.body)}"
        elif token.kind is Kind.LINEAR:
            terms = [*map(to_text, token.basis[:_TERMS_SHOWN]), *["..."] * (len(token.basis) > _TERMS_SHOWN)]
            most = token.max_terms or len(token.basis)
            limit = f"up to {most} of " * (most < len(token.basis))
            coefficients = f", with coefficients{bounds}" * bool(bounds)
            yield f"LINEAR sums {limit}{len(token.basis):,} terms{coefficients}: {', '.join(terms)}"
        elif bounds:
            yield f"CONST is{bounds}"


def _rules(hole: Hole, rules: RuleSet) -> Iterator[str]:
    lines = [(rule.text, rule.span) for rule in hole.rules]
    lines += [("the grammar", hole.grammar.span)] if hole.grammar else []
    width = max((len(text) for text, _ in lines), default=0)
    yield from (f"{text:{width}}  ({_place(span)})" for text, span in lines)
    if not rules.range("length"):
        yield f"length 1..{DEFAULT_LENGTH}, by default"


def _search(spec: BoundSpec) -> Iterator[str]:
    if not spec.holes:
        return
    pipeline = spec.pipeline
    if not pipeline.dsr:
        source = "the pre-trained controller" if pipeline.pretrained else "the priors"
        yield f"samples come from {source}, without learning"
    for name, settings in dataclasses.asdict(pipeline).items():
        if name == "pretrained" and settings:
            yield f"pretrained, with {_weights(settings['path'])}"
        elif settings is not None:
            yield f"{name}({', '.join(f'{key} = {value}' for key, value in settings.items())})"
    limits = [f"after {spec.stop.seconds:g} s"] if spec.stop.seconds else []
    limits += [f"after {spec.stop.evaluations:,} evaluations"] if spec.stop.evaluations else []
    yield f"stops {', '.join(limits)}, or at an exact fit"


def _weights(path: str) -> str:
    from udsr_dsl.formulas.components.pretrained.weights import read_weights

    weights = read_weights(path)
    runs = ", then ".join(f"{run.get('done')} steps of {run.get('objective')}" for run in weights.history)
    return f"{f'the weights in {path}' if path else 'the shipped weights'} ({weights.hidden} units; {runs})"


def _size(space: Space) -> str:
    census = space.census()
    if census.expressions:
        return f"{census.expressions.size:,} expression{'s' * (census.expressions.size != 1)}"
    if census.logarithm < 0:
        return "too tightly constrained to estimate"
    if census.logarithm < 7:
        return f"about {float(f'{10**census.logarithm:.1g}'):,.0f} expressions"
    return f"about 1e{census.logarithm:.0f} expressions"
