"""Finding kernels that a spec admits: the shortest ones, and random ones."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from udsr_dsl.errors import SpecError, fault
from udsr_dsl.kernels.kernel import Kernel, node
from udsr_dsl.kernels.space import Space
from udsr_dsl.language.checking.kernel_grammar import MAX_TOKENS
from udsr_dsl.language.rules.kinds import Rule

_Item = TypeVar("_Item")
_DRAWS = 30  # random derivations to try, before settling for one of the shortest kernels
_WIDTH = 48  # kernels kept for a nonterminal and a length; more meet tight rules more often, and take longer


def pick(rng: np.random.Generator, items: Sequence[_Item]) -> _Item:
    return items[int(rng.random() * len(items))]


class Catalogue:
    """Lists kernels by length, from the bottom up. Where there are more than `width`, it keeps a choice."""

    def __init__(self, space: Space, width: int = _WIDTH) -> None:
        self.space, self.complete = space, True
        self._width, self._rng = width, np.random.default_rng(0)
        self._cells: dict[tuple[int, int], list[Kernel]] = {}
        self._obstacles: dict[Rule, None] = {}

    def by_length(self) -> Iterator[list[Kernel]]:
        """The admitted kernels of 1 token, of 3, and so on. None is missing so far while `complete`."""
        for size in range(1, self.space.longest + 1, 2):
            yield [kernel for kernel in self._cell(0, size) if self._passes(kernel, growing=False)]

    @cached_property
    def shortest(self) -> list[Kernel]:
        """Those of the least length that has any."""
        return next(filter(None, self.by_length()), [])

    def require_any(self) -> None:
        if not self.shortest:
            raise self._refusal()

    def draw(self, rng: np.random.Generator) -> Kernel:
        for _ in range(_DRAWS):
            if self.space.admits(kernel := self.derive(rng, 0, self.space.longest)):
                return kernel
        return pick(rng, self.shortest)

    def derive(self, rng: np.random.Generator, left: int, room: int) -> Kernel:
        """A random derivation, of at most `room` tokens if it can be, whatever the rules say."""
        shortest = self.space.spec.grammar.shortest
        room = max(room, shortest[left])
        own = self.space.productions[left]
        production = pick(rng, [one for one in own if sum(shortest[child] for child in one.children) < room])
        children: list[Kernel] = []
        if production.children:
            one, other = production.children
            children.append(self.derive(rng, one, room - 1 - shortest[other]))
            children.append(self.derive(rng, other, room - 1 - children[0].size))
        return node(production.kind, pick(rng, production.columns), children)

    def _passes(self, kernel: Kernel, growing: bool) -> bool:
        broken = self.space.broken(kernel, growing)
        self._obstacles |= dict.fromkeys(broken)
        return not broken

    def _cell(self, left: int, size: int) -> list[Kernel]:
        if size < self.space.spec.grammar.shortest[left]:
            return []
        if (left, size) not in self._cells:
            made = {kernel.key: kernel for kernel in self._made(left, size)}
            found = [kernel for kernel in made.values() if self._passes(kernel, growing=True)]
            if size > 1 and len(found) > self._width:
                self.complete = False
                found = [found[i] for i in self._rng.permutation(len(found))]
                found[self._width // 4 :] = sorted(found[self._width // 4 :], key=self._shortfall)
                del found[self._width :]
            self._cells[left, size] = found
        return self._cells[left, size]

    def _made(self, left: int, size: int) -> Iterator[Kernel]:
        own = self.space.productions[left]
        if size == 1:
            yield from (node(one.kind, column) for one in own if not one.children for column in one.columns)
            return
        ways = [
            (one, firsts, seconds)
            for one in own
            if one.children
            for first in range(1, size - 1, 2)
            if (firsts := self._cell(one.children[0], first))
            and (seconds := self._cell(one.children[1], size - 1 - first))
        ]
        if sum(len(one.columns) * len(a) * len(b) for one, a, b in ways) <= 3 * self._width:
            for one, firsts, seconds in ways:
                for column, *children in itertools.product(one.columns, firsts, seconds):
                    yield node(one.kind, column, children)
            return
        self.complete, rng = False, self._rng
        for one, firsts, seconds in (pick(rng, ways) for _ in range(2 * self._width)):
            yield node(one.kind, pick(rng, one.columns), [self._needed(firsts), self._needed(seconds)])

    def _needed(self, kernels: Sequence[Kernel]) -> Kernel:
        return min((pick(self._rng, kernels) for _ in range(3)), key=self._shortfall)

    def _shortfall(self, kernel: Kernel) -> int:
        """How far a kernel is from the lower ends of the rules."""
        limits = [limit for limit in self.space.limits if limit.low and limit.of != "length"]
        if not limits:
            return 0
        tree = self.space.tree(kernel)
        return sum(max(0, limit.low - limit.measure(tree)) for limit in limits)

    def _refusal(self) -> SpecError:
        spec, lengths = self.space.spec, [limit for limit in self.space.limits if limit.of == "length"]
        rules = list(self._obstacles or map(self.space.rules.source, lengths))
        message = "no kernel" + " that was tried" * (not self.complete) + " obeys the grammar and the rules"
        hint = f"loosen one of them. A kernel has an odd number of tokens, and at most {MAX_TOKENS}"
        related = [(f"`{rule.text}` takes part", rule.span) for rule in rules[:-1]]
        related += [("the grammar", spec.grammar.span)] * bool(rules)
        return fault("unsatisfiable", message, rules[-1].span if rules else spec.grammar.span, hint, *related)
