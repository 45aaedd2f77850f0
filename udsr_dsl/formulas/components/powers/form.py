"""Forms: a sum of terms, each a coefficient times powers of the variables times factors.

A factor is a function of another such sum, raised to a power. The first term of a factor that is a plain sum
is its anchor. That has powers of signed variables only, so that no power law can move freely between the sum
and its term.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from udsr_dsl.formulas.fitting import description_length as prices

TERM, SUM, EXP, LOG, SIN, COS, TANH = range(7)
FUNCTIONS = {EXP: "exp", LOG: "log", SIN: "sin", COS: "cos", TANH: "tanh"}

# Columns of a form's table, which has a row for each node, in pre-order.
KIND, PARENT, FRESH, NUMBER, POWERS = range(5)
MAX_NODES = 32

Powers = tuple[float, ...]
Path = tuple[int, ...]


class Node(NamedTuple):
    """A term, whose `number` is its coefficient, or a factor, whose `number` is its exponent.

    A whole form is a SUM. A `fresh` factor is new, and its term's coefficient has yet to make up for it.
    """

    kind: int
    number: float
    powers: Powers = ()
    children: tuple[Node, ...] = ()
    fresh: bool = False


def term(coefficient: float, powers: Powers, *factors: Node) -> Node:
    return Node(TERM, coefficient, powers, factors)


def factor(kind: int, exponent: float, *terms: Node) -> Node:
    return Node(kind, exponent, (), terms)


def power_of(base: float, exponent: float) -> float:
    """Not a number where `**` would raise, as it does for those that a fit has driven far out."""
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        return math.nan


def times(one: Node, other: Node, exponent: float = 1.0) -> Node:
    """A term times a power of another, which must be whole unless the coefficient is positive."""
    powers = tuple([a + exponent * b for a, b in zip(one.powers, other.powers, strict=True)])
    factors = tuple([raised(part, exponent) for part in other.children])
    return Node(TERM, one.number * power_of(other.number, exponent), powers, one.children + factors)


def raised(part: Node, exponent: float) -> Node:
    if part.kind != EXP:
        return Node(part.kind, part.number * exponent, (), part.children, part.fresh)
    return part._replace(children=tuple(t._replace(number=t.number * exponent) for t in part.children))


def places(node: Node, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    """Every node with its path, in the order of the table's rows."""
    yield path, node
    for i, child in enumerate(node.children):
        yield from places(child, (*path, i))


def variables_of(node: Node) -> set[int]:
    return {j for _, part in places(node) for j, power in enumerate(part.powers) if power}


def sizes_of(powers: Powers, form: Node) -> Iterator[float]:
    """The coefficients that a power law has in a form, over another term or in a function."""
    for node in (node for _, node in places(form) if node.kind != TERM):
        terms = [*node.children, *[term(1.0, (0.0,) * len(powers))] * (node.kind != SUM)]
        for one, other in itertools.permutations(terms, 2):
            if other.number and powers == tuple(map(operator.sub, one.powers, other.powers)):
                yield abs(one.number / other.number)


def at(node: Node, path: Path) -> Node:
    for i in path:
        node = node.children[i]
    return node


def replaced(node: Node, path: Path, *new: Node) -> Node:
    """With any number of nodes in place of one."""
    if not path:
        return new[0]
    i, children = path[0], node.children
    middle = new if len(path) == 1 else (replaced(children[i], path[1:], *new),)
    return Node(node.kind, node.number, node.powers, children[:i] + middle + children[i + 1 :], node.fresh)


def tabulate(forms: Sequence[Node], variables: int) -> tuple[np.ndarray, np.ndarray]:
    """The tables of several forms, one below the other, and where each starts."""
    cells: list[float] = []
    starts, blank, width = [0], (0.0,) * variables, POWERS + variables
    for form in forms:
        pending = [(form, -1)]  # a recursive closure would keep `cells` until the cycle collector came
        while pending:
            node, parent = pending.pop()
            row = len(cells) // width - starts[-1]
            cells += node.kind, parent, node.fresh, node.number
            cells += node.powers or blank
            for child in reversed(node.children):
                pending.append((child, row))
        starts.append(len(cells) // width)
    return np.array(cells, float).reshape(-1, width), np.array(starts)


def from_table(table: np.ndarray) -> Node:
    rows = table.tolist()
    children: list[list[Node]] = [[] for _ in rows]
    for i in range(len(rows) - 1, -1, -1):
        row = rows[i]
        powers = tuple(row[POWERS:]) if row[KIND] == TERM else ()
        node = Node(int(row[KIND]), row[NUMBER], powers, tuple(children[i][::-1]))
        children[int(row[PARENT])].append(node)
    return node


def is_round(exponent: float) -> bool:
    return exponent % 0.5 == 0


def fitted_numbers(node: Node, outermost: bool = True) -> int:
    """The coefficients, except those of anchors, and the exponents that are not round."""
    own = sum([not is_round(x) for x in node.powers or (node.number,)]) + (node.kind == TERM)
    return own - (node.kind == SUM and not outermost) + sum([fitted_numbers(c, False) for c in node.children])


def complexity(node: Node, centres: Powers, within: float, outermost: bool = True) -> float:
    """`centres` holds the logarithm of each variable's usual size, by which the form has divided it."""
    total = 0.0
    for part in node.children:
        size = -sum([power * centre for power, centre in zip(part.powers, centres, strict=True)])
        halvings = (size + math.log(abs(part.number) or 1e-300)) / math.log(2)
        plain = not outermost and abs(halvings) < 1.5 and abs(halvings - round(halvings)) < within
        own = prices.FORM_PLAIN_COEFFICIENT if plain else prices.FORM_COEFFICIENT
        total += own + sum([prices.exponent_price(x, prices.FORM_EXPONENTS) for x in part.powers if x])
        for inner in part.children:
            own = prices.FORM_BRACKET if inner.kind == SUM else prices.FORM_FUNCTIONS[FUNCTIONS[inner.kind]]
            own += prices.exponent_price(inner.number, prices.FORM_EXPONENTS)
            total += own + complexity(inner, centres, within, False)
    return total


def outline(node: Node) -> tuple[object, ...]:
    """What forms that differ only in fitted numbers, or in the order of their parts, have in common."""
    exponents = [x if is_round(x) else 0.1 for x in node.powers or (node.number,)]
    return node.kind, tuple(exponents), tuple(sorted(map(outline, node.children)))
