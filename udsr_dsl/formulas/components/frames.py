"""Scoring expressions as shapes: each with a fitted scale and offset, which it need not spell itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.formulas.space.space import Space

_FRAMES = ("+", "CONST", "*", "CONST"), ("*", "CONST")  # the tokens before a shape; units can bar an offset


def frames_of(space: Space) -> list[list[int]]:
    """A model sets its holes' scales itself."""
    usable = [frame for frame in _FRAMES if {*frame} <= {*space.names}]
    return [[*map(space.names.index, frame)] for frame in usable if not space.spec.equation.stated_model]


def score_shapes(context: Context, shapes: Population) -> Scored:
    """Each is scored, and shown to the archive, in the first frame that the rules allow, or else as it is."""
    space, bare = context.space, np.ones(shapes.size, bool)
    whole = Population(shapes.tokens.copy(), shapes.lengths.copy())
    for frame in frames_of(space):
        rows = np.flatnonzero(bare & (shapes.lengths + len(frame) <= space.width))
        tokens = np.hstack([np.full((len(rows), len(frame)), frame, np.int32), shapes.tokens[rows]])
        framed = Population(np.ascontiguousarray(tokens[:, : space.width]), shapes.lengths[rows] + len(frame))
        legal = space.admits(framed)
        (whole.tokens[rows[legal]], whole.lengths[rows[legal]]), bare[rows[legal]] = framed.take(legal), False
    return replace(context.score(whole), population=shapes)
