"""Finish the finalists, choose one, and find those that the data hardly tell from it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from udsr_dsl.formulas.components.archive import Archive, Finalist
from udsr_dsl.formulas.fitting.description_length import NODE_BITS
from udsr_dsl.formulas.results.finishing import Member
from udsr_dsl.formulas.results.tidying import Tidier

NEAR_TIE_BITS = 6.0
_MOST_FINALISTS = 24
_FIRST_FINALISTS, _RUNNERS_TRIED, _MOST_TIES = 6, 6, 5
_HOPELESS = 200.0  # bits behind, from which on a finalist is only listed, and gets less tidying
_TIDYING_SAVES = 25.0  # bits; a runner-up that is further behind than this is not finished


@dataclass(frozen=True)
class Choice:
    """`front` is simplest first and holds `best`. No member of it is dominated by another."""

    best: Member
    front: tuple[Member, ...]
    near_ties: tuple[Member, ...]


def finish_all(archive: Archive, finisher: Tidier) -> list[Member]:
    """The likeliest choices are finished first, then their rivals, then the rest while time lasts."""

    def bits(finalist: Finalist) -> float:
        return finalist.bits - (NODE_BITS - finisher.node_bits) * finalist.size

    others = (f for f in archive.front if not any(f is contender for contender in archive.contenders))
    ranked = sorted([*archive.contenders, *others], key=bits)
    members: list[Member] = []

    def finish(finalist: Finalist) -> None:
        wanted = finisher.in_time() or not any(member.has_shape for member in members)
        thorough = bits(finalist) < bits(ranked[0]) + _HOPELESS
        if wanted and (member := finisher.finish(finalist.tokens, finalist.formula, thorough)):
            members.append(member)

    for finalist in ranked[:_FIRST_FINALISTS]:
        finish(finalist)
    if ranked and not archive.exact and finisher.in_time():
        for runner in islice(archive.runners_up(ranked[0]), _RUNNERS_TRIED):
            if not finisher.in_time():
                break
            if bits(runner) < bits(ranked[0]) + _TIDYING_SAVES:
                finish(runner)
    rest, room = sorted(ranked[_FIRST_FINALISTS:], key=lambda f: f.size), _MOST_FINALISTS - _FIRST_FINALISTS
    for finalist in rest if len(rest) <= room else [rest[i * len(rest) // room] for i in range(room)]:
        finish(finalist)
    return members


def choose(members: Sequence[Member], floor: float) -> Choice:
    """One with fewer nodes and less error than the chosen formula pays in digits, and is left out.

    So is one that fits worse than a constant, unless all do.
    """
    members = [member for member in members if member.loss < 1] or members
    best = min(members, key=lambda m: (m.bits, m.complexity))

    def loss(member: Member) -> float:
        return max(member.loss, floor)

    front: list[Member] = []
    for member in sorted(members, key=lambda m: (m.complexity, loss(m), m is not best)):
        upstages = (
            member is not best
            and member.complexity <= best.complexity
            and loss(member) <= loss(best) * (1 + 1e-9)
        )
        if member is best or (not upstages and (not front or loss(member) < loss(front[-1]) * (1 - 1e-9))):
            front.append(member)
    ties = [best]
    for member in sorted(members, key=lambda m: m.bits):
        distinct = not any(math.isclose(loss(member), loss(tie), rel_tol=1e-6) for tie in ties)
        if distinct and member.bits <= best.bits + NEAR_TIE_BITS:
            ties.append(member)
    return Choice(best, tuple(front), tuple(ties[1 : 1 + _MOST_TIES]))
