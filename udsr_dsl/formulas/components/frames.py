"""Scoring expressions as shapes: each in a frame of tokens that it need not find itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.formulas.space.space import Space

# The tokens before a shape, and others in case the rules or the units bar those. KNOWN is a formula's.
KNOWN = "?"
SCALED = ("+", "CONST", "*", "CONST"), ("*", "CONST")
AS_TERM = ("+", KNOWN, "*", "CONST"), ("+", KNOWN)
AS_FACTOR = (("*", KNOWN),)


def frames_of(
    space: Space, patterns: Sequence[Sequence[str]] = SCALED, known: Sequence[int] = ()
) -> list[list[int]]:
    """None under a model, which frames its holes itself."""
    if space.spec.equation.stated_model:
        return []
    tokens = {name: [t] for t, name in enumerate(space.names)} | {KNOWN: [*known]}
    return [[t for name in names for t in tokens[name]] for names in patterns if {*names} <= {*tokens}]


def score_shapes(context: Context, frames: Sequence[Sequence[int]], shapes: Population) -> Scored:
    """Each is scored, and shown to the archive, in the first frame that the rules allow, or else as it is."""
    space, bare = context.space, np.ones(shapes.size, bool)
    whole = Population(shapes.tokens.copy(), shapes.lengths.copy())
    for frame in frames:
        rows = np.flatnonzero(bare & (shapes.lengths + len(frame) <= space.width))
        tokens = np.hstack([np.full((len(rows), len(frame)), frame, np.int32), shapes.tokens[rows]])
        framed = Population(np.ascontiguousarray(tokens[:, : space.width]), shapes.lengths[rows] + len(frame))
        legal = space.admits(framed)
        (whole.tokens[rows[legal]], whole.lengths[rows[legal]]), bare[rows[legal]] = framed.take(legal), False
    return replace(context.score(whole), population=shapes)
