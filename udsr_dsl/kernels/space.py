"""The kernels that a spec admits. Sums and products are associative and commutative."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from udsr_dsl.kernels.kernel import NO_COLUMN, Kernel, node
from udsr_dsl.language.binding.kernels import KernelSpec
from udsr_dsl.language.checking.kernel_grammar import MAX_TOKENS, TOKENS, Production
from udsr_dsl.language.rules.kinds import Rule
from udsr_dsl.language.rules.primitives import Limit
from udsr_dsl.language.rules.rule_set import RuleSet
from udsr_dsl.language.rules.trees import Tree

# The operands of a sum or product, sorted, each as a bit set of the nonterminals that derive it.
_Operands = tuple[int, ...]
# Fewer distinct values cannot show a cycle or a change, though these kernels could tell them apart as labels.
_FEWEST_LEVELS = {"PER": 10, "CP": 20, "CW": 20}


class Space:
    """`levels` counts the distinct values of each input, if the data are known."""

    def __init__(self, spec: KernelSpec, levels: Sequence[int] = ()) -> None:
        self.spec, self.productions, self._levels = spec, spec.grammar.productions, levels
        self.names = [column.symbol for column in spec.inputs]
        self.rules = RuleSet(spec.rules)
        self.limits = self.rules.each(Limit)
        self.longest = min([MAX_TOKENS, *(limit.high for limit in self.limits if limit.of == "length")])
        self._derivers: dict[str, int] = {}
        self._joined: dict[tuple[int, str, _Operands], bool] = {}
        self._verdicts: dict[str, bool] = {}

    def admits(self, kernel: Kernel) -> bool:
        if kernel.key not in self._verdicts:
            fits = kernel.size <= self.longest and self.derives(kernel)
            self._verdicts[kernel.key] = fits and not self.broken(kernel)
        return self._verdicts[kernel.key]

    def broken(self, kernel: Kernel, growing: bool = False) -> list[Rule]:
        return self.rules.broken(self.tree(kernel), growing)

    def derives(self, kernel: Kernel) -> bool:
        return bool(self._nonterminals(kernel) & 1)

    def tree(self, kernel: Kernel) -> Tree:
        """To a rule, a kernel on an input is also that input, and a sum of n kernels is n - 1 tokens."""
        name = self.spec.inputs[kernel.column].name if kernel.column != NO_COLUMN else kernel.kind
        children = tuple(map(self.tree, kernel.children))
        return Tree(
            (kernel.kind, kernel.kind if name in TOKENS else name), children, max(1, len(children) - 1)
        )

    @cached_property
    def columns(self) -> dict[str, list[int]]:
        """For each token that the grammar has and no count forbids, the inputs to try it on.

        Where it has a choice of inputs, those with too few distinct values are left out.
        """
        banned = {name for limit in self.limits if not limit.high for name in limit.of}
        found: dict[str, set[int]] = {}
        for one in (one for own in self.productions for one in own if one.kind not in banned):
            for column in one.columns:
                if one.kind in "+*" or banned.isdisjoint(self.tree(node(one.kind, column)).names):
                    found.setdefault(one.kind, set()).add(column)
        for kind, columns in found.items():
            if self._levels and len(columns) > 1:
                columns -= {
                    column for column in columns if self._levels[column] < _FEWEST_LEVELS.get(kind, 2)
                }
        return {kind: sorted(columns) for kind, columns in found.items() if columns}

    def strays(self, kernel: Kernel) -> int:
        """How many of its tokens stand on inputs that `columns` leaves out."""
        return sum(one.column not in self.columns.get(one.kind, ()) for one in kernel.walk())

    def _nonterminals(self, kernel: Kernel) -> int:
        if kernel.key not in self._derivers:
            children = tuple(map(self._nonterminals, kernel.children))
            if kernel.kind in "+*":
                operands = tuple(sorted(children))
                flags = [self._joins(left, kernel.kind, operands) for left in range(len(self.productions))]
            else:
                flags = [any(_matches(one, kernel, children) for one in own) for own in self.productions]
            self._derivers[kernel.key] = sum(flag << left for left, flag in enumerate(flags))
        return self._derivers[kernel.key]

    def _joins(self, left: int, kind: str, operands: _Operands) -> bool:
        """Whether a nonterminal derives the sum or product of these operands, in some order and grouping."""
        if len(operands) == 1:
            return bool(operands[0] >> left & 1)
        if (left, kind, operands) not in self._joined:
            self._joined[left, kind, operands] = all(operands) and any(
                self._divides(one, operands) for one in self.productions[left] if one.kind == kind
            )
        return self._joined[left, kind, operands]

    def _divides(self, production: Production, operands: _Operands) -> bool:
        def is_compound(left: int) -> bool:
            return any(one.kind == production.kind for one in self.productions[left])

        first, second = sorted(production.children, key=is_compound)
        return any(
            self._joins(first, production.kind, some) and self._joins(second, production.kind, others)
            for some, others in (_halves if is_compound(first) else _singles)(operands)
        )


def _matches(production: Production, kernel: Kernel, children: tuple[int, ...]) -> bool:
    return (
        production.kind == kernel.kind
        and kernel.column in production.columns
        and all(bits >> left & 1 for left, bits in zip(production.children, children, strict=True))
    )


def _singles(operands: _Operands) -> Iterator[tuple[_Operands, _Operands]]:
    for at in map(operands.index, dict.fromkeys(operands)):
        yield operands[at : at + 1], operands[:at] + operands[at + 1 :]


def _halves(operands: _Operands) -> Iterator[tuple[_Operands, _Operands]]:
    counts = Counter(operands)
    for taken in itertools.product(*(range(count + 1) for count in counts.values())):
        if 0 < sum(taken) < len(operands):
            some = Counter(dict(zip(counts, taken, strict=True)))
            yield tuple(some.elements()), tuple((counts - some).elements())
