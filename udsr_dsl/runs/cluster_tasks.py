"""Independent calls, spread over a cluster."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

from udsr_dsl.runs.cluster import Cluster

_Outcome = TypeVar("_Outcome")
_QUEUED = 2  # calls for each thread, so that no worker waits and few arguments are in memory


def spread(
    cluster: Cluster, function: Callable[..., _Outcome], calls: Iterator[tuple[Any, ...]]
) -> Iterator[_Outcome]:
    """The outcomes, in the order in which they are ready."""
    running: list[Any] = []
    while True:
        room = _QUEUED * sum(cluster.await_workers().values()) - len(running)
        running += [cluster.submit(function, *arguments) for arguments in islice(calls, max(0, room))]
        if not running:
            return
        time.sleep(0.1)
        for future in [future for future in running if future.done()]:
            running.remove(future)
            yield future.result()
