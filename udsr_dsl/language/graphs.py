"""Closures over names that refer to each other, as sets, declarations and the rules of a grammar do."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def reachable(starts: Iterable[_Node], neighbours: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """Each once, the nearest first."""
    found = list(seen := dict.fromkeys(starts))
    for node in found:
        new = dict.fromkeys(other for other in neighbours(node) if other not in seen)
        seen |= new
        found += new
    return found


def shortest_trees(productions: Sequence[tuple[_Node, Collection[_Node]]]) -> dict[_Node, int]:
    """From each production's left side and children, the fewest tokens of every nonterminal that can end."""
    sizes: dict[_Node, int] = {}
    while True:
        before = dict(sizes)
        for left, children in productions:
            if all(child in sizes for child in children):
                size = 1 + sum(sizes[child] for child in children)
                sizes[left] = min(size, sizes.get(left, size))
        if sizes == before:
            return sizes
