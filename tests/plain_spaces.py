"""Search spaces stated twice: as spec text, and as a plain test of a token list."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property

from plain_grammars import derives
from plain_rules import broken
from plain_trees import ARITY, DEFS, Tree, from_text, from_tokens, tokens_of, trees_up_to
from plain_units import balances, numbered


@dataclass(frozen=True)
class Hole:
    """`library` leaves out the inputs and arguments. It must list the tokens of `grammar` too."""

    library: str
    length: int
    rules: tuple = ()
    grammar: str = ""
    arguments: str = ""

    def text(self, basis):
        library = self.library.replace("LINEAR", f"LINEAR([{', '.join(basis)}])")
        rules = "; ".join([f"length 1..{self.length}", *self.rules])
        grammar = f"grammar {{ {self.grammar} }}" * bool(self.grammar)
        return f"library {{ {library} }}\nconstraints {{ {rules} }}\n{grammar}"

    def obeys(self, tree):
        in_grammar = not self.grammar or derives(self.grammar, tree)
        return in_grammar and not broken(tree, [f"length 1..{self.length}", *self.rules])


@dataclass(frozen=True)
class PlainSpace:
    """`units` names the inputs and params, and `holes` those of `model` without their `?`, in order."""

    holes: dict
    units: dict = field(default_factory=lambda: {"x": "", "z": ""})
    target: str = ""
    model: str = ""
    params: str = ""
    basis: tuple = ()
    carried: bool = False

    @property
    def text(self):
        def declared(name, unit):
            return f"{name} : {unit}" if unit else name

        lines = [f"data {{ target {declared('y', self.target)} }}", DEFS]
        for name, unit in self.units.items():
            line = "param {}" if name in self.params.split() else "data {{ input {} }}"
            lines.append(line.format(declared(name, unit)))
        lines += ["constraints { constants carry units }"] * self.carried
        lines += [f"model y = {self.model}"] * bool(self.model)
        for name, hole in self.holes.items():
            lines.append(
                f"hole {name} {{\n{hole.text(self.basis)}\n}}" if self.model else hole.text(self.basis)
            )
        return "\n".join([*lines, "pipeline { gp(crossover = 0.8, mutation = 0.7) }"])

    def leaves(self, hole):
        return [*hole.library.split(), *(hole.arguments.split() or self.units)]

    def admits(self, tokens):
        trees = dict(zip(self.holes, _split(tokens), strict=True))
        return all(
            set(tokens_of(trees[name])) <= set(self.leaves(hole)) and hole.obeys(trees[name])
            for name, hole in self.holes.items()
        ) and self._balances(trees)

    def every_expression(self):
        legal = [filter(h.obeys, trees_up_to(self.leaves(h), h.length)) for h in self.holes.values()]
        return {
            sum(map(tokens_of, trees), ())
            for trees in itertools.product(*legal)
            if self._balances(dict(zip(self.holes, trees, strict=True)))
        }

    def _balances(self, trees):
        return not self.target or balances(
            self._whole(trees), self.target, self.units, self.basis, self.carried
        )

    @cached_property
    def _form(self):
        return from_text(self.model.replace("?", "").replace("^", "**"))

    def _whole(self, trees):
        if not self.model:
            return next(iter(trees.values()))
        counter = itertools.count()
        bodies = {name: numbered(tree, counter) for name, tree in trees.items()}

        def filled(node, bound):
            if node.name in bodies:
                return filled(
                    bodies[node.name],
                    dict(zip(self.holes[node.name].arguments.split(), node.args, strict=True)),
                )
            return bound.get(node.name) or Tree(node.name, tuple(filled(arg, bound) for arg in node.args))

        return filled(self._form, {})


def whole(library, length, rules=(), grammar="", **more):
    """A space without a model."""
    return PlainSpace({"": Hole(library, length, rules, grammar)}, **more)


def _split(tokens):
    start, owed = 0, 1
    for end, name in enumerate(tokens, 1):
        owed += ARITY.get(name, 0) - 1
        if not owed:
            yield from_tokens(tokens[start:end])
            start, owed = end, 1
