"""What rules compile to. The masks of formulas and the plain check on a tree read nothing else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from udsr_dsl.language.rules.trees import Names, Tree

MAX_LENGTH = 200  # the longest formula there can be, and what `inf` means as an upper end
DEFAULT_LENGTH = 30  # tokens, without a `length` rule


@dataclass(frozen=True)
class Ban:
    """No token of `names`, or with `only` no other, may stand where this ban is in force.

    It comes into force at the root, in the arguments of the operators in `under`, in the given (operator,
    argument) `slots`, or after a sibling in `after`. An `inherited` ban passes down to all that is beneath,
    unless an operator in `lifted_by` intervenes. With `while_after`, it lapses as soon as an earlier sibling
    is not among those names. A ban `for_fitting` serves the fit of the tokens, and spares the printed form.
    """

    names: Names
    only: bool = False
    at_root: bool = False
    under: Names = frozenset()
    slots: frozenset[tuple[str, int]] = frozenset()
    after: Names = frozenset()
    inherited: bool = False
    lifted_by: Names = frozenset()
    while_after: Names | None = None
    for_fitting: bool = False


@dataclass(frozen=True)
class Limit:
    """A range for a tree's length, for its depth, or for how many of its tokens are among some names."""

    of: Literal["length", "depth"] | Names
    low: int
    high: int

    def measure(self, tree: Tree) -> int:
        if isinstance(self.of, str):
            return tree.depth if self.of == "depth" else tree.tokens_among(None)
        # A count has no upper end at `MAX_LENGTH`: a formula put together from parts may be longer.
        return min(MAX_LENGTH, tree.tokens_among(self.of))

    def holds(self, tree: Tree, growing: bool) -> bool:
        return (0 if growing else self.low) <= self.measure(tree) <= self.high


@dataclass(frozen=True)
class Rivals:
    """Two sets of tokens that may not both occur."""

    one: Names
    other: Names

    def holds(self, tree: Tree, growing: bool) -> bool:
        return not (tree.tokens_among(self.one) and tree.tokens_among(self.other))


@dataclass(frozen=True)
class Bias:
    """From the names and the arities of a library's tokens, a logit to add to each."""

    logits: Callable[[Sequence[str], np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Aim:
    """The length that sampling steers towards."""

    length: int


Primitive = Ban | Limit | Rivals | Bias | Aim
