"""Random formulas that are built to have one structure, and what the tests for structure find in a table."""

import re

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Apply
from udsr_dsl.formulas.components.aif.nested import Nested
from udsr_dsl.formulas.components.aif.structure import Structure
from udsr_dsl.formulas.components.aif.surrogate import Surrogate

OPERATORS = {"+", "-", "*", "/", "sin", "cos", "exp", "log", "sqrt"}
MERGES = {"a + b": "+", "a - b": "-", "a * b": "*", "a / b": "/"}
KINDS = ["irrelevant", "sum", "product", *MERGES, "composition", "symmetry", "additivity"]
NAMES, RANGE = "abcde", (1.0, 2.5)

_CURVES = ["{}", "{}**2", "sqrt({})", "log(1 + {})", "exp({}/2)", "1/{}", "sin({})", "cos({})", "{}/(1 + {})"]
_OUTER = [
    "sin({})",
    "cos({})",
    "exp({}/2)",
    "1/(3 + {})",
    "log(3 + {})",
    "sqrt(2.5 + {})",
    "tanh({}/2)",
    "({} + 1)**2",
]
_OPERANDS = ["{}", "{}**2", "sqrt({})", "exp({})", "log({})", "sin({})", "cos({})"]

_INNER = ["_", "_", "_ / _", "_ - _", "_ * _ / 2", "_ + log(_)", "_ * exp(-_)", "_ * _ / _"]
_NESTINGS = [
    "exp(cos({}))",
    "sin(exp(-{}))",
    "log(2 + sin({}))",
    "sqrt(1 + exp({}))",
    "cos({})",
    "1/(2 + cos({}))",
    "sin(sqrt(2 + {}))",
    "log(1 + {}**2)",
]


def value(formula, columns):
    functions = {name: getattr(np, name) for name in ("sin", "cos", "exp", "log", "sqrt", "tanh")}
    return eval(formula, functions, dict(columns))


class Formulas:
    def __init__(self, rng):
        self.rng = rng
        self._sample = {name: rng.uniform(*RANGE, 4_000) for name in NAMES}

    def _pick(self, forms, operand):
        return "(" + str(self.rng.choice(forms)).replace("{}", f"({operand})") + ")"

    def _stretched(self, formula, low, high):
        values = value(formula, self._sample)
        factor = (high - low) / np.ptp(values)
        return f"({factor:.4g}*({formula}) + {low - factor * values.min():.4g})"

    def _outer(self, formula):
        return self._pick(_OUTER, self._stretched(formula, -2, 2))

    def tangle(self, operands):
        """A sum of two products, each with a random curve of every operand, under a random function."""
        if len(operands) == 1:
            return self._outer(operands[0])
        products = ["*".join(self._pick(_CURVES, operand) for operand in operands) for _ in range(2)]
        return self._outer(" + ".join(self._stretched(product, 0, 1) for product in products))

    def draw(self, kind):
        """A formula of 2 to 5 inputs, and their names."""
        fewest = 3 if kind == "symmetry" else 2
        names = NAMES[: self.rng.integers(fewest, len(NAMES) + 1)]
        a, b, *rest = order = [str(name) for name in self.rng.permutation(list(names))]
        if kind in ("sum", "product"):
            cut = self.rng.integers(1, len(order))
            low = self.rng.uniform(-1, 1)
            parts = [self._stretched(self.tangle(part), low, low + 2) for part in (order[:cut], order[cut:])]
            return (" + " if kind == "sum" else " * ").join(parts), names
        if kind == "composition":
            inner = self._pick(_OPERANDS, a)
            for name in order[1:]:
                sign = self.rng.choice(list("+-*/"))
                inner = f"({inner} {sign} {self._pick(_OPERANDS[:4] if sign == '/' else _OPERANDS, name)})"
            return self._outer(inner), names
        if kind == "irrelevant":
            return self.tangle(order[1:]), names
        if kind in MERGES:
            inner = f"{a} {MERGES[kind]} {b}"
        elif kind == "symmetry":
            inner = self.tangle([a, b, *[rest.pop() for _ in range(self.rng.integers(len(rest)))]])
        elif kind == "additivity":
            inner = " + ".join(self._stretched(self._pick(_CURVES, name), 0, 1) for name in (a, b))
        else:
            return self.tangle(order), names
        return self.tangle([self._stretched(inner, *RANGE), *rest]), names


def dataset(formula, names, rng, rows=1_000, noise=0.0):
    """`noise` is a fraction of the target's root mean square."""
    columns = {name: rng.uniform(*RANGE, rows) for name in names}
    y = value(formula, columns)
    return Dataset(columns, y + rng.normal(0, noise * np.sqrt(np.mean(y**2)), rows))


@np.errstate(all="ignore")
def findings(data, surrogate=None, kinds=KINDS):
    """Which of these kinds the tests find. Idle inputs are dropped first, as they are in a run."""
    rng = np.random.default_rng(0)
    structure = Structure(data, surrogate or Surrogate(data, rng), OPERATORS)
    if not structure.testable:
        return set()
    if structure.irrelevant():
        return {"irrelevant"}
    found = {
        "sum": structure.separable(product=False),
        "product": structure.separable(product=True),
        "composition": "composition" in kinds and len(structure.merges(functions=True)) == 1,
        "symmetry": "symmetry" in kinds and Nested.find(structure, additive=False),
        "additivity": "additivity" in kinds and Nested.find(structure, additive=True),
    }
    used = {name for variable in structure.merges(functions=False) for name in _innermost(variable.expr)}
    return {kind for kind in found if found[kind]} | {kind for kind in MERGES if MERGES[kind] in used}


def _innermost(expr):
    if isinstance(expr, Apply):
        inner = [name for arg in expr.args for name in _innermost(arg)]
        yield from inner or [expr.name]


def split_law(rng):
    """Two to four nested parts of separate inputs, added or multiplied, and the names of the inputs."""
    names, parts = [], []

    def fresh():
        names.append("abcdefghi"[len(names)])
        return names[-1]

    while len(names) < 4:
        inner = re.sub("_", lambda _: fresh(), rng.choice(_INNER))
        parts.append(str(rng.choice(_NESTINGS)).replace("{}", f"({inner})"))
    joined = parts[0]
    for part in parts[1:]:
        joined = f"({joined}) {rng.choice(list('+*'))} ({part})"
    return joined, "".join(names)


class Oracle:
    """Stands in for the surrogate with the formula itself, to label what structure it really has."""

    def __init__(self, formula, data):
        self._formula, self._names = formula, list(data.inputs)
        self.held_out, self.weights = data.target, np.ones(data.rows)

    def _exact(self, x):
        return value(self._formula, zip(self._names, x.T, strict=True))

    def values(self, x):
        return np.array([self._exact(x)] * 2)

    def slopes(self, x):
        steps = [self._exact(x + 1e-30j * step).imag * 1e30 for step in np.eye(len(self._names))]
        return np.array([np.column_stack(steps)] * 2)


def structures_of(formula, names):
    data = dataset(formula, names, np.random.default_rng(0), rows=200)
    return findings(data, Oracle(formula, data))
