"""The spec of a sub-problem, and which of the whole's rules bind it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from udsr_dsl.expression.tree import PI, Expr, Number, Symbol, call, substitute, walk, write_out
from udsr_dsl.formulas.space.signatures import carries_units
from udsr_dsl.language.bound import WHOLE, BoundSpec, Hole, Kind, Token
from udsr_dsl.language.rules.kinds import FITTED, Length
from udsr_dsl.units.system import Conversion


def obstacle(spec: BoundSpec) -> str | None:
    """What a spec states that parts found separately could not be held to."""
    params = {param.name for param in spec.params}
    for hole in spec.holes:
        bodies = (definition.body for definition in hole.definitions.values())
        if any(token.kind is Kind.PARAM for token in hole.tokens) or params & set().union(
            *map(symbols, bodies)
        ):
            return "separate searches cannot share a `param`"
        if spec.units and carries_units(hole):
            return "with `constants carry units`, the dimensions of the parts are unknown"
    return None


def symbols(expr: Expr) -> set[str]:
    return {node.name for node in walk(expr) if isinstance(node, Symbol) and node != PI}


def part_spec(
    spec: BoundSpec, columns: Mapping[str, Expr], members: Mapping[str, Collection[str]]
) -> BoundSpec:
    """The same search over these columns, without units. `members` are the inputs that went into each."""
    hole = spec.holes[0]
    plain = {name for name, expr in columns.items() if expr == Symbol(name)}
    tokens = tuple(_tokens(hole, {column.name for column in spec.inputs}, plain, members))
    names = frozenset(columns)
    rules = tuple(filter(None, (rule.for_part(names, names - plain) for rule in hole.rules)))
    return replace(
        spec.with_equation(sigma=None, weight=None, noise="gaussian"),
        inputs=tuple(replace(c, unit=Conversion(), range=None) for c in spec.inputs if c.name in columns),
        holes=(replace(hole, tokens=tokens, rules=rules),),
        pipeline=replace(spec.pipeline, aif=None, settle=None),
        group=None,
        units=None,
        properties=(),
        guesses=(),
    )


def shapes_spec(spec: BoundSpec, length: int, offset: bool) -> BoundSpec:
    """Short formulas without fitted numbers, in a model that scales them, and with `offset` shifts them."""
    hole, number = spec.holes[0], Symbol("CONST")
    shorter = Length(1, length, span=hole.library_span, text=f"length 1..{length}")
    rules = (*(rule for rule in hole.rules if not rule.binds_parts), shorter)
    tokens = tuple(token for token in hole.tokens if token.name not in FITTED)
    scaled = call("*", number, WHOLE)
    model = call("+", scaled, number) if offset else scaled
    return replace(spec.with_equation(model=model), holes=(replace(hole, tokens=tokens, rules=rules),))


def _tokens(
    hole: Hole, inputs: set[str], plain: set[str], members: Mapping[str, Collection[str]]
) -> Iterator[Token]:
    def usable(expr: Expr, allowed: set[str]) -> bool:
        written = write_out(expr, hole.definitions)
        dimensioned = any(isinstance(node, Number) and node.dimension for node in walk(written))
        return not dimensioned and symbols(written) & inputs <= allowed

    for token in hole.tokens:
        if token.kind is Kind.LINEAR:
            alike = plain | {name for name in members if _treated_alike(token, name, members[name])}
            basis = tuple(t for t in token.basis if usable(t, alike if symbols(t) <= inputs else plain))
            yield from [replace(token, basis=basis)] * bool(basis)
        elif token.kind is Kind.INPUT:
            yield from [token] * (token.name in members)
        elif not (definition := hole.definitions.get(token.name)) or usable(
            definition.body, plain | set(definition.parameters)
        ):
            yield token


def _treated_alike(linear: Token, name: str, members: Collection[str]) -> bool:
    """Whether a basis has the same terms in each of these inputs, and so extends to their combination."""

    def terms(member: str) -> set[Expr]:
        return {
            substitute(term, {member: Symbol(name)}) for term in linear.basis if symbols(term) == {member}
        }

    return all(terms(member) == terms(name) for member in members)
