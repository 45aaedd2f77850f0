"""How islands tell each other what they have found, and when to stop."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from udsr_dsl.formulas.components.archive import Finalist
from udsr_dsl.formulas.components.budget import DECISIVE, Budget, Reason
from udsr_dsl.formulas.search.loop import Search

_DELAY = 25_000  # evaluations; about two rounds, so that an island seldom waits for a slower one


class _Message(NamedTuple):
    """`sent` counts the sender's evaluations. A `decisive` message ends the whole search."""

    sender: int
    sent: int
    migrants: list[Finalist]
    decisive: bool


class Migration:
    """Messages arrive at once, and a decisive one sets `stop`, which stops every island where it is.

    If it is `counted`, a message instead arrives when its reader's count of evaluations has passed the
    sender's by a fixed delay. What an island reads then does not depend on how the threads are scheduled.
    """

    def __init__(self, islands: Sequence[Search], counted: bool) -> None:
        self.stop = threading.Event()
        self._islands, self._counted, self._changed = islands, counted, threading.Condition()
        self._founders = list(islands[0].archive.front)
        self._inboxes: list[list[_Message]] = [[] for _ in islands]
        self._counts = [0.0] * len(islands)

    def run(self, number: int, budget: Budget, watch: Callable[[], None] | None = None) -> Reason:
        """Search on one island, and exchange new finalists with the others after each turn."""
        search = self._islands[number]
        archive, origin, arrivals = search.archive, search.evaluations, self._founders
        while True:
            archive.adopt(arrivals)
            known = list(archive.front)
            reason = search.advance(budget, watch)
            migrants = [new for new in archive.front if not any(new is old for old in known)]
            self._send(_Message(number, search.evaluations - origin, migrants, reason in DECISIVE), reason)
            if reason:
                return reason
            messages = self._receive(number)
            arrivals = [migrant for message in messages for migrant in message.migrants]
            if any(message.decisive for message in messages):
                budget = replace(budget, ends=-math.inf)

    def _send(self, message: _Message, ended: Reason | None) -> None:
        with self._changed:
            self._counts[message.sender] = math.inf if ended else message.sent
            for reader, inbox in enumerate(self._inboxes):
                if reader != message.sender and (message.migrants or message.decisive):
                    inbox.append(message)
            if message.decisive and not self._counted:
                self.stop.set()
            self._changed.notify_all()

    def _receive(self, reader: int) -> list[_Message]:
        """The island that is furthest behind never waits, so the islands cannot all wait for each other."""
        with self._changed:
            due = math.inf
            if self._counted:
                due = self._counts[reader] - _DELAY
                self._changed.wait_for(lambda: self.stop.is_set() or min(self._counts) >= due)
            inbox = self._inboxes[reader]
            self._inboxes[reader] = [message for message in inbox if message.sent >= due]
        return sorted((message for message in inbox if message.sent < due), key=lambda m: m.sender)

    def abandon(self) -> None:
        """Stop every island, whether it is searching or waiting."""
        with self._changed:
            self.stop.set()
            self._changed.notify_all()
