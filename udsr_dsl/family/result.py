"""What the results of all families have in common."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np


class SearchResult(Protocol):
    """`stopped` says why the search ended, and `str` gives the chosen model on one line."""

    @property
    def evaluations(self) -> int: ...

    @property
    def seconds(self) -> float: ...

    @property
    def seed(self) -> int: ...

    @property
    def stopped(self) -> str: ...

    def predict(self, data: Any) -> np.ndarray: ...

    def to_dict(self) -> dict[str, Any]:
        """What `udsr run --json` prints."""
