"""How the islands of one machine tell each other what they have found. The others talk only to the first."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from udsr_dsl.formulas.components.archive import Archive, Finalist
from udsr_dsl.formulas.components.budget import Budget, Reason
from udsr_dsl.formulas.search.loop import Search

_INTERVAL = 2_000  # evaluations between messages, since a turn may take only a millisecond
_DELAY = 60_000  # evaluations; a few rounds, so that an island seldom waits for a slower one
_POLL = 0.02  # seconds between looks at the budget, while it waits


class Message(NamedTuple):
    """`evaluations` counts the sender's, since the islands parted."""

    epoch: int
    evaluations: int
    migrants: list[Finalist]
    misshapen: tuple[float, tuple[int, ...]]
    last: bool


class Neighbour:
    """Another island during one epoch. `evaluations` are those that its messages have told of so far.

    It has `reached` those of the last message that has arrived, whether or not that has been read.
    """

    def __init__(self, epoch: int, send: Callable[[Message], None]) -> None:
        self._epoch, self._send = epoch, send
        self._inbox, self._changed = deque[Message](), threading.Condition()
        self._known: set[object] = set()
        self.evaluations, self.reached = 0, 0.0

    @property
    def ended(self) -> bool:
        return self.reached == math.inf

    def deliver(self, message: Message | None) -> None:
        """From any thread. None means that the island is gone."""
        with self._changed:
            if message is None:
                self.reached = math.inf
            elif message.epoch == self._epoch:
                self._inbox.append(message)
                self.reached = math.inf if message.last else message.evaluations
            self._changed.notify()

    def wait(self, evaluations: float, budget: Budget) -> None:
        """Until it has come so far, or has ended."""
        with self._changed:
            while self.reached < evaluations and not budget.out_of_time:
                self._changed.wait(_POLL)

    def tell(self, archive: Archive, evaluations: int, last: bool) -> None:
        finalists = {_key(one): one for one in (*archive.front, *archive.contenders)}
        migrants = [one for key, one in finalists.items() if key not in self._known]
        self._known = set(finalists)
        self._send(Message(self._epoch, evaluations, migrants, archive.misshapen, last))

    def hear(self, archive: Archive, before: float = math.inf) -> None:
        """Take in the messages that it sent `before` so many evaluations."""
        while self._inbox and self._inbox[0].evaluations < before:
            message = self._inbox.popleft()
            self.evaluations = message.evaluations
            self._known.update(map(_key, message.migrants))
            archive.adopt(message.migrants)
            archive.misshapen = min(archive.misshapen, message.misshapen)


def _key(finalist: Finalist) -> object:
    """Adopting a finalist may polish it, which is no reason to send it back."""
    return finalist.tokens, f"{finalist.loss:.3g}"


def migrate(
    search: Search, neighbours: Sequence[Neighbour], budget: Budget, watch: Callable[[], None] | None = None
) -> Reason:
    """Search, and exchange new finalists between turns.

    Under a count alone, a message is read once the reader's count has passed the sender's by a fixed delay.
    What an island reads then does not depend on which is faster, and the one that is behind never waits.
    """
    origin, told = search.evaluations, 0
    while True:
        reason = search.advance(budget, watch)
        if (count := search.evaluations - origin) < told + _INTERVAL and not reason:
            continue
        told, due = count, count - _DELAY if budget.ends == math.inf else math.inf
        for neighbour in neighbours:
            neighbour.tell(search.archive, count, last=bool(reason))
        if reason:
            return reason
        for neighbour in neighbours:
            if due < math.inf:
                neighbour.wait(due, budget)
            neighbour.hear(search.archive, due)
