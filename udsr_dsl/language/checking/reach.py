"""Refusing a spec whose leaves cannot supply the dimension that a formula must have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.expression.tree import Expr, Number, Symbol, walk, write_out
from udsr_dsl.language.bound import WHOLE, Hole, Kind, argument
from udsr_dsl.language.checking.consistency import Analysis
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.rules.kinds import ConstantsCarryUnits
from udsr_dsl.language.syntax.nodes import is_standing_linear
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, unknown
from udsr_dsl.units.system import Generators, working_unit


def check_reach(holes: Sequence[Hole], spans: Sequence[Span], analysis: Analysis, faults: Faults) -> None:
    """`spans` holds the place to blame for each hole."""
    by_name = {hole.name: hole for hole in holes}
    for hole, span in zip(holes, spans, strict=True):
        form = analysis.resolve(unknown(hole.name))
        # Holes that the model ties together, as in `?f(a) * ?g(b)`, must supply the dimension between them.
        partners = [by_name.get(name) for name in form.unknowns]
        together = [hole, *filter(None, partners)]
        if None in partners or any(map(_has_wildcard, together)):
            continue
        needed = Dimension(tuple(item for item in form.items if item[0] not in by_name))
        supplied = list(dict.fromkeys(found for one in together for found in _supplied(one, analysis)))
        if any(dimension.unknowns for dimension in supplied):
            continue
        if Generators(supplied).powers(needed) is None:
            faults.add(_unreachable(together, needed, supplied, span, analysis))
        elif is_standing_linear(hole.name) and not partners and not _has_term(hole, needed, analysis):
            message = f"this LINEAR must be {analysis.measures.spoken(needed)}, and none of its terms is"
            hint = "add such a term, multiply by a `param k : ?`, or add the rule `constants carry units`"
            faults.add(fault("unreachable-unit", message, span, hint))


def _has_wildcard(hole: Hole) -> bool:
    fitted = any(token.kind in (Kind.CONST, Kind.LINEAR) for token in hole.tokens)
    return fitted and any(isinstance(rule, ConstantsCarryUnits) for rule in hole.rules)


def _supplied(hole: Hole, analysis: Analysis) -> Iterator[Dimension]:
    """The dimension of every leaf, and of whatever stands inside a def or a term."""
    arguments = {argument(i): dimension for i, dimension in enumerate(hole.arguments)}
    named: dict[str, None] = {}
    inside: list[Expr] = []
    for token in hole.tokens:
        named[token.name] = None
        for node in (node for term in token.basis for node in walk(term)):
            if not isinstance(node, Number):
                named[node.name] = None
            elif node.dimension:
                inside.append(node)
    for name in named:
        definition = hole.definitions.get(name)
        inside += walk(definition.body) if definition else [Symbol(name)]
    for node in inside:
        if isinstance(node, Number):
            yield node.dimension or DIMENSIONLESS
        elif isinstance(node, Symbol):
            yield analysis.resolve(arguments.get(node.name, analysis.measures.dimension(node.name)))


def _has_term(linear: Hole, needed: Dimension, analysis: Analysis) -> bool:
    for term in linear.tokens[0].basis:
        try:
            found = analysis.fork().dimension(write_out(term, linear.definitions), linear.library_span)
        except SpecError:
            continue
        if found == needed:
            return True
    return False


def _unreachable(
    holes: Sequence[Hole], needed: Dimension, supplied: Sequence[Dimension], span: Span, analysis: Analysis
) -> SpecError:
    names = ["LINEAR" if is_standing_linear(hole.name) else hole.name for hole in holes]
    subject, leaves, where = " with ".join(f"`{name}`" for name in names), "its leaves", ""
    if names == [WHOLE.name]:
        subject, leaves = "the target", "the inputs, consts and params"
    elif "LINEAR" not in names:
        where = ", and pass it as an argument"
    missing = [base for base, _ in needed.items if not any(known.exponent(base) for known in supplied)]
    cause = f"nothing supplies {' or '.join(base[1:-1] for base in missing)}"
    if not missing:
        cause = f"no product of powers of {leaves} has that unit"
    unit = working_unit(needed, analysis.measures.system.coherent)
    hint = (
        f"declare a constant with units, such as `const c = 1 : {unit}` or `param k : ?`{where}; "
        "or let CONST and LINEAR take units with `constraints { constants carry units }`"
    )
    message = f"{subject} must be {analysis.measures.spoken(needed)}, but {cause}"
    return fault("unreachable-unit", message, span, hint)
