"""Sharing a search's work among those who want turns, by what each has lately achieved with it.

Work is counted in evaluations and never in seconds, so the order of the turns does not depend on the machine.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)

BOOST = 3.0  # whoever makes all the progress has its odds raised by so many times themselves
HALF_LIFE = 25_000  # evaluations of its own, over which a gain is half forgotten: about two rounds
SLIGHT = 0.3  # a recent gain that counts for half when nobody else has one
_SMALL_GAIN, _LARGEST_GAIN = 3.0, 300.0  # bits; a gain counts by its logarithm, so that no one leap rules


@dataclass
class Account:
    """`clock` is the work done, over the odds at which it was done. The account that is behind goes next."""

    clock: float = 0.0
    gain: float = 0.0
    spent: int = 0


class Schedule(Generic[T]):
    def __init__(self) -> None:
        self.accounts: dict[T, Account] = {}
        self._odds: Mapping[T, float] = {}
        self._now = 0.0

    def next(self, odds: Mapping[T, float]) -> T:
        """Whose turn it is. Nobody saves up the turns that it did not want."""
        self._odds = {one: x for one, x in odds.items() if x > 0}
        for one in self._odds:
            account = self.accounts.setdefault(one, Account())
            account.clock = max(account.clock, self._now)
        chosen = min(self._odds, key=lambda one: self.accounts[one].clock)
        self._now = self.accounts[chosen].clock
        return chosen

    def charge(self, one: T, work: int, bits: float, numbers: int) -> None:
        """For a turn that shortened the description by `bits`, to that of a formula with so many `numbers`.

        A series gains bits with every term and comes no nearer to the law, so the gain is per number.
        """
        account = self.accounts[one]
        gain = math.log1p(min(bits, _LARGEST_GAIN) / _SMALL_GAIN) / max(1, numbers) if bits > 0 else 0.0
        account.gain = account.gain * 0.5 ** (work / HALF_LIFE) + gain
        merit = account.gain / (SLIGHT + sum(self.accounts[other].gain for other in self._odds))
        account.clock += max(1, work) / (self._odds[one] * (1 + BOOST * merit))
        account.spent += work
