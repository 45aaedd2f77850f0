"""The processes in which a run's further islands search. They last from one epoch to the next."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from queue import SimpleQueue

import numpy as np

from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.components.context import Seed
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.search.assignment import Assignment
from udsr_dsl.formulas.search.loop import Search
from udsr_dsl.formulas.search.migration import Message, Neighbour, migrate
from udsr_dsl.formulas.search.processes import Child, parent


@dataclass(frozen=True)
class Task:
    """An epoch of one island. The clock of the `budget` is the same in all processes of a machine."""

    assignment: Assignment
    state: SearchState
    seeds: Sequence[Seed]
    rng: np.random.Generator
    jobs: int
    budget: Budget


class Crew:
    """A process that is `lost`, as for want of memory, is not replaced. The search goes on without it."""

    def __init__(self) -> None:
        self._children: list[Child] = []
        self._epochs, self.lost = itertools.count(), False

    @property
    def size(self) -> int:
        return len(self._children)

    def hire(self, count: int) -> None:
        """Start processes until there are so many. They take a second to be ready, and nothing waits."""
        with suppress(OSError):
            while len(self._children) < count and not self.lost:
                self._children.append(Child(serve))
        self.lost |= len(self._children) < count

    def assign(self, tasks: Sequence[Task]) -> list[Neighbour]:
        epoch, neighbours = next(self._epochs), []
        for child, task in zip(self._children, tasks, strict=False):
            neighbours.append(neighbour := Neighbour(epoch, child.send))
            child.listener = neighbour.deliver
            child.send((epoch, task))
            if child.ended:
                neighbour.deliver(None)
        return neighbours

    def stop(self) -> None:
        """End the epoch of each island where it is."""
        for child in [child for child in self._children if child.ended]:
            self._children.remove(child)
            child.close()
            self.lost = True
        for child in self._children:
            child.send(None)

    def close(self) -> None:
        while self._children:
            self._children.pop().close()


def serve() -> None:
    """In a child: search as each task says."""
    waiting: SimpleQueue[tuple[Task, Neighbour, threading.Event]] = SimpleQueue()
    home: Neighbour
    stop = threading.Event()

    def listen(order: tuple[int, Task] | Message | None) -> None:
        nonlocal home, stop
        if order is None:
            stop.set()
        elif isinstance(order, Message):
            home.deliver(order)
        else:
            home, stop = Neighbour(order[0], lambda message: send(message)), threading.Event()
            waiting.put((order[1], home, stop))

    send = parent(listen)
    while True:
        _search(*waiting.get())


def _search(task: Task, home: Neighbour, stop: threading.Event) -> None:
    with closing(Search(task.assignment.scorer(task.jobs), task.rng, task.state, first=False)) as search:
        search.start_from(task.seeds)
        migrate(search, [home], replace(task.budget, interrupts=(stop,)))
