"""What is asked of one search, and how it keeps in touch while it runs."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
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
    lost: bool

    def prepare(self, function: Callable[..., object], *arguments: Any) -> None:
        """Make this call on every worker and wait for it. Those that join later make it too."""

    def ready(self) -> int:
        """The threads of the workers that have made that call. It is an error to have none for long."""

    def watching(self) -> AbstractContextManager[None]:
        """If the cluster fails inside, the block ends, the user is told, and `lost` is true from then on."""

    def results(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], cancelled: Callable[[], bool]
    ) -> Iterator[tuple[int, Any]]:
        """Each call's position and result as it is ready, until it is `cancelled` or the cluster `lost`."""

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
    def workers(self, warm_up: Callable[..., object], *arguments: Any) -> Iterator[Workers | None]:
        """The cluster, if there is one, once its workers have made this call."""
        with self.cluster() if self.cluster else nullcontext() as workers:
            if workers:
                workers.prepare(warm_up, *arguments)
            yield workers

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
