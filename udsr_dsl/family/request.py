"""What is asked of one search, and how it keeps in touch while it runs."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from udsr_dsl.family.journal import Journal
from udsr_dsl.language.settings import Stop

INTERRUPTED = "interrupted"  # the `stopped` of a result that Ctrl-C cut short


@dataclass(frozen=True)
class Progress:
    """`best` describes the best model so far and its score, on one line; empty if there is none."""

    seconds: float
    evaluations: int
    best: str


class Workers(Protocol):
    """A cluster, as a search sees it."""

    client: Any  # Dask's

    def threads(self) -> dict[str, int]:
        """Each worker's threads, by its address. It is an error to be without any for long."""

    def await_workers(self) -> dict[str, int]:
        """The same, once there is a worker."""

    def submit(self, function: Callable[..., Any], *arguments: Any, near: str | None = None) -> Any:
        """A future. The call runs on the worker `near` if it can, and again elsewhere if that is lost."""


def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Request:
    """`stop` holds the limits in force, and `say` tells the user something that should not wait for the end.

    Once `interrupt` is set, a search ends as if its time were up, and gives `INTERRUPTED` as its reason.
    """

    stop: Stop
    seed: int
    jobs: int = 1
    device: str = "cpu"
    cluster: Callable[[], AbstractContextManager[Workers]] | None = None  # connects to it
    journal: Journal = field(default_factory=Journal)
    watch: Callable[[Progress], None] = _ignore
    say: Callable[[str], None] = _ignore
    interrupt: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Inside, the first Ctrl-C only sets `interrupt`, and so does SIGTERM in a run that is saved.

        A program that has handlers of its own keeps them.
        """
        usual = {signal.SIGINT: signal.default_int_handler}
        usual |= {signal.SIGTERM: signal.SIG_DFL} if self.journal.saves else {}  # type: ignore[dict-item]
        on_main = threading.current_thread() is threading.main_thread()
        taken = {number: own for number, own in usual.items() if on_main and signal.getsignal(number) is own}

        def restore() -> None:
            for number, handler in taken.items():
                signal.signal(number, handler)

        def wind_up(*_: object) -> None:
            restore()
            self.interrupt.set()

        for number in taken:
            signal.signal(number, wind_up)
        try:
            yield
        finally:
            restore()
