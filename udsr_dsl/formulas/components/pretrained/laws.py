"""Random expressions with the statistics of physical laws: products of small powers, and few functions.

The priors of a spec draw each token almost on its own, so their expressions repeat some inputs, omit others
and nest functions freely. A law has each input about once. Only the odds in `tuning` say what one looks like.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.pretrained import tuning
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import Kind

Names = list[str]  # of tokens, in pre-order
_Option = TypeVar("_Option")


def sample_laws(space: Space, tries: int, rng: np.random.Generator) -> Population:
    """Those of `tries` laws, with one tree for each hole, that the library can write and the rules admit."""
    holes = [{space.names[t]: t for t in hole} for hole in space.holes]
    kinds, known = (Kind.INPUT, Kind.FEATURE, Kind.ARGUMENT), space.spec.tokens
    writers = [
        _Writer(hole, [name for name, t in hole.items() if known[t].kind in kinds], rng) for hole in holes
    ]
    laws = (
        [hole.get(name, -1) for hole, writer in zip(holes, writers, strict=True) for name in writer.law()]
        for _ in range(tries)
    )
    drawn = Population.of([law for law in laws if -1 not in law and len(law) <= space.width], space.width)
    return drawn.take(space.admits(drawn))


def _joined(operator: str, operands: Sequence[Names]) -> Names:
    """Nested to the right, where the controller sees each operand as the sibling of the next."""
    return [*chain.from_iterable([operator, *operand] for operand in operands[:-1]), *operands[-1]]


class _Writer:
    """A law's numbers are all CONSTs, or else all in one LINEAR, which is `_owed` until it is placed."""

    def __init__(self, library: Mapping[str, int], variables: Names, rng: np.random.Generator) -> None:
        self._library, self._variables, self._rng = library, variables, rng
        self._factors = {name: odds for name, odds in tuning.FACTORS.items() if name in library}
        self._constants = self._owed = False

    def law(self) -> Names:
        if not self._variables:
            return ["LINEAR" if "LINEAR" in self._library else "CONST"]
        self._owed = "LINEAR" in self._library and self._chance(tuning.WITH_LINEAR)
        self._constants = "CONST" in self._library and not self._owed
        variables = [self._variables[i] for i in self._rng.permutation(len(self._variables))]
        if self._chance(tuning.IDLE_INPUTS):
            variables = self._some(variables)
        return self._sum(variables, 0) if self._chance(tuning.SUM) else self._product(variables, 0)

    def _chance(self, chance: float) -> bool:
        return self._rng.random() < chance

    def _pick(self, odds: Mapping[_Option, float]) -> _Option:
        """The first to finish, of exponential clocks with these rates."""
        return min(odds, key=lambda option: self._rng.exponential() / odds[option])

    def _some(self, variables: Names) -> Names:
        return variables[: 1 + int(self._rng.random() * len(variables))]

    def _again(self, variables: Names) -> Names:
        """These, and perhaps one that also stands elsewhere."""
        other = self._variables[int(self._rng.random() * len(self._variables))]
        return variables + [other] * (
            other not in variables and (not variables or self._chance(tuning.AGAIN))
        )

    def _one(self) -> Names:
        fitted = "1" not in self._library or (self._constants and self._chance(tuning.INNER_NUMBER))
        return ["CONST" if fitted else "1"]

    def _sum(self, variables: Names, depth: int) -> Names:
        if depth and self._owed and self._chance(tuning.LINEAR_BRACKET):
            self._owed = False
            return ["LINEAR"]
        sign = "-" if "-" in self._library and self._chance(tuning.MINUS) else "+"
        if depth and (len(variables) == 1 or self._chance(tuning.ONE_PLUS)):
            return [sign, *self._one(), *self._product(variables, depth)]
        first = self._some(variables[: len(variables) // 2 + 1])
        rest = self._again(variables[len(first) :])
        more = self._sum if len(rest) > 1 and self._chance(tuning.SUM) else self._product
        return [sign, *self._product(first, depth), *more(rest, depth)]

    def _product(self, variables: Names, depth: int) -> Names:
        """Plain inputs come first, since the controller sees no operand of a finished factor."""
        compounds, chance = [], tuning.COMPOUND[min(depth, len(tuning.COMPOUND) - 1)]
        while variables and self._factors and self._chance(chance):
            inside = self._some(variables[: tuning.WIDEST_FACTOR])
            variables, chance = variables[len(inside) :], chance * tuning.ANOTHER_COMPOUND
            compounds.append(self._compound(self._again(inside), depth + 1))
        above, below = list[Names](), list[Names]()
        for variable in variables:
            self._place([variable], above, below)
        if self._owed and not depth:
            self._owed, above[: tuning.LINEAR_DEGREE] = False, [["LINEAR"]]
        elif self._constants and self._chance(tuning.INNER_NUMBER if depth else tuning.SCALE):
            above.insert(0, ["CONST"])
        for compound in compounds:
            self._place(compound, above, below)
        top = _joined("*", above or [self._one()])
        return ["/", *top, *_joined("*", below)] if below else top

    def _place(self, base: Names, above: list[Names], below: list[Names]) -> None:
        """Raise it to a power, in the shortest way that the library has, above the line or below."""
        is_function = base[0] in tuning.FACTORS.keys() - {"+", "sqrt"}
        chance = tuning.FUNCTION_AS_DIVISOR if is_function else tuning.DIVISOR
        side = below if "/" in self._library and self._chance(chance) else above
        power = 1 if "LINEAR" in base else self._pick(tuning.POWERS)
        if power in (2, 4) and "square" in self._library:
            side.append(["square"] * (power // 2) + base)
        else:
            side += [["cube", *base]] if power == 3 and "cube" in self._library else [base] * power

    def _compound(self, variables: Names, depth: int) -> Names:
        """A bracket, or a function."""
        if (name := self._pick(self._factors)) == "+":
            return self._sum(variables, depth)
        is_sum = self._chance(tuning.SUM_UNDER_ROOT if name == "sqrt" else tuning.SUM)
        return [name, *(self._sum if is_sum else self._product)(variables, depth)]
