"""Other Python processes that work for this one.

They are started as commands, and not by `multiprocessing`, which would run an unguarded script again.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

# A terminal or a scheduler signals the whole group. The parent handles that, and then ends its children.
_PROLOGUE = (
    "import gc, signal; gc.set_threshold(200_000); "
    "signal.signal(signal.SIGINT, signal.SIG_IGN); signal.signal(signal.SIGTERM, signal.SIG_IGN)"
)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def call_elsewhere(function: Callable[[], object], **streams: int) -> subprocess.Popen[bytes]:
    """In a new process, which finds the modules that this one does."""
    code = f"{_PROLOGUE}; from {function.__module__} import {function.__name__} as main; main()"
    environment = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    return subprocess.Popen([sys.executable, "-P", "-c", code], env=environment, **streams)  # type: ignore[call-overload]


class Child:
    """A process that runs `main`, which talks to this one through `parent`. Neither waits for the other.

    A thread hands each object that it sends to `listener`, and then None if it has ended.
    """

    def __init__(self, main: Callable[[], object]) -> None:
        self._process = call_elsewhere(main, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self.listener: Callable[[Any], None] = lambda _: None
        self.ended = False
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._read, self._write)]
        for thread in self._threads:
            thread.start()

    def send(self, message: object) -> None:
        if not self.ended:
            self._outbox.put(pickle.dumps(message))

    def _read(self) -> None:
        assert self._process.stdout
        try:
            with self._process.stdout as stream:
                for message in _objects(stream):
                    self.listener(message)
        finally:
            self.ended = True
            self.listener(None)

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as stream:
            while message := self._outbox.get():
                stream.write(message)
                stream.flush()

    def close(self) -> None:
        self._process.kill()
        self._outbox.put(b"")
        self._process.wait()
        for thread in self._threads:
            thread.join()


def parent(listener: Callable[[Any], None]) -> Callable[[object], None]:
    """In a `Child`, the function that sends. The process ends as soon as its parent has, in whatever way."""
    stream = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not get among the messages

    def read() -> None:
        try:
            for message in _objects(os.fdopen(0, "rb")):
                listener(message)
        finally:
            os._exit(0)

    def send(message: object) -> None:
        with suppress(OSError):
            pickle.dump(message, stream)
            stream.flush()

    threading.Thread(target=read, daemon=True).start()
    return send


def _objects(stream: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError, OSError, pickle.UnpicklingError):  # a kill may cut the last one short
        while True:
            yield pickle.load(stream)
