"""The shapes that `powers` tries when it grows a form, declared in one table at the end.

They are not neutral. They were chosen while tuning on SRBench's Feynman problems and looking at its misses,
and several resemble Feynman laws, as the table notes. Expect less on laws of other shapes.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.form import COS, EXP, LOG, SIN, SUM, TANH, Node, factor, term, times
from udsr_dsl.formulas.components.powers.pieces import Pieces, PieceSet


class Piece(NamedTuple):
    """A kind of small term. It is drawn if the library has one of the functions that it `needs`."""

    draw: Callable[[Pieces], PieceSet | None]
    needs: tuple[int, ...] = (SUM,)
    law: bool = False
    wave: bool = False  # so it is never put inside another
    raised: bool = False  # the power of it that would best multiply a term is scored too


class Multiplier(NamedTuple):
    """What a term is multiplied by, to take in a piece. The odds are for a power law and for the rest."""

    build: Callable[[Proposal], Node] | None
    odds: tuple[float, float]
    needs: int = SUM


class Drawn(NamedTuple):
    """A factor of a form that is drawn whole. If `shifted`, its sum begins with a number."""

    kind: int
    exponent: float
    shifted: bool
    odds: float


@dataclass
class Proposal:
    """A piece, its values, and the `multiple` of it that the residuals call for, or 0."""

    piece: Node
    values: np.ndarray
    multiple: float
    law: bool
    rng: np.random.Generator
    plain: bool = False  # the multiple is ±1 in the data's own units

    @property
    def peak(self) -> float:
        return float(np.abs(self.values).max()) or 1.0

    @property
    def one(self) -> Node:
        return term(1.0, (0.0,) * len(self.piece.powers))

    def scaled(self, size: float) -> Node:
        return self.piece._replace(number=self.piece.number * size)

    def term(self, kind: int, exponent: float, *inside: Node) -> Node:
        return self.one._replace(children=(factor(kind, exponent, *inside),))


def sign(rng: np.random.Generator, plus: float = 0.5) -> float:
    return 1.0 if rng.random() < plus else -1.0


def any_size(rng: np.random.Generator) -> float:
    return math.exp(rng.normal(0, tuning.SIZE_SPREAD)) * sign(rng)


def _power(p: Proposal) -> Node:
    powers = tuning.PIECE_POWERS[:4] if p.law else tuning.PIECE_POWERS
    return times(p.one, p.piece, powers[p.rng.integers(len(powers))])


def _bracket(p: Proposal) -> Node:
    exponent = tuning.BRACKET_POWERS[p.rng.integers(len(tuning.BRACKET_POWERS))]
    size = p.multiple / exponent
    if p.rng.random() < tuning.VARIED_BRACKET:
        size *= math.exp(p.rng.normal(0, tuning.BRACKET_SPREAD))
    lowest = float((size * p.values).min())
    if lowest < tuning.NEAR_POLE and (exponent not in (1, 2) or p.rng.random() < tuning.CROSSING):
        size *= p.rng.uniform(*tuning.SHRUNK_RANGE) / -lowest
    return p.term(SUM, exponent, p.one, p.scaled(size))


def _exponential(p: Proposal) -> Node:
    most = tuning.LARGEST_ARGUMENT / p.peak
    return p.term(EXP, 1.0, p.scaled(max(-most, min(most, p.multiple))))


def _one_and_exponential(p: Proposal) -> tuple[Node, Node]:
    """Over many decades the turn may lie at any row, and then only a decay stays finite."""
    rate = p.multiple if p.plain else sign(p.rng) * p.rng.uniform(*tuning.RISE_RANGE) / p.peak
    if not p.plain and p.rng.random() < tuning.TURN_AT_A_ROW:
        rate = -1 / (float(p.rng.choice(p.values)) or 1.0)
    return p.one, p.term(EXP, 1.0, p.scaled(rate))._replace(number=sign(p.rng, tuning.PLUS_RISE))


def _function(kind: int, p: Proposal) -> Node:
    if kind == EXP:
        return p.term(SUM, sign(p.rng, tuning.UPRIGHT_RISE), *_one_and_exponential(p))
    exponent, size = sign(p.rng, tuning.UPRIGHT), p.multiple if p.plain else any_size(p.rng)
    shifted = [p.one] * (kind == LOG and p.rng.random() < tuning.SHIFTED_LOG)
    return p.term(kind, exponent, *shifted, p.scaled(abs(size)))


def _hyperbolic(p: Proposal) -> Node:
    rate = p.multiple if p.plain else p.rng.uniform(*tuning.RISE_RANGE) / p.peak
    up, down = (p.term(EXP, 1.0, p.scaled(one)) for one in (rate, -rate))
    return p.term(SUM, sign(p.rng), up, down._replace(number=sign(p.rng, tuning.UPRIGHT)))


def every_factor(p: Proposal, kinds: Collection[int]) -> Iterator[Node]:
    """Each of the table's factors of a power law, at both signs of the proposal's multiple."""
    sizes = abs(p.multiple), -abs(p.multiple)
    for size, exponent in itertools.product(sizes, dict.fromkeys(tuning.BRACKET_POWERS)):
        yield p.term(SUM, exponent, p.one, p.scaled(size / max(1, 2 * (size < 0) * p.peak * abs(size))))
    up, down = (p.term(EXP, 1.0, p.scaled(size)) for size in sizes)
    if EXP in kinds:
        yield from (up, down)
        for (first, second), side, exponent in itertools.product(
            ((p.one, up), (p.one, down), (up, down)), (1.0, -1.0), (1.0, -1.0)
        ):
            yield p.term(SUM, exponent, first, second._replace(number=side))
    yield from [p.term(LOG, 1.0, p.one, p.scaled(sizes[0]))] * (LOG in kinds)
    yield from [p.term(TANH, 1.0, p.scaled(sizes[0]))] * (TANH in kinds)


def crossover(p: Proposal) -> Node:
    return p.term(LOG, 1.0, *_one_and_exponential(p))


def repeated(again: Node, one: Node, rng: np.random.Generator) -> Node:
    inside = term(tuning.SMALL * any_size(rng), one.powers, again._replace(number=1.0))
    return factor(SUM, sign(rng, tuning.UPRIGHT), one, inside)


# The table. x and y are variables, m is a product of their powers, a and c are numbers, and p is a piece.
# A piece is added to a sum, or worked into a term by one of the MULTIPLIERS.
FAMILIAR = Piece(lambda pieces: None, law=True)  # m, from `Pieces.familiar`, anew for each form
PIECES = (
    Piece(Pieces.power_laws, law=True),  # m
    Piece(Pieces.differences, raised=True),  # x - c y, x - c and their squares, as in a distance
    Piece(Pieces.logarithms, (LOG,)),  # log(c m), as in isothermal work
    Piece(Pieces.bumps, (EXP,)),  # exp(-a (x - c)²), as in the normal density
    Piece(partial(Pieces.ramps, kind=EXP), (EXP,)),  # exp(a x)
    Piece(partial(Pieces.ramps, kind=TANH), (TANH,)),  # tanh(a (x - c)), if some variable is signed
    Piece(
        Pieces.plain_waves, (SIN, COS), wave=True, raised=True
    ),  # of x/2, x y/2, x - y..., as in diffraction
    Piece(Pieces.scanned_waves, (SIN, COS), wave=True),  # of c m
)
MULTIPLIERS = (
    Multiplier(None, (0.08, 0.08)),  # 1 + c p, multiplied out
    Multiplier(_power, (0.02, 0.42)),  # p^k
    Multiplier(_bracket, (0.52, 0.40)),  # (1 + c p)^k, as in the Lorentz factor
)
# These share the odds that are left. The bracket stands in for one that the library lacks.
FUNCTION_MULTIPLIERS = (
    Multiplier(_exponential, (3, 3), EXP),  # exp(c p), as in the Boltzmann factor
    Multiplier(partial(_function, EXP), (3, 0), EXP),  # (1 ± exp(c p))^±1, as in Planck's law and the diode's
    Multiplier(_hyperbolic, (1, 0), EXP),  # cosh(c p)^±1, sinh(c p)^±1
    Multiplier(partial(_function, LOG), (1, 0), LOG),  # log(1 + c p)^±1, log(c p)^±1
    Multiplier(partial(_function, TANH), (1, 0), TANH),  # tanh(c p)^±1, as in paramagnetism
)
REPEATS = 2  # in each step, of (1 + c f)^±1 for a factor f that the form holds, as in aberration
CROSSOVERS = 2  # likewise, of an added log(1 ± exp(c m)), which joins two straight regimes
# Whole forms are drawn from these, with their odds. An exponent that is no multiple of 1/2 is fitted.
DRAWN_POWERS = (1.0, 50), (-1.0, 14), (2.0, 14), (-2.0, 3), (0.5, 4), (3.0, 1), (1.2, 10), (-0.8, 4)
DRAWN_FACTORS = (
    Drawn(EXP, 1.0, False, 34),
    Drawn(SUM, -1.0, True, 24),
    Drawn(SUM, 2.0, True, 12),
    Drawn(SUM, -2.0, True, 3),
    Drawn(SUM, 0.5, True, 4),
    Drawn(SUM, -0.5, True, 4),
    Drawn(SUM, -0.8, True, 4),
    Drawn(SUM, 1.2, True, 2),
    Drawn(LOG, 1.0, True, 5),
    Drawn(LOG, 1.0, False, 3),
    Drawn(LOG, -1.0, False, 1),
    Drawn(TANH, 1.0, False, 2),
)
