"""How islands tell each other what they have found, and when to stop."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass

from udsr_dsl.formulas.search.archive import Finalist

_DELAY = 25_000  # evaluations; about two rounds, so that an island seldom waits for a slower one


@dataclass(frozen=True)
class Letter:
    """`sent` counts the sender's evaluations. A `decisive` letter ends the whole search."""

    sender: int
    sent: int
    finalists: tuple[Finalist, ...]
    last: bool = False
    decisive: bool = False


class Mail:
    """Letters arrive at once, and a decisive one sets `recall`, which stops every island where it is.

    If the mail is `counted`, a letter instead arrives when its reader's count of evaluations has passed the
    sender's by a fixed delay. What an island reads then does not depend on how the threads are scheduled.
    """

    def __init__(self, islands: int, counted: bool) -> None:
        self.recall = threading.Event()
        self._counted, self._changed = counted, threading.Condition()
        self._boxes: list[list[Letter]] = [[] for _ in range(islands)]
        self._counts = [0.0] * islands

    def send(self, letter: Letter) -> None:
        with self._changed:
            self._counts[letter.sender] = math.inf if letter.last else letter.sent
            if letter.finalists or letter.decisive:
                for reader, box in enumerate(self._boxes):
                    if reader != letter.sender:
                        box.append(letter)
            if letter.decisive and not self._counted:
                self.recall.set()
            self._changed.notify_all()

    def collect(self, reader: int) -> list[Letter]:
        """What has arrived by the count in the latest letter that the reader sent.

        The island that is furthest behind never waits, so the islands cannot all wait for each other.
        """
        with self._changed:
            due = math.inf
            if self._counted:
                due = self._counts[reader] - _DELAY
                self._changed.wait_for(lambda: self.recall.is_set() or min(self._counts) >= due)
            box = self._boxes[reader]
            self._boxes[reader] = [letter for letter in box if letter.sent >= due]
        return sorted((letter for letter in box if letter.sent < due), key=lambda letter: letter.sender)

    def abandon(self) -> None:
        """Stop every island, whether it is searching or waiting."""
        with self._changed:
            self.recall.set()
            self._changed.notify_all()
