"""Choose among finished formulas, and find those that the data hardly tell from the choice."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from udsr_dsl.expression.tree import Number
from udsr_dsl.formulas.fitting.description_length import is_coincidence
from udsr_dsl.formulas.results.finishing import Member
from udsr_dsl.formulas.results.plain_params import SAME_LOSS, awkwardness, params_in

NEAR_TIE_BITS = 6.0  # odds of 64 to 1, which the prices themselves may be off by
_SAME_BITS, _ROUNDING = 1e-3, 1e-9  # differences of length and of loss that two fits of one formula show
_LAW_SHARE = 0.8  # of its price, which a formula has to earn to rule out a constant
_IDLE = 0.02  # in chi-square
PLAUSIBLE = 15.0  # bits behind; a closer fit from further back must earn half of what it adds to stay listed
_NODES_PER_NUMBER = 3  # that give a search as much freedom as a fitted number does
_MOST_TIES = 5  # a reader weighs no more
_PLAINER_NODES = 2  # that a plainer form may add


@dataclass(frozen=True)
class Choice:
    """`front` is simplest first and holds `best`. No member of it is dominated by another."""

    best: Member
    front: tuple[Member, ...]
    near_ties: tuple[Member, ...]


def is_plainer(one: Member, other: Member, floor: float) -> bool:
    """Whether it fits equally with the same params in plainer places, and is hardly longer."""
    ours, theirs = one.fit.formula, other.fit.formula
    return (
        math.isclose(max(one.loss, floor), max(other.loss, floor), rel_tol=SAME_LOSS)
        and one.complexity <= other.complexity + _PLAINER_NODES
        and params_in(ours) == params_in(theirs)
        and awkwardness(ours) < awkwardness(theirs)
    )


def _shows_a_law(member: Member, constant: Member) -> bool:
    """The prices are steep, to keep laws apart. To show that there is one, less than that will do."""
    if not (constant.tokens and isinstance(constant.expr, Number) and member.bits > constant.bits):
        return False
    gain = member.rows / 2 * math.log2(constant.loss / max(member.loss, 1e-300)) if constant.loss else 0.0
    return gain > _LAW_SHARE * (gain + member.bits - constant.bits)


def _threads(member: Member, best: Member) -> bool:
    """Whether it fits better than the chosen formula only by as much as a search can get out of noise."""
    excess = member.bits - best.bits
    if member.loss >= best.loss or excess <= NEAR_TIE_BITS or not member.tokens:
        return False
    freedom = len(member.fit.numbers) + member.complexity / _NODES_PER_NUMBER
    return freedom > member.rows / 2 or is_luck(excess, best.loss, member.loss, member.rows)


def is_luck(behind: float, best: float, loss: float, rows: int) -> bool:
    return loss < best and behind > max(PLAUSIBLE, rows / 2 * math.log2(best / max(loss, 1e-300)))


def choose(members: Sequence[Member], floor: float) -> Choice:
    """One with fewer nodes and less error than the chosen formula pays in digits, and is left out.

    So is one that fits worse than a constant, unless all do, a constant that is far behind, one that another
    says more plainly, and one that merely threads the points.
    """
    bar = min(member.bits for member in members) + PLAUSIBLE
    members = [m for m in members if m.loss < 1 + _ROUNDING * (1 if m.bits < bar else -1)] or members
    members = [m for m in members if not any(is_plainer(other, m, floor) for other in members)]
    members = [m for m in members if not any(_shows_a_law(other, m) for other in members)]
    best = min(members, key=lambda m: (m.bits, m.complexity))

    members = [member for member in members if not _threads(member, best)]

    def loss(member: Member) -> float:
        return max(member.loss, floor)

    front: list[Member] = []
    for member in sorted(members, key=lambda m: (m.complexity, loss(m), m is not best)):
        upstages = (
            member is not best
            and member.complexity <= best.complexity
            and loss(member) <= loss(best) * (1 + 1e-9)
        )
        upstages |= bool(member.tokens) and is_coincidence(member.fit.formula, member.loss, member.rows)
        if member is best or (not upstages and (not front or loss(member) < loss(front[-1]) * (1 - 1e-9))):
            front.append(member)
    ties = [best]
    # Of two that differ by rounding alone, the one on the front is the tie, or it would be listed twice.
    for member in sorted(members, key=lambda m: m.bits - _SAME_BITS * any(m is listed for listed in front)):
        distinct = not any(math.isclose(loss(member), loss(tie), rel_tol=1e-6) for tie in ties)
        # With a part more and the same fit, it is the chosen formula with an idle part.
        change = abs(loss(member) / loss(best) - 1) * best.rows
        distinct &= member.complexity <= best.complexity or change > _IDLE
        if distinct and member.bits <= best.bits + NEAR_TIE_BITS:
            ties.append(member)
    return Choice(best, tuple(front), tuple(ties[1 : 1 + _MOST_TIES]))
