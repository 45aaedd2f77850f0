"""Refusing a search that is too large for the fitting kernels, or would grossly overrun its time limit."""

from __future__ import annotations

import math

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.tree import Apply, Expr
from udsr_dsl.formulas.fitting.workspace import MAX_OUTPUTS, MAX_SLOTS
from udsr_dsl.formulas.properties.penalties import expressions_of
from udsr_dsl.language import limits
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.language.properties import Curved, Monotone

_Item = tuple[Span | None, bool]  # its place, and whether it is dear
_FEW_LINES = 24  # are checked within the time that is kept for tidying


def require_feasible(spec: BoundSpec, seconds: float | None) -> None:
    """Laying out a basis and verifying a formula cannot be cut short, so each must fit into the time."""
    sizes = [(_lines(spec), "lines of `require`", limits.LINES if spec.holes else limits.LINES_OF_A_FIT)]
    if spec.holes:
        _require_room(spec)
        terms = [(token.span, _is_wave(term)) for token in spec.tokens for term in token.basis]
        sizes += [
            ([(one.span, False) for one in spec.inputs], "inputs", limits.INPUTS),
            ([(one.span, False) for one in spec.params], "params", limits.PARAMS),
            (terms, "terms in its bases", limits.TERMS),
        ]
    for items, what, (always, rate) in sizes:
        if seconds and (size := _size(items)) > (limit := max(always, int(rate * seconds))):
            counted = f", which count as {size:,}" * (size > len(items))
            message = f"there are {len(items):,} {what}{counted}; the limit for {seconds:g} s is {limit:,}"
            hint = f"use fewer, allow {math.ceil(size / rate)} s or more, or stop by `--evaluations`"
            raise fault("too-large", message, items[-1][0], hint)


def usable_seconds(spec: BoundSpec, seconds: float) -> float:
    """Many lines of `require` keep up to half of a time limit, for the checks that follow its end."""
    return max(seconds / 2, seconds - max(0, _size(_lines(spec)) - _FEW_LINES) / limits.LINES.per_second / 2)


def _size(items: list[_Item]) -> int:
    return sum(limits.DEAR if is_dear else 1 for _, is_dear in items)


def _is_wave(term: Expr) -> bool:
    return isinstance(term, Apply) and term.name in ("sin", "cos")


def _lines(spec: BoundSpec) -> list[_Item]:
    """A line about many inputs counts once, since a formula holds few of them."""
    return list({one.span: isinstance(one, Monotone | Curved) for one in spec.properties}.items())


def _require_room(spec: BoundSpec) -> None:
    if len(spec.params) >= MAX_SLOTS:
        message = f"a search has {len(spec.params)} params, and the limit is {MAX_SLOTS - 1}"
        hint = "use `CONST`, `LINEAR` or a param `per group` for numbers that need no name"
        raise fault("too-large", message, spec.params[MAX_SLOTS - 1].span, hint)
    watched: set[Expr] = set()
    for one in spec.properties:
        watched.update(expressions_of(one))
        if len(watched) > MAX_OUTPUTS:
            message = f"this line passes a search's limit of {MAX_OUTPUTS} different formulas in `require`"
            raise fault("too-large", message, one.span, "leave out the lines that others imply")
