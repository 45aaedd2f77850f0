"""What each token does to units, worked out from its definition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from udsr_dsl.expression.analysis import dimension_of
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, write_out
from udsr_dsl.language.bound import BoundSpec, Column, Hole, Kind, Param, Token, argument
from udsr_dsl.language.rules import kinds as r
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, Equations, as_exponent, operand, unknown


@dataclass(frozen=True)
class Signature:
    """Forms over a token's operands and the `?` params: its dimension, and those that must vanish.

    A `result` of None is whatever the place needs, within `terms` if there are any: these hold the dimension
    of each term of a LINEAR, or None for a term that cannot be used. `exponent` is the power that a number
    stands for. For `^`, `raises` lists those of the library, which alone can raise a dimensioned base.
    """

    arity: int
    result: Dimension | None = DIMENSIONLESS
    zeros: tuple[Dimension, ...] = ()
    terms: tuple[Dimension | None, ...] = ()
    exponent: Fraction | None = None
    raises: tuple[Fraction, ...] = ()

    @property
    def domain(self) -> list[Dimension]:
        return [term for term in dict.fromkeys(self.terms) if term is not None]

    @property
    def usable(self) -> bool:
        return Equations(self.zeros).consistent and bool(self.domain or not self.terms)


def signatures(spec: BoundSpec) -> list[Signature]:
    """One for each token, then one for the model, whose operands are its holes."""
    if spec.units is None:
        return [*(Signature(token.arity) for token in spec.tokens), Signature(len(spec.holes))]
    operands = {hole.name: operand(i) for i, hole in enumerate(spec.holes)}
    relations = tuple(
        Dimension.of({operands.get(name, name): power for name, power in relation.items})
        for relation in spec.units.relations
    )
    found = [signature for hole in spec.holes for signature in _hole_signatures(spec, hole)]
    return [*found, Signature(len(spec.holes), zeros=relations)]


def named_dimensions(spec: BoundSpec) -> dict[str, Dimension]:
    quantities: list[Column | Param] = [*spec.inputs, *spec.params]
    return {quantity.name: quantity.unit.dimension for quantity in quantities}


def carries_units(hole: Hole) -> bool:
    return any(isinstance(rule, r.ConstantsCarryUnits) for rule in hole.rules)


def _hole_signatures(spec: BoundSpec, hole: Hole) -> Iterator[Signature]:
    named = named_dimensions(spec) | {argument(i): form for i, form in enumerate(hole.arguments)}

    def analysed(expr: Expr, arity: int = 0) -> Signature:
        zeros: list[Dimension] = []
        result = dimension_of(
            write_out(expr, hole.definitions),
            lambda node: named[node.name] if node.name in named else unknown(node.name),
            lambda _, one, other: zeros.append(one - other),
        )
        return Signature(arity, result, tuple(filter(None, zeros)))

    def term_dimension(term: Expr) -> Dimension | None:
        found = analysed(term)
        return None if found.result is None or found.zeros or found.result.unknowns else found.result

    has_power = any(token.name == "^" for token in hole.tokens)

    def known(token: Token) -> Signature:
        named_const = token.name in hole.definitions
        result = analysed(Symbol(token.name) if named_const else Number(token.value)).result
        return Signature(0, result, exponent=as_exponent(token.value) if has_power and not result else None)

    exponents = (known(token).exponent for token in hole.tokens if token.kind is Kind.KNOWN)
    raises = tuple(dict.fromkeys(power for power in exponents if power is not None))
    for token in hole.tokens:
        if token.kind in (Kind.CONST, Kind.LINEAR) and carries_units(hole):
            yield Signature(0, None)
        elif token.kind is Kind.CONST:
            yield Signature(0)
        elif token.kind is Kind.LINEAR:
            yield Signature(0, None, terms=tuple(map(term_dimension, token.basis)))
        elif token.kind is Kind.KNOWN:
            yield known(token)
        elif token.name == "^" and any(raises):
            yield Signature(2, None, (unknown(operand(1)),), raises=raises)
        elif token.arity:
            operands = tuple(Symbol(operand(i)) for i in range(token.arity))
            yield analysed(Apply(token.name, operands), token.arity)
        else:
            yield analysed(Symbol(token.name))


def is_consistent(
    table: Sequence[Signature], tokens: Sequence[int], fixed: Sequence[Dimension | None]
) -> bool:
    """Whether a whole expression's units can agree. `fixed` gives a position's dimension, where it is set.

    It is the plain counterpart of the compiled check, for one choice of the dimension of each LINEAR.
    """
    equations, stack = Equations(), list[tuple[Dimension, Fraction | None]]()
    for t, token in reversed(list(enumerate([len(table) - 1, *tokens], -1))):
        signature = table[token]
        args = [stack.pop() for _ in range(signature.arity)]
        given = Equations(
            (unknown(operand(i)) - form for i, (form, _) in enumerate(args)),
            lambda name: name.startswith("@"),
        )
        zeros, result = list(map(given.resolve, signature.zeros)), unknown(f"#{t}")
        if signature.raises:
            zeros += [args[0][0]] * (args[1][1] is None)
            result = args[0][0] * (args[1][1] or 0)
        elif signature.result is not None:
            result = given.resolve(signature.result)
        elif (chosen := fixed[t]) is not None:
            result = chosen
        if not all(map(equations.require, zeros)):
            return False
        stack.append((result, signature.exponent))
    return True
