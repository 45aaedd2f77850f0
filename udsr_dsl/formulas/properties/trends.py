"""What a formula's structure shows at a glance: its bounds over a box, and which way each input moves it.

One pass settles the sign and the monotonicity of most laws, where a search for counterexamples takes many.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.derivatives import ONE, partial
from udsr_dsl.expression.operators import JUMPS
from udsr_dsl.expression.records import OPERANDS
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, fold
from udsr_dsl.formulas.properties.intervals import Arithmetic, Boxes, Interval, enclose


class Outline(NamedTuple):
    """For each input that it holds, a trend is 1 if it never falls, -1 if it never rises, and else 0."""

    bounds: Interval
    trends: dict[str, int]


def outline(expr: Expr, box: Boxes, outward: bool) -> Outline:
    """It says nothing unless the bounds are `defined`. Rounded `outward`, it is a proof."""
    arithmetic = Arithmetic(outward)

    def leaf(node: Number | Symbol) -> Outline:
        if isinstance(node, Symbol) and node != PI:
            return Outline(Interval(box[node.name], False, True), {node.name: 1})
        return Outline(enclose(node, {}), {})

    def step(node: Apply, args: list[Outline]) -> Outline:
        operands = [arg.bounds for arg in args]
        letters = dict(zip(OPERANDS, operands, strict=False), y=arithmetic.apply(node, operands))

        def letter(part: Number | Symbol) -> Interval:
            return letters[part.name] if isinstance(part, Symbol) and part != PI else enclose(part, {})

        trends: dict[str, int] = {}
        for side, arg in enumerate(args):
            slope = ONE if node.name in JUMPS else partial(node.name, side)  # every jump is upward
            sign = sign_of(fold(slope, letter, arithmetic.apply)) if arg.trends else 0
            for name, trend in arg.trends.items():
                trends[name] = sign * trend if trends.get(name, sign * trend) == sign * trend else 0
        return Outline(letters["y"], trends)

    return fold(expr, leaf, step)


def sign_of(bounds: Interval) -> int:
    """1 if it is never negative, -1 if it is never positive, and else 0."""
    if not np.all(bounds.defined):
        return 0
    return 1 if bounds.low[0] >= 0 else -1 if bounds.high[0] <= 0 else 0
