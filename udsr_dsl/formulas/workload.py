"""Refusing a search that is too large for the fitting kernels, or for its time limit."""

from __future__ import annotations

import math

from udsr_dsl.errors import fault
from udsr_dsl.language import limits
from udsr_dsl.language.bound import BoundSpec


def require_feasible(spec: BoundSpec, seconds: float | None) -> None:
    """Laying out a basis and verifying a formula cannot be cut short, so each must fit into the time."""
    if not spec.holes:
        return
    if len(spec.params) > limits.MAX_SEARCHED_PARAMS:
        message = f"a search has {len(spec.params)} params, and the limit is {limits.MAX_SEARCHED_PARAMS}"
        hint = "use `CONST`, `LINEAR` or a param `per group` for numbers that need no name"
        raise fault("too-large", message, spec.params[limits.MAX_SEARCHED_PARAMS].span, hint)
    if not seconds:
        return
    terms = [token.span for token in spec.tokens for _ in token.basis]
    properties = [one.span for one in spec.properties]
    for spans, what, quick, rate in (
        ([one.span for one in spec.inputs], "inputs", limits.QUICK_INPUTS, limits.INPUTS_PER_SECOND),
        (terms, "terms in its bases", limits.QUICK_TERMS, limits.TERMS_PER_SECOND),
        (properties, "required properties", limits.QUICK_PROPERTIES, limits.PROPERTIES_PER_SECOND),
    ):
        if len(spans) > (limit := max(quick, int(rate * seconds))):
            message = f"this spec has {len(spans):,} {what}, and the limit for {seconds:g} s is {limit:,}"
            hint = f"use fewer, allow {math.ceil(len(spans) / rate)} s or more, or stop by `--evaluations`"
            raise fault("too-large", message, spans[limit], hint)
