"""Kernels as immutable trees in canonical form, with their parameters."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from udsr_dsl.kernels.base_kernels import BASE_KERNELS, CHANGES, KINDS, SMOOTH, Parameter

NO_COLUMN = -1
Path = tuple[int, ...]  # from the root to a node, by positions among children


@dataclass(frozen=True, slots=True)
class Kernel:
    """`values` are those of the `parameters` of its `kind`, one of `base_kernels.KINDS`.

    Two kernels have the same `key` if they differ only in their `values`. `size` counts tokens.
    """

    kind: str
    column: int = NO_COLUMN
    values: tuple[Any, ...] = ()
    children: tuple[Kernel, ...] = ()
    key: str = field(init=False, compare=False, repr=False)
    size: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        keys = [child.key for child in self.children]
        if self.kind in "+*":
            # An opening bracket would sort a product before its own first factor.
            key = f"({'+'.join(keys)})" if self.kind == "+" else "*".join(keys)
        else:
            key = f"{self.kind}{self.column:04}" + (f"({','.join(keys)})" if keys else "")
        object.__setattr__(self, "key", key)
        object.__setattr__(self, "size", max(1, len(keys) - 1) + sum(child.size for child in self.children))

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return KINDS[self.kind].parameters

    def walk(self) -> Iterator[Kernel]:
        """Every node, in pre-order."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.children[::-1]

    def places(self, path: Path = ()) -> list[tuple[Path, Kernel]]:
        found = [(path, self)]
        for position, child in enumerate(self.children):
            found += child.places((*path, position))
        return found

    def vector(self) -> list[float]:
        return [value for node in self.walk() for value in node.values]

    def taking(self, supply: Iterator[Any]) -> Kernel:
        """The same tree with other values, in the order of `vector`."""
        values = tuple([next(supply) for _ in self.values])
        return Kernel(self.kind, self.column, values, tuple([one.taking(supply) for one in self.children]))

    def with_values(self, *values: float) -> Kernel:
        return Kernel(self.kind, self.column, values, self.children)


NOTHING = Kernel("C", values=(-math.inf,))


def covariance(kernel: Kernel, a: Any, b: Any, same: Any = 0.0, xp: Any = np) -> Any:
    """Between points `a` and `b`, whose first axis runs over the inputs and whose others broadcast.

    `same` is 1 where the two are one observation, which is all that white noise asks. The result
    broadcasts to the full shape, and may be smaller.
    """
    parts = (covariance(child, a, b, same, xp) for child in kernel.children)
    if kernel.kind in "+*":
        return reduce(operator.add if kernel.kind == "+" else operator.mul, parts)
    values, x, y = kernel.values, a[kernel.column], b[kernel.column]
    if not kernel.children:
        return xp.exp(values[0]) * BASE_KERNELS[kernel.kind].correlation(values, x, y, same, xp)
    (first, second), (left, right) = parts, (CHANGES[kernel.kind].share(values, at, xp) for at in (x, y))
    return first * ((1 - left) * (1 - right)) + second * (left * right)


def node(kind: str, column: int = NO_COLUMN, children: Sequence[Kernel] = ()) -> Kernel:
    """A canonical node whose own values are 0."""
    if kind in "+*":
        return combined(kind, children)
    return Kernel(kind, column, (0.0,) * len(KINDS[kind].parameters), tuple(children))


def combined(kind: str, operands: Iterable[Kernel]) -> Kernel:
    """A flat, sorted sum or product. A product's last factor takes over the variances of its base kernels."""
    flat = [part for one in operands for part in (one.children if one.kind == kind else (one,))]
    if len(flat) == 1:
        return flat[0]
    if kind == "+":
        return Kernel(kind, children=tuple(sorted(flat, key=lambda term: term.key)))
    *others, last = sorted(flat, key=lambda factor: (bool(factor.children), factor.key))
    moved = sum(factor.values[0] for factor in others if not factor.children)
    others = [one if one.children or not one.values[0] else scaled(one, -one.values[0]) for one in others]
    return Kernel(kind, children=(*others, scaled(last, moved) if moved else last))


def scaled(kernel: Kernel, log_factor: float) -> Kernel:
    if not kernel.children:
        return kernel.with_values(kernel.values[0] + log_factor, *kernel.values[1:])
    kept = kernel.children[:-1] if kernel.kind == "*" else ()
    children = (*kept, *[scaled(child, log_factor) for child in kernel.children[len(kept) :]])
    return Kernel(kernel.kind, kernel.column, kernel.values, children)


