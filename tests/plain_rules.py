"""What each line of `constraints` means, as the language reference says it, on whole trees.

This is the slow twin of the compiled rules and shares no code with them, not even the parser.
"""

import itertools
import re
from functools import cache

from plain_trees import ARITY, nodes, tokens_of

SETS = {
    "trig": {"sin", "cos", "tan", "asin", "acos", "atan"},
    "inputs": {"a", "b", "x", "z"},
    "unary": {name for name, arity in ARITY.items() if arity == 1},
    "binary": {name for name, arity in ARITY.items() if arity == 2},
}
_PAIRS = ["exp log", "square sqrt", "cube cbrt", "sin asin", "cos acos", "tan atan", "neg neg", "inv inv"]
_INVERSE_PAIRS = {order for pair in _PAIRS for order in itertools.permutations(pair.split())}
_INVERTIBLE = {"+", "-", "*", "/", "neg", "inv", "cube", "sqrt", "cbrt", "exp", "log", "tanh"}
_INVERTIBLE |= {"asin", "acos", "atan"}
# Of the defs in `plain_trees`, the arguments that occur once, beneath invertible operators only.
_INVERTIBLE_ARGUMENTS = {("om", 0), ("hill", 1), ("mix", 0), ("mix", 2)}


def broken(tree, rules):
    """The rules, each a line of text, that a tree breaks."""
    return [rule for rule in rules if not predicate(rule)(tree)]


@cache
def predicate(rule):
    for pattern, meaning in _MEANINGS.items():
        if match := re.fullmatch(pattern, rule):
            return lambda tree: meaning(tree, *match.groups())
    raise ValueError(f"the plain checker does not know `{rule}`")


@cache
def _members(side):
    return frozenset(name for word in side.split(", ") for name in SETS.get(word, {word}))


def _count(tree, side):
    return sum(map(_members(side).__contains__, tokens_of(tree)))


def _depth(tree):
    return 1 + max(map(_depth, tree.args), default=0)


def _arguments(tree, outer):
    names = _members(outer)
    return [arg for node in nodes(tree) if node.name in names for arg in node.args]


def _none_under(tree, inner, outer):
    return not any(_count(arg, inner) for arg in _arguments(tree, outer))


def _none_directly_under(tree, inner, outer):
    return not any(arg.name in _members(inner) for arg in _arguments(tree, outer))


def _nothing_else_under(tree, inner, outer):
    return all(_count(arg, inner) == len(nodes(arg)) for arg in _arguments(tree, outer))


def _each_under(tree, inner, outer):
    if tree.name in _members(inner):
        return False
    return tree.name in _members(outer) or all(_each_under(arg, inner, outer) for arg in tree.args)


def _none_beside(tree, one, other):
    pairs = (pair for node in nodes(tree) for pair in itertools.permutations(node.args, 2))
    return not any(first.name in _members(one) and second.name in _members(other) for first, second in pairs)


def _invertible_above(tree, side):
    return all(
        node.name in _INVERTIBLE or (node.name, position) in _INVERTIBLE_ARGUMENTS
        for node in nodes(tree)
        for position, arg in enumerate(node.args)
        if _count(arg, side)
    )


def _no_inverse_pairs(tree):
    return not any((node.name, arg.name) in _INVERSE_PAIRS for node in nodes(tree) for arg in node.args)


def _no_constant_operands(tree):
    return not any({arg.name for arg in node.args} == {"CONST"} for node in nodes(tree))


_MEANINGS = {
    r"length (\d+)\.\.(\d+)": lambda tree, low, high: int(low) <= len(nodes(tree)) <= int(high),
    r"depth (\d+)\.\.(\d+)": lambda tree, low, high: int(low) <= _depth(tree) <= int(high),
    r"at most (\d+) (.+)": lambda tree, number, side: _count(tree, side) <= int(number),
    r"at least (\d+) (.+)": lambda tree, number, side: _count(tree, side) >= int(number),
    r"exactly (\d+) (.+)": lambda tree, number, side: _count(tree, side) == int(number),
    r"no nested (.+)": lambda tree, side: _none_under(tree, side, side),
    r"no (.+) directly under (.+)": _none_directly_under,
    r"no (.+) under (.+)": _none_under,
    r"no (.+) beside (.+)": _none_beside,
    r"(.+) only under (.+)": _each_under,
    r"only (.+) under (.+)": _nothing_else_under,
    r"exclusive (.+)": lambda tree, items: sum(_count(tree, item) > 0 for item in items.split(", ")) <= 1,
    r"invertible above (.+)": _invertible_above,
    r"no inverse pairs": _no_inverse_pairs,
    r"no constant operands": _no_constant_operands,
    r"prefer .+": lambda tree: True,
}
