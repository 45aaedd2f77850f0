"""What one searched tree can see: every name of the spec, or only a hole's arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from udsr_dsl.expression.tree import Apply, Definition, Expr, Number, Symbol, is_numeric, walk, write_out
from udsr_dsl.language.bound import argument
from udsr_dsl.language.checking.declarations import Declared
from udsr_dsl.language.checking.scope import Role
from udsr_dsl.language.syntax.nodes import SetLine

ALWAYS_LEAVES = (Role.INPUT, Role.FEATURE, Role.CONST, Role.PARAM)


class Frame:
    """The view of a spec without a model, and of a LINEAR that stands in one."""

    def __init__(self, declared: Declared) -> None:
        self.declared = declared
        self.scope = declared.scope
        self.bases = declared.bases
        self.definitions: Mapping[str, Definition] = declared.definitions.written
        self.arguments: Mapping[str, Expr] = {}

    @property
    def leaves(self) -> list[str]:
        return [name for role in ALWAYS_LEAVES for name in self.scope.named(role)]

    def local(self, expr: Expr) -> Expr:
        """The formula with each part that is an argument replaced by that argument's name."""
        return expr

    def sees(self, name: str) -> bool:
        """Whether a name has a value here."""
        return True

    def usable(self, terms: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return terms


class HoleFrame(Frame):
    def __init__(self, declared: Declared, arguments: Mapping[str, Expr]) -> None:
        super().__init__(declared)
        self.arguments = arguments
        self._written = [write_out(arg, self.definitions) for arg in arguments.values()]
        self.scope = replace(
            self.scope,
            roles=dict.fromkeys(arguments, Role.ARGUMENT) | dict(self.scope.roles),
            sets=self.scope.sets | {"inputs": tuple(arguments)},
        )
        for name in declared.scope.sets:
            if isinstance(line := declared.lines.get(name), SetLine):
                self.scope.sets[name] = self.scope.tokens(line.members)
        self.bases = declared.bases.within(self.scope, self.local)
        inputs = set(self.scope.named(Role.INPUT))
        bodies = {name: self._over_arguments(known.body) for name, known in self.definitions.items()}
        self.definitions = {
            name: replace(self.definitions[name], body=body)
            for name, body in bodies.items()
            if not any(isinstance(node, Symbol) and node.name in inputs for node in walk(body))
        } | {name: Definition((), Symbol(argument(i))) for i, name in enumerate(arguments)}

    @property
    def leaves(self) -> list[str]:
        return list(self.arguments)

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
        names = [name for name, arg in self.arguments.items() if arg == expr]
        if not names:
            position = self._position(write_out(expr, self.declared.definitions.written))
            names = [] if position is None else [self.leaves[position]]
        if names:
            return Symbol(names[0], expr.span)
        return replace(expr, args=tuple(map(self.local, expr.args))) if isinstance(expr, Apply) else expr

    def sees(self, name: str) -> bool:
        return name in self.definitions or self.scope.roles.get(name) not in (
            Role.INPUT,
            Role.FEATURE,
            Role.DEF,
        )

    def usable(self, terms: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return tuple(
            term
            for term in terms
            if all(isinstance(node, Number) or self.sees(node.name) for node in walk(term))
        )
