"""What one searched tree can see: every name of the spec, or only a hole's arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from udsr_dsl.expression.tree import Apply, Definition, Expr, Symbol, is_numeric, walk, write_out
from udsr_dsl.language.bound import argument
from udsr_dsl.language.checking.declarations import Declared
from udsr_dsl.language.checking.scope import Role
from udsr_dsl.language.syntax.nodes import SetLine, named_nodes

ALWAYS_LEAVES = (Role.INPUT, Role.FEATURE, Role.CONST, Role.PARAM)


class Frame:
    """Without `arguments` it is the view of a spec without a model, and of a LINEAR that stands in one.

    `hidden` are the inputs, features and defs that have no value here.
    """

    def __init__(self, declared: Declared, arguments: Mapping[str, Expr] | None = None) -> None:
        self.declared, self.scope, self.bases = declared, declared.scope, declared.bases
        self.definitions: Mapping[str, Definition] = declared.definitions.written
        self.arguments = arguments or {}
        self.leaves = [name for role in ALWAYS_LEAVES for name in self.scope.named(role)]
        self.hidden: set[str] = set()
        self._written = [write_out(arg, self.definitions) for arg in self.arguments.values()]
        if arguments is not None:
            self._keep_to_arguments()

    def _keep_to_arguments(self) -> None:
        self.leaves = list(self.arguments)
        roles = {**dict.fromkeys(self.leaves, Role.ARGUMENT), **self.scope.roles}
        self.scope = replace(self.scope, roles=roles, sets=self.scope.sets | {"inputs": tuple(self.leaves)})
        for name in self.declared.scope.sets:
            if isinstance(line := self.declared.lines.get(name), SetLine):
                self.scope.sets[name] = self.scope.tokens(line.members)
        self.bases = self.bases.within(self.scope, self.local)
        inputs = set(self.scope.named(Role.INPUT))
        bodies = {name: self._over_arguments(known.body) for name, known in self.definitions.items()}
        self.definitions = {
            name: replace(self.definitions[name], body=body)
            for name, body in bodies.items()
            if not any(isinstance(node, Symbol) and node.name in inputs for node in walk(body))
        } | {name: Definition((), Symbol(argument(i))) for i, name in enumerate(self.leaves)}
        self.hidden = {*self.scope.named(Role.INPUT, Role.FEATURE, Role.DEF)}.difference(self.definitions)

    def _position(self, written: Expr) -> int | None:
        # A const that is an argument must not claim every number of the same value.
        return self._written.index(written) if written in self._written and not is_numeric(written) else None

    def _over_arguments(self, written: Expr) -> Expr:
        if (position := self._position(written)) is not None:
            return Symbol(argument(position))
        if isinstance(written, Apply):
            return replace(written, args=tuple(map(self._over_arguments, written.args)))
        return written

    def local(self, expr: Expr) -> Expr:
        """The formula with each part that is an argument replaced by that argument's name."""
        if not self.arguments:
            return expr
        names = [name for name, arg in self.arguments.items() if arg == expr]
        if not names:
            position = self._position(write_out(expr, self.declared.definitions.written))
            names = [] if position is None else [self.leaves[position]]
        if names:
            return Symbol(names[0], expr.span)
        return replace(expr, args=tuple(map(self.local, expr.args))) if isinstance(expr, Apply) else expr

    def usable(self, terms: tuple[Expr, ...]) -> tuple[Expr, ...]:
        if not self.hidden:
            return terms
        return tuple(term for term in terms if self.hidden.isdisjoint(n.name for n in named_nodes(term)))
