"""Dimensional analysis of plain trees, with a unit table and an elimination that are not the product's.

A dimension maps base units, and unknowns that start with `?`, to exact powers.
"""

import itertools
from fractions import Fraction
from functools import cache

from plain_trees import Tree, from_text, tokens_of

_BASES = ("m", "kg", "s", "A", "K", "mol")
_DERIVED = {
    "km": "m",
    "mm": "m",
    "g": "kg",
    "h": "s",
    "ms": "s",
    "degC": "K",
    "deg": "1",
    "percent": "1",
    "Hz": "1/s",
    "L": "m**3",
    "N": "kg*m/s**2",
    "J": "N*m",
    "W": "J/s",
    "Pa": "N/m**2",
    "kPa": "Pa",
    "C": "A*s",
    "V": "W/A",
    "ohm": "V/A",
    "F": "C/V",
    "T": "V*s/m**2",
    "H": "V*s/A",
}
_POWERS = {"neg": 1, "abs": 1, "inv": -1, "square": 2, "cube": 3}
_POWERS |= {"sqrt": Fraction(1, 2), "cbrt": Fraction(1, 3)}
_DEFS = {"om": ("u", "1 - u"), "hill": ("u h", "u / (u + h)"), "mix": ("u v w", "u * sin(v) + w")}


def _product(one, other, power):
    total = dict(one)
    for name, exponent in other.items():
        total[name] = total.get(name, 0) + exponent * power
    return {name: exponent for name, exponent in total.items() if exponent}


@cache
def _literal(name):
    """Whole numbers stay ints, which are many times faster than fractions."""
    number = Fraction(name) if name[-1].isdigit() and not name[0].isalpha() else None
    return int(number) if number is not None and number.denominator == 1 else number


def _dimension(tree, leaves, zeros):
    """`zeros` collects the dimensions that must vanish."""
    if not tree.args:
        return {} if tree.name == "pi" or _literal(tree.name) is not None else leaves(tree.name)
    args = [_dimension(arg, leaves, zeros) for arg in tree.args]
    if tree.name in _DEFS:
        parameters, body = _DEFS[tree.name]
        return _dimension(_parsed(body), dict(zip(parameters.split(), args, strict=True)).get, zeros)
    if tree.name in ("+", "-"):
        zeros.append(_product(*args, -1))
        return args[0]
    if tree.name in ("*", "/"):
        return _product(*args, 1 if tree.name == "*" else -1)
    if tree.name in _POWERS:
        return _product({}, args[0], _POWERS[tree.name])
    if tree.name == "^" and _literal(tree.args[1].name) is not None:
        return _product({}, args[0], _literal(tree.args[1].name))
    zeros += args
    return {}


def _solvable(zeros):
    while zeros := [zero for zero in zeros if zero]:
        pivot = zeros.pop()
        name = next((name for name in pivot if name.startswith("?")), None)
        if name is None:
            return False
        zeros = [_product(zero, pivot, -Fraction(zero.get(name, 0)) / pivot[name]) for zero in zeros]
    return True


@cache
def _parsed(text):
    return from_text(text.replace("^", "**"))


@cache
def unit(text):
    """The dimension of a unit such as `J/(mol*K)` or `m^(1/2)`."""
    tree = _parsed(text.replace("(1/2)", "0.5"))
    return _dimension(tree, lambda name: {name: 1} if name in _BASES else unit(_DERIVED[name]), [])


def numbered(tree, counter):
    """With a name of its own for each CONST and LINEAR, so that copies of the tree share them."""
    if tree.name in ("CONST", "LINEAR"):
        return Tree(f"{tree.name}#{next(counter)}")
    return Tree(tree.name, tuple(numbered(arg, counter) for arg in tree.args))


def balances(tree, target, units, basis=(), carried=False):
    """Whether a tree can have the target's unit. `units` gives each leaf's, or `?`.

    A LINEAR has the dimension of any one term of `basis`. With `carried`, it and CONST may have any.
    """
    if not {"CONST", "LINEAR"}.isdisjoint(names := tokens_of(tree)):
        names = tokens_of(tree := numbered(tree, itertools.count(1_000)))
    known = {name: {f"?{name}": 1} if text == "?" else unit(text) for name, text in units.items()}
    linears = [] if carried else sorted({name for name in names if name.startswith("LINEAR#")})
    choices = []
    for term in basis if linears else ():
        dimension = _dimension(_parsed(term), known.get, zeros := [])
        choices += [dimension] * (not any(zeros) and dimension not in choices)
    fitted = {name: {f"?{name}": 1} if carried else {} for name in names if "#" in name}
    for chosen in itertools.product(choices, repeat=len(linears)):
        leaves = known | fitted | dict(zip(linears, chosen, strict=True))
        whole = _dimension(tree, leaves.__getitem__, zeros := [])
        if _solvable([*zeros, _product(whole, unit(target), -1)]):
            return True
    return False
