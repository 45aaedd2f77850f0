"""Put a formula for each part into the plan, and hold the outcome to the rules that bind the whole."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from udsr_dsl.expression.analysis import dimension_of
from udsr_dsl.expression.tree import Apply, Expr, Symbol, call, substitute, walk, write_out
from udsr_dsl.formulas.components.aif.plan import Plan
from udsr_dsl.formulas.fitting.formula import Formula, new_number
from udsr_dsl.formulas.space.signatures import named_dimensions
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import WHOLE, Hole, Range
from udsr_dsl.language.rules.trees import as_tokens
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension

_LINEAR = Symbol("LINEAR")


@dataclass(frozen=True)
class Piece:
    """A formula for one part, in its own columns. In `tree`, each LINEAR is applied to the terms it kept."""

    tokens: tuple[int, ...]
    tree: Expr
    formula: Formula
    size: int


def piece_of(tokens: tuple[int, ...], formula: Formula, size: int, hole: Hole) -> Piece:
    products = [node.args for node in walk(formula.expr) if isinstance(node, Apply) and node.name == "*"]
    scaled = {
        term for number, term in products if isinstance(number, Symbol) and number.name in formula.values
    }
    pending = (hole.tokens[t] for t in tokens)

    def subtree() -> Expr:
        token = next(pending)
        if token.basis:
            return call(
                "LINEAR", *(term for term in token.basis if write_out(term, hole.definitions) in scaled)
            )
        return (
            call(token.name, *[subtree() for _ in range(token.arity)]) if token.arity else Symbol(token.name)
        )

    return Piece(tokens, subtree(), formula, size)


@dataclass(frozen=True)
class Recombined:
    """`parts` holds each part's share of the formula, with the same names for its numbers."""

    tokens: tuple[int, ...]
    formula: Formula
    parts: Mapping[str, Expr]
    size: int


class Recombiner:
    def __init__(self, plan: Plan, space: Space) -> None:
        self._plan, self._space, self._hole = plan, space, space.spec.holes[0]

    def _filled(self, bodies: Mapping[str, Expr]) -> dict[str, Expr]:
        """Each part in terms of the inputs. An inner part comes before those that use it."""
        filled: dict[str, Expr] = {}
        for part in self._plan.parts:
            columns = {name: substitute(expr, filled) for name, expr in part.columns.items()}
            filled[part.name] = substitute(bodies[part.name], columns)
        return filled

    def _whole(self, bodies: Mapping[str, Expr]) -> Expr:
        return substitute(self._plan.template, self._filled(bodies))

    def recombine(self, pieces: Mapping[str, Piece]) -> Recombined | None:
        """None if the formula would break a rule."""
        values, ranges, bodies = dict[str, float](), dict[str, Range](), {}
        for name, piece in pieces.items():
            fresh = {old: new_number(values, value) for old, value in piece.formula.values.items()}
            ranges |= {
                fresh[old].name: bounds for old, bounds in piece.formula.ranges.items() if old in fresh
            }
            bodies[name] = substitute(piece.formula.expr, fresh)
        definitions = self._hole.definitions
        body = write_out(self._whole(bodies), definitions)
        trees = {name: piece.tree for name, piece in pieces.items()}
        tree = self._whole({name: _with_linear(tree, lambda _: _LINEAR) for name, tree in trees.items()})
        if not (self._obeys(tree, trees) and self._is_consistent(body)):
            return None
        tokens = tuple(self._space.names.index(node.names[0]) for node in as_tokens(tree).walk())
        parts = {name: write_out(expr, definitions) for name, expr in self._filled(bodies).items()}
        size = len(tokens) + sum(piece.size - len(piece.tokens) for piece in pieces.values())
        return Recombined(
            tokens, Formula(WHOLE, values, {WHOLE.name: body}, {}, ranges).trimmed(), parts, size
        )

    def _obeys(self, tree: Expr, trees: Mapping[str, Expr]) -> bool:
        """LINEAR is one token, but that must not hide the tokens of a combination that its terms use."""
        rules, opened = self._space.rule_sets[0], {}
        for part in self._plan.parts:
            combined = [Symbol(name) for name, expr in part.columns.items() if expr != Symbol(name)]
            opened[part.name] = _with_linear(trees[part.name], partial(_showing, combined))
        summed = self._whole({name: _with_linear(part, _as_sum) for name, part in trees.items()})
        miscounted = (
            rule for view in (tree, self._whole(opened)) for rule in rules.miscounted(as_tokens(view))
        )
        return not any(map(rules.breaches, (tree, summed))) and all(rule.binds_parts for rule in miscounted)

    def _is_consistent(self, body: Expr) -> bool:
        spec = self._space.spec
        if spec.units is None or spec.equation.target is None:
            return True
        known, clashes = named_dimensions(spec), list[Dimension]()
        found = dimension_of(
            body, lambda node: known.get(node.name, DIMENSIONLESS), lambda _, a, b: clashes.append(a - b)
        )
        return found == spec.equation.target.unit.dimension and not any(clashes)


def _with_linear(tree: Expr, change: Callable[[Apply], Expr]) -> Expr:
    if not isinstance(tree, Apply):
        return tree
    if tree.name == "LINEAR":
        return change(tree)
    return call(tree.name, *(_with_linear(arg, change) for arg in tree.args))


def _as_sum(linear: Apply) -> Expr:
    products: Sequence[Expr] = [call("*", _LINEAR, term) for term in linear.args]
    return reduce(lambda a, b: call("+", a, b), products) if products else _LINEAR


def _showing(columns: Sequence[Symbol], linear: Apply) -> Expr:
    return call("LINEAR", *(column for column in columns if column in walk(linear)))
