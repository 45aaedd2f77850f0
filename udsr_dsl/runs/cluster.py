"""Reaching a Dask scheduler, and saying plainly what is amiss with it or its workers."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib import metadata
from typing import Any

from udsr_dsl.errors import Diagnostic, SearchError, SpecError

CONNECT_SECONDS = 10
WORKER_SECONDS = 600.0  # that a run waits without any worker, as when jobs are still in a queue
_SAME_RELEASE = (
    "install the same release of udsr, with its `cluster` extra, for the scheduler and every worker"
)


class Cluster:
    """The `Workers` of a Dask client."""

    def __init__(self, client: Any, address: str, say: Callable[[str], None]) -> None:
        self.client, self.address, self._say = client, address, say
        self._staffed_at, self._announced = time.monotonic(), False

    def threads(self) -> dict[str, int]:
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

    def submit(self, function: Callable[..., Any], *arguments: Any, near: str | None = None) -> Any:
        place = {"workers": [near], "allow_other_workers": True} if near else {}
        return self.client.submit(
            _checked, metadata.version("udsr"), function, *arguments, pure=False, **place
        )

    def failure(self, what: str) -> SearchError:
        hint = "see the logs of its scheduler and workers. Work that was saved with `--out` can be resumed"
        return SearchError(Diagnostic("cluster-failed", f"the cluster at {self.address} {what}", hint=hint))


def _checked(release: str, function: Callable[..., Any], *arguments: Any) -> Any:
    if (own := metadata.version("udsr")) != release:
        raise SpecError(
            Diagnostic("other-release", f"a worker has udsr {own}, not {release}", hint=_SAME_RELEASE)
        )
    return function(*arguments)


@contextmanager
def connected(address: str, say: Callable[[str], None]) -> Iterator[Cluster]:
    """`address` is a scheduler's, or the path of the file that `--scheduler-file` made it write."""
    try:
        import distributed
        from distributed.comm import CommClosedError
    except ImportError:
        hint = "install it from udsr's folder, with `pip install '.[cluster]'`"
        raise SpecError(
            Diagnostic("missing-extra", "`--cluster` needs Dask's `distributed`", hint=hint)
        ) from None
    try:
        where = {"scheduler_file" if os.path.isfile(address) else "address": address}
        client = distributed.Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        hint = "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786, or its file"
        message = f"cannot reach a Dask scheduler at {address!r}: {error}"
        raise SpecError(Diagnostic("no-cluster", message, hint=hint)) from None
    # Dask logs a traceback for each attempt to reach a lost scheduler. The error below says it once.
    cluster, log = Cluster(client, address, say), logging.getLogger("distributed.utils")
    was_disabled, log.disabled = log.disabled, True
    try:
        yield cluster
    except (CancelledError, CommClosedError, distributed.KilledWorker, OSError, RuntimeError) as error:
        if client.status == "running" and type(error) is RuntimeError and "deserializ" not in str(error):
            raise
        raise cluster.failure(f"failed: {error!s:.300}") from error
    except ModuleNotFoundError as error:
        raise SpecError(
            Diagnostic("other-release", f"a worker lacks {error.name}", hint=_SAME_RELEASE)
        ) from None
    finally:
        client.close()
        log.disabled = was_disabled


def connector(
    address: str | None, say: Callable[[str], None]
) -> Callable[[], AbstractContextManager[Cluster]] | None:
    """For `Request.cluster`. A search connects once it has read its data."""
    return None if address is None else partial(connected, address, say)
