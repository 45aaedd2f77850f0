"""Write a law anew, up to algebra, in the tokens, the grammar and the rules of one hole."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from weakref import WeakKeyDictionary

from udsr_dsl.expression.tree import Expr, Symbol, inputs_of, write_out
from udsr_dsl.formulas.space.deriving.search import Search
from udsr_dsl.formulas.space.deriving.slots import Slots, Way
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import Kind
from udsr_dsl.language.rules.primitives import Limit, Rivals


def derivations(
    space: Space, hole: int, law: Expr, positive: Collection[str]
) -> Iterator[tuple[tuple[int, ...], tuple[float, ...]]]:
    """A few token lists for the hole, shortest first, each with the value of every CONST in it.

    The law's symbols are leaves of the hole, of which those in `positive` are so on every row. Each list
    equals the law, or failing that can be fitted to it: by a LINEAR, by a param in place of a number, or with
    a number that the grammar fixes near the law's own. The work is bounded, so some derivations are missed.
    """
    holes = _HOLES.setdefault(space, {})
    own = holes[hole] = holes.get(hole) or _Hole(space, hole)
    accepts = space.admits_one if len(space.holes) == 1 else bool
    for slots in own.readings(frozenset(inputs_of(law)), frozenset(positive)):
        try:
            form = slots.form(law)
        except (ArithmeticError, ValueError):
            return
        search = Search(slots, own.allows)
        found = search.derive(form, accepts)
        if not found and search.came_near:
            found = Search(slots, own.allows, lenient=True).derive(form, accepts)
        if found:
            yield from dict.fromkeys(one[:2] for one in sorted(found, key=lambda one: one.cost))
            return


class _Hole:
    """What every search for one hole shares."""

    def __init__(self, space: Space, hole: int) -> None:
        self._hole, self._rules, self._names = space.spec.holes[hole], space.rule_sets[hole], space.names
        allowed = space.rules.first.max(axis=0) >= 0
        self._usable = {t: position for t, position in enumerate(space.holes[hole]) if allowed[position]}
        self._longest = (self._rules.range("length") or (0, space.width))[1]
        self._counts = [one for one in self._rules.each(Limit) if not isinstance(one.of, str)]
        self._counts = [one for one in self._counts if one.high < self._longest]
        self._rivals = self._rules.each(Rivals)
        self._slots: dict[object, Slots] = {}

    def readings(self, named: frozenset[str], positive: frozenset[str]) -> Iterator[Slots]:
        """Features, and the consts that the law names, are atoms and then written out. LINEAR is last."""
        tokens, definitions = self._hole.tokens, self._hole.definitions
        atoms = frozenset(
            token.name
            for token in tokens
            if token.kind is Kind.FEATURE or (token.kind is Kind.KNOWN and token.name in named)
        )
        plain = {t: position for t, position in self._usable.items() if tokens[t].kind is not Kind.LINEAR}
        needs_linear = self._hole.grammar or not any(tokens[t].kind is Kind.CONST for t in plain)
        for usable in [plain, self._usable] if needs_linear and plain != self._usable else [plain]:
            for kept in dict.fromkeys([atoms, frozenset()]):
                if (key := (len(usable), kept, positive)) not in self._slots:
                    written = {name: one for name, one in definitions.items() if name not in kept}
                    leaves = (write_out(Symbol(name), written) for name in positive)
                    names = {leaf.name for leaf in leaves if isinstance(leaf, Symbol)}
                    self._slots[key] = Slots(self._hole, self._rules, usable, written, names)
                yield self._slots[key]

    def allows(self, way: Way, operands: list[tuple[int, ...]]) -> bool:
        """Whether these siblings may stand together, and the subtree alone exceeds no limit."""
        still, beside = -1, 0
        for bans, tokens in zip(way.bans, operands, strict=False):
            name = (self._names[tokens[0]],)
            if (bans & still | beside) & self._rules.against(name):
                return False
            kept, added = self._rules.following(name)
            still, beside = still & kept, beside & kept | added
        names = [self._names[t] for t in sum(operands, way.tokens)]
        return (
            len(names) <= self._longest
            and all(sum([name in one.of for name in names]) <= one.high for one in self._counts)
            and all(one.one.isdisjoint(names) or one.other.isdisjoint(names) for one in self._rivals)
        )


_HOLES: WeakKeyDictionary[Space, dict[int, _Hole]] = WeakKeyDictionary()
