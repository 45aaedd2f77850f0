"""Reaching a Dask scheduler, and saying plainly what is amiss with it or its workers."""

from __future__ import annotations

import json
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from udsr_dsl.errors import Diagnostic, SearchError, UdsrError, fault

CONNECT_SECONDS = 10
WORKER_SECONDS = 600.0  # that a run waits without any worker, as when jobs are still in a queue
_POLL, _RECOUNT = 0.01, 0.5  # seconds between looks at the tasks, and at the workers
_NOISY = ("distributed.utils", "distributed.client")
_FAILED = "cluster-failed"
_SAME_RELEASE = (
    "install the same release of udsr, with its `cluster` extra, for the scheduler and every worker"
)


class Cluster:
    """The `Workers` of a Dask client."""

    def __init__(self, client: Any, address: str, say: Callable[[str], None]) -> None:
        self.client, self.address, self._say = client, address, say
        self._staffed_at, self._announced = time.monotonic(), False
        self.lost = False
        self._warm_up: tuple[Any, ...] = ()
        self._warming: dict[str, Any] = {}

    def threads(self) -> dict[str, int]:
        if self.client.status != "running":  # or the question below would wait for it to come back
            raise self.failure("has lost its scheduler")
        if threads := self.client.nthreads():
            self._staffed_at, self._announced = time.monotonic(), False
        elif time.monotonic() > self._staffed_at + WORKER_SECONDS:
            raise self.failure(f"has had no worker for {WORKER_SECONDS:g} s")
        elif not self._announced:
            self._announced = True
            self._say(f"waiting for a worker to join {self.address}")
        return dict(threads)

    def await_workers(self) -> dict[str, int]:
        while not (threads := self.threads()):
            time.sleep(0.2)
        return threads

    def prepare(self, function: Callable[..., object], *arguments: Any) -> None:
        self._warm_up, self._warming = (function, *arguments), {}
        while not 0 < self.ready() >= sum(self.await_workers().values()):
            time.sleep(_POLL)

    def ready(self) -> int:
        threads = self.threads()
        for worker in threads.keys() - self._warming.keys():
            self._warming[worker] = self.submit(*self._warm_up, near=worker)
        warm = [worker for worker in threads if self._warming[worker].done()]
        for worker in warm:
            if self._warming[worker].status == "error":
                self._warming[worker].result()
        return sum(threads[worker] for worker in warm)

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            with self.explaining():
                yield
        except SearchError as error:
            if error.diagnostics[0].code != _FAILED:
                raise
            self.lost = True
            self._say(error.diagnostics[0].message)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Dask's errors as ours."""
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            yield
        except ModuleNotFoundError as error:
            message = f"a worker lacks {error.name}"
            raise fault("other-release", message, hint=_SAME_RELEASE) from None
        except UdsrError:
            raise
        except Exception as error:
            is_dasks = isinstance(error, CancelledError | CommClosedError | KilledWorker | OSError)
            if not (is_dasks or self.client.status != "running" or "deserializ" in str(error)):
                raise
            raise self.failure(f"failed: {error!s:.300}") from error

    def results(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], cancelled: Callable[[], bool]
    ) -> Iterator[tuple[int, Any]]:
        if self.lost or cancelled():
            return
        with self.watching():
            running = {at: self.submit(function, *arguments) for at, arguments in enumerate(calls)}
            counted_at = time.monotonic()
            while running and not cancelled():
                time.sleep(_POLL)
                for at in [at for at, future in running.items() if future.done()]:
                    yield at, running.pop(at).result()
                if time.monotonic() > counted_at + _RECOUNT:
                    counted_at = time.monotonic()
                    self.ready()

    def submit(self, function: Callable[..., Any], *arguments: Any, near: str | None = None) -> Any:
        place = {"workers": [near], "allow_other_workers": True} if near else {}
        return self.client.submit(
            _checked, metadata.version("udsr"), function, *arguments, pure=False, **place
        )

    def failure(self, what: str) -> SearchError:
        hint = "see the logs of its scheduler and workers. Work that was saved with `--out` can be resumed"
        return SearchError(Diagnostic(_FAILED, f"the cluster at {self.address} {what}", hint=hint))


def _checked(release: str, function: Callable[..., Any], *arguments: Any) -> Any:
    if (own := metadata.version("udsr")) != release:
        raise fault("other-release", f"a worker has udsr {own}, not {release}", hint=_SAME_RELEASE)
    _limit_blas()
    return function(*arguments)


@cache
def _limit_blas() -> None:
    """For good, in a worker: each would otherwise start a thread for every core of its node."""
    import scipy.linalg  # noqa: F401 (only a library that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")


def _scheduler_at(address: str) -> str:
    if not os.path.isfile(address):
        return address
    try:
        return str(json.loads(Path(address).read_bytes())["address"])
    except (ValueError, KeyError, TypeError):
        raise ValueError("this is no scheduler file, which is JSON with an `address`") from None


@contextmanager
def connected(address: str, say: Callable[[str], None]) -> Iterator[Cluster]:
    """`address` is a scheduler's, or the path of the file that `--scheduler-file` made it write."""
    try:
        import distributed
    except ImportError:
        hint = "install it from udsr's folder, with `pip install '.[cluster]'`"
        raise fault("missing-extra", "`--cluster` needs Dask's `distributed`", hint=hint) from None
    try:
        client = distributed.Client(_scheduler_at(address), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        hint = "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786, or its file"
        message = f"cannot reach a Dask scheduler at {address!r}: {error}"
        raise fault("no-cluster", message, hint=hint) from None
    # Dask logs a traceback for each attempt to reach a lost scheduler. The error below says it once.
    cluster, logs = Cluster(client, address, say), [*map(logging.getLogger, _NOISY)]
    for log in logs:
        log.addFilter(_silent)
    try:
        with cluster.explaining():
            yield cluster
    finally:
        client.close()
        for log in logs:
            log.removeFilter(_silent)


def _silent(_: logging.LogRecord) -> bool:
    return False


def connector(
    address: str | None, say: Callable[[str], None]
) -> Callable[[], AbstractContextManager[Cluster]] | None:
    """For `Request.cluster`. A search connects once it has read its data."""
    return None if address is None else partial(connected, address, say)