def strength(kernel: Kernel) -> float:
    """The logarithm of a typical prior variance."""
    if not kernel.children:
        return float(kernel.values[0])
    parts = [strength(child) for child in kernel.children]
    if kernel.kind == "*":
        return sum(parts)
    top = max(parts)
    return top + math.log(sum(math.exp(part - top) for part in parts)) if kernel.kind == "+" else top


def at_strength(kernel: Kernel, log_variance: float) -> Kernel:
    return scaled(kernel, log_variance - strength(kernel))


def replaced(kernel: Kernel, path: Path, new: Kernel) -> Kernel:
    if not path:
        return new
    children = list(kernel.children)
    children[path[0]] = replaced(children[path[0]], path[1:], new)
    return rebuilt(kernel, children)


def rebuilt(kernel: Kernel, children: Sequence[Kernel]) -> Kernel:
    if kernel.kind in "+*":
        return combined(kernel.kind, children)
    return Kernel(kernel.kind, kernel.column, kernel.values, tuple(children))


def without(kernel: Kernel, paths: Iterable[Path]) -> Kernel | None:
    """What is left when these nodes go, if anything. A product keeps its variance."""
    paths = list(paths)
    if not paths or () in paths:
        return None if paths else kernel
    left = [without(child, [p[1:] for p in paths if p[0] == i]) for i, child in enumerate(kernel.children)]
    kept = [child for child in left if child]
    if not kept:
        return None
    if kernel.kind == "*":
        lost = sum(strength(old) for old, new in zip(kernel.children, left, strict=True) if new is None)
        return scaled(combined("*", kept), lost)
    return kept[0] if len(kept) == 1 else rebuilt(kernel, kept)


def free_values(kernel: Kernel, carries: bool = True) -> list[bool]:
    """Which entries of `vector` are fitted: all but the variances that a product has handed on."""
    free = [carries or bool(i) or bool(kernel.children) for i in range(len(kernel.values))]
    for position, child in enumerate(kernel.children, 1):
        free += free_values(child, kernel.kind != "*" or position == len(kernel.children))
    return free


def redundancies(kernel: Kernel) -> int:
    """How many nodes could go without any change to the covariances that the tree can express."""
    count = 0
    for parent in kernel.walk():
        kinds = [child.kind for child in parent.children]
        if parent.kind == "+":
            count += sum(max(0, kinds.count(kind) - 1) for kind in ("C", "WN"))
        elif parent.kind == "*":
            smooth = [child.column for child in parent.children if child.kind == "SE"]
            count += kinds.count("C") + len(smooth) - len(set(smooth))
            if "WN" in kinds:
                count += sum(kind in ("WN", "PER", *SMOOTH) for kind in kinds) - 1
    return count


def is_stationary(kernel: Kernel) -> bool:
    return all(KINDS[one.kind].stationary for one in kernel.walk())


def text_of(kernel: Kernel, names: Sequence[str]) -> str:
    if kernel == NOTHING:
        return "0"
    parts = [text_of(child, names) for child in kernel.children]
    if kernel.kind in "+*":
        brackets = ("({})" if (kernel.kind, one.kind) == ("*", "+") else "{}" for one in kernel.children)
        return f" {kernel.kind} ".join(map(str.format, brackets, parts))
    if kernel.column == NO_COLUMN:
        return kernel.kind
    return f"{kernel.kind}({', '.join([names[kernel.column], *parts])})"


def tokens_of(kernel: Kernel, names: Sequence[str]) -> list[str]:
    """In pre-order, with every sum and product binary."""
    tokens = []
    for one in kernel.walk():
        token = one.kind if one.column == NO_COLUMN else f"{one.kind}({names[one.column]})"
        tokens += [token] * max(1, len(one.children) - 1)
    return tokens


def plain_kernel(kernel: Kernel) -> dict[str, Any]:
    plain: dict[str, Any] = {"kind": kernel.kind}
    plain |= {one.name: value for one, value in zip(kernel.parameters, kernel.values, strict=True)}
    plain |= {"input": kernel.column} if kernel.column != NO_COLUMN else {}
    return plain | ({"children": list(map(plain_kernel, kernel.children))} if kernel.children else {})


def read_kernel(plain: Mapping[str, Any]) -> Kernel:
    values = tuple(float(plain[one.name]) for one in KINDS[plain["kind"]].parameters)
    children = tuple(map(read_kernel, plain.get("children", ())))
    return Kernel(plain["kind"], int(plain.get("input", NO_COLUMN)), values, children)
