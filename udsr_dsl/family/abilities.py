"""What only some families can do. A family's module has the function, or else the command does not apply."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

from udsr_dsl.errors import fault
from udsr_dsl.family.protocol import Columns
from udsr_dsl.family.request import Request
from udsr_dsl.language.spec import CheckedSpec

COVERAGE, SUGGESTED = 0.95, 5  # unless others are asked for


@runtime_checkable
class HasIntervals(Protocol):
    def intervals(self, result: Any, source: Any, coverage: float, say: Callable[[str], None], /) -> Columns:
        """What `udsr predict --interval` prints. `say` takes what the user should know of the bands."""


@runtime_checkable
class Starts(Protocol):
    def started(self, result: Any, settings: Sequence[str], /) -> Any:
        """The result, made to predict from the starts that `udsr predict --initial` gives."""


@runtime_checkable
class Suggests(Protocol):
    def suggestions(self, result: Any, count: int, /) -> Columns:
        """What `udsr suggest` prints."""


@runtime_checkable
class Compares(Protocol):
    def compare(self, spec: CheckedSpec, source: Any, request: Request, searches: bool, /) -> Any:
        """The guesses ranked, with the `to_dict()` and the `summary()` that `udsr compare` prints."""


def require_coverage(coverage: Any, name: str = "coverage") -> None:
    if not (isinstance(coverage, numbers.Real) and 0 < float(coverage) < 1):
        message = f"{name} must lie between 0 and 1, not {coverage!r:.40}"
        raise fault("bad-option", message, hint="a 95% interval is 0.95")
