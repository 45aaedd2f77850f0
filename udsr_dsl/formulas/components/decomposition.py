"""How a problem was split, as a result shows it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

_MEANINGS = {
    "dimensionless": "a product of powers times a function of the dimensionless groups of {}",
    "scaling": "a product of powers times a function of fewer such products of {}",
    "irrelevant": "a function of only some of {}",
    "merge": "a function of combinations of {}",
    "composition": "a function of one combination of {}",
    "sum": "a sum of separate functions of {}",
    "product": "a product of separate functions of {}",
    "additivity": "a function of {}, with an inner sum",
    "symmetry": "a function of {}, with an inner function",
}


@dataclass(frozen=True)
class Decomposition:
    """A function of `inputs`, and the `parts` that the structure named by `kind` reduces it to.

    A part of the kind "search" was searched as it stands. `name` is what other parts call it.
    """

    kind: str
    inputs: tuple[str, ...]
    parts: tuple[Decomposition, ...] = ()
    name: str | None = None

    def _lines(self) -> Iterator[str]:
        inputs = ", ".join(self.inputs)
        yield _MEANINGS[self.kind].format(inputs) if self.parts else f"{self.name}({inputs})"
        yield from (f"  {line}" for part in self.parts for line in part._lines())

    def __str__(self) -> str:
        return "\n".join(self._lines())
