"""A spec of differential equations in plain words, for `udsr check`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from udsr_dsl.dynamics.courses import Courses
from udsr_dsl.expression.printing import to_text
from udsr_dsl.family.document import outlined
from udsr_dsl.language.binding.dynamics import BoundDynamics
from udsr_dsl.language.bound import UNBOUNDED, Column, Hole, Param
from udsr_dsl.language.checking.dynamics import PRIME
from udsr_dsl.language.syntax.notation import text_of


def restate(bound: BoundDynamics, courses: Courses | None, notes: Sequence[str]) -> str:
    spec = bound.spec
    sections = {
        "Data": _columns(bound, courses),
        "Params": (_quantity(one) + " per group" * one.per_group for one in spec.params),
        "Equations": _equations(bound),
        "Start": _starts(bound),
        "Units": iter(["every equation is dimensionally consistent"] * bool(spec.units)),
        **{f"Search for {_name(hole)}": _hole(hole) for hole in spec.holes},
        "Required": iter(
            dict.fromkeys([*(p.text for p in spec.properties), *(c.text for c in bound.conserved)])
        ),
        "Held out": iter([spec.holdout.text] if spec.holdout else []),
        "Notes": iter((*notes, *spec.notes)),
    }
    return outlined(sections)


def _quantity(one: Column | Param) -> str:
    unit, ends = one.unit, one.range or UNBOUNDED
    spelt = f" : {unit.text}" + f" ({unit.in_si})" * (unit.in_si not in ("", unit.text)) if unit.text else ""
    return (
        one.name
        + spelt
        + f" in {unit.declared(ends[0]):.4g}..{unit.declared(ends[1]):.4g}" * (ends != UNBOUNDED)
    )


def _columns(bound: BoundDynamics, courses: Courses | None) -> Iterator[str]:
    lines = [
        ("time", bound.time),
        *(("state" if one in bound.measured else "hidden", one) for one in bound.states),
    ]
    lines += [("target", one) for one in bound.measured if one not in bound.states]
    lines += [*(("input", one) for one in bound.inputs), *(("sigma", one) for one in bound.sigmas.values())]
    for role, column in (*lines, *([("group", bound.group)] if bound.group else [])):
        is_renamed = role != "hidden" and column.header != column.name
        yield f"{role:6} {_quantity(column)}" + f', from "{column.header}"' * is_renamed
    noise = "chosen by the run" if bound.chooses_noise else bound.rates[0].noise
    yield "fitted by the plain sum of squares" if bound.is_plain else f"noise  {noise}"
    if courses:
        count = len(courses.labels)
        yield f"{len(courses.cells[0]):,} measured values in {count:,} trajector{'ies' if count > 1 else 'y'}"


def _equations(bound: BoundDynamics) -> Iterator[str]:
    for one in (*bound.rates, *bound.targets):
        assert one.stated_left is not None
        assert one.stated_model is not None
        left, right = text_of(one.stated_left), text_of(one.stated_model)
        yield f"{left} is searched for" if right.startswith(f"?{left}(") else f"{left} = {right}"
    for name, models in bound.guesses.items():
        yield f"guess {name}: " + "; ".join(f"{left} = {to_text(right)}" for left, right in models.items())


def _starts(bound: BoundDynamics) -> Iterator[str]:
    time = bound.start_time
    yield "at the first row" if time is None else f"at {bound.time.name} = {bound.time.unit.declared(time):g}"
    for column in (*bound.states, *bound.slopes.values()):
        yield f"{column.name} is {'given' if column.name in bound.starts else 'fitted'}"


def _name(hole: Hole) -> str:
    return hole.name[1:] if hole.name.endswith(PRIME) else hole.name


def _hole(hole: Hole) -> Iterator[str]:
    yield "operators: " + (" ".join(token.name for token in hole.tokens if token.arity) or "none")
    yield "leaves:    " + " ".join(token.name.replace(" ", "") for token in hole.tokens if not token.arity)
    yield "rules:     " + "; ".join(
        [*(rule.text for rule in hole.rules), *["the grammar"] * bool(hole.grammar)]
    )
