"""Multiplying a kernel out into terms that add up to it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from udsr_dsl.kernels.covariance import gate
from udsr_dsl.kernels.kernel import NOTHING, Kernel, combined, rebuilt

_MOST_TERMS = 16  # from one product; beyond them, its longest sums stay in their brackets


def terms_of(kernel: Kernel) -> list[Kernel]:
    """In a term, a changepoint or a window has `NOTHING` on one side."""
    parts = [terms_of(child) for child in kernel.children]
    if not parts:
        return [kernel]
    if kernel.kind == "+":
        return [term for terms in parts for term in terms]
    if kernel.kind != "*":
        firsts, seconds = parts
        return [
            rebuilt(kernel, sides)
            for sides in (*((t, NOTHING) for t in firsts), *((NOTHING, t) for t in seconds))
        ]
    while math.prod(map(len, parts)) > _MOST_TERMS:
        longest = max(range(len(parts)), key=lambda i: len(parts[i]))
        parts[longest] = [kernel.children[longest]]
    return [combined("*", factors) for factors in itertools.product(*parts)]


def factors_of(term: Kernel) -> Iterator[Kernel]:
    """Its base kernels, its one-sided changes, and any part that was not multiplied out."""
    if term.kind != "*":
        yield term
    if term.kind == "*" or NOTHING in term.children:
        for child in term.children:
            yield from factors_of(child) if child != NOTHING else ()


def is_noise(term: Kernel) -> bool:
    return any(factor.kind == "WN" for factor in factors_of(term))


def is_active(term: Kernel, points: np.ndarray) -> np.ndarray:
    """Which points lie on the term's side of every change."""
    active = np.ones(points.shape[1], bool)
    for change in (factor for factor in factors_of(term) if NOTHING in factor.children):
        active &= (gate(change, points) > 0.5) == (change.children[0] == NOTHING)
    return active
