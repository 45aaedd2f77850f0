"""Formulas as plain trees, read and evaluated without any of the product's code."""

import ast
import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

BINARY = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
UNARY = {
    "neg": np.negative,
    "inv": lambda u: 1 / u,
    "square": np.square,
    "cube": lambda u: u**3,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
} | {name: getattr(np, name) for name in ("sqrt", "cbrt", "exp", "log", "sin", "cos", "tan", "tanh", "abs")}

# Defs that any test's spec can declare and put in its library.
DEFS = """
def om(u) = 1 - u
def hill(u, half) = u / (u + half)
def mix(u, v, w) = u * sin(v) + w
"""
_DEFS = {"om": lambda u: 1 - u, "hill": lambda u, h: u / (u + h), "mix": lambda u, v, w: u * np.sin(v) + w}

ARITY = dict.fromkeys(BINARY, 2) | dict.fromkeys(UNARY, 1) | {"om": 1, "hill": 2, "mix": 3}
_FUNCTIONS = BINARY | UNARY | _DEFS | {"sign": np.sign}
_INFIX = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}


class Tree(NamedTuple):
    name: str
    args: tuple = ()


def from_tokens(tokens):
    """The tree of a list of token names in pre-order, or of those names with spaces between them."""
    stack = []
    for name in reversed(tokens.split() if isinstance(tokens, str) else tokens):
        stack.append(Tree(name, tuple(stack.pop() for _ in range(ARITY.get(name, 0)))))
    (tree,) = stack
    return tree


def from_text(text):
    """The tree of a printed formula, by Python's parser."""

    def build(node):
        match node:
            case ast.BinOp(left, operator, right):
                return Tree(_INFIX[type(operator)], (build(left), build(right)))
            case ast.UnaryOp(ast.USub(), ast.Constant(number)):
                return Tree(repr(-number))
            case ast.UnaryOp(ast.USub(), operand):
                return Tree("neg", (build(operand),))
            case ast.Call(ast.Name(name), args):
                return Tree("abs" if name == "Abs" else name, tuple(map(build, args)))
            case ast.Name(name):
                return Tree(name)
        return Tree(repr(node.value))

    return build(ast.parse(text, mode="eval").body)


def nodes(tree):
    """Every subtree, in pre-order."""
    found = [tree]
    for arg in tree.args:
        found += nodes(arg) if arg.args else (arg,)
    return found


def tokens_of(tree):
    return tuple([node.name for node in nodes(tree)])


def value(tree, columns, constants=(), precision=np.float64):
    """The tree on each row. Each CONST takes the next of `constants`, and LINEAR is a column."""
    supply = iter(constants)

    def visit(node):
        if node.args:
            return _FUNCTIONS[node.name](*map(visit, node.args))
        if node.name in columns:
            return np.asarray(columns[node.name], precision)
        return precision(next(supply) if node.name == "CONST" else np.pi if node.name == "pi" else node.name)

    with np.errstate(all="ignore"):
        return np.broadcast_to(visit(tree), len(next(iter(columns.values()))))


def loss(prediction, target):
    """The mean squared error over the target's variance; infinite if some row has no finite value."""
    with np.errstate(all="ignore"):
        error = float(np.mean((prediction - target) ** 2) / np.var(target))
    return error if np.isfinite(error) else np.inf


def trees_up_to(names, length):
    """Every tree over these tokens that has at most `length` of them."""
    return [tree for size in range(1, length + 1) for tree in _trees_of(tuple(names), size)]


@cache
def _trees_of(names, size):
    return [
        Tree(name, args)
        for name in names
        for sizes in itertools.product(range(1, size), repeat=ARITY.get(name, 0))
        if sum(sizes) == size - 1
        for args in itertools.product(*(_trees_of(names, part) for part in sizes))
    ]
