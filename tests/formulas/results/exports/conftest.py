"""Models made from trees, so that any formula can be exported without a search having found it."""

import numpy as np
import pytest
from plain_trees import BINARY, UNARY, Tree, from_tokens, nodes, value

from udsr_dsl import Model
from udsr_dsl.expression.tree import Apply, Number, Symbol
from udsr_dsl.formulas.results.evidence import Legend
from udsr_dsl.formulas.results.result import Constant, Recipe

NUMBERS = [
    "1",
    "2",
    "3",
    "-3",
    "-1",
    "10",
    "0.5",
    "-0.30000000000000004",
    "1.2345678901234567",
    "2.5e-07",
    "pi",
]


def expr_of(tree):
    if tree.args:
        return Apply(tree.name, tuple(map(expr_of, tree.args)))
    return Symbol(tree.name) if tree.name.isidentifier() else Number(float(tree.name))


def model_of(tree, headers=None, groups=None, group_header=None, units=None, target=("y", "y")):
    """`groups` maps each param to its values by label. Any other symbol is an input."""
    tree, groups = from_tokens(tree) if isinstance(tree, str) else tree, groups or {}
    leaves = [node.name for node in nodes(tree) if not node.args and node.name.isidentifier()]
    headers = headers or {name: name for name in sorted(leaves) if name not in ("pi", *groups)}
    constants = tuple(
        Constant(name, x, None, None, None, label) for name in groups for label, x in groups[name].items()
    )
    recipe, legend = Recipe(expr_of(tree), headers, 5, group_header, groups), Legend(*target, units or {})
    return Model("", (), 0, 0, 0, 0, constants, np.zeros(0), None, None, (), {}, recipe, legend)


@pytest.fixture(name="model_of", scope="session")
def _model_of():
    return model_of


@pytest.fixture(scope="session")
def columns():
    rng = np.random.default_rng(0)
    return {"x": rng.uniform(-2, 2, 12), "z": rng.uniform(0.1, 3, 12)}


@pytest.fixture(scope="session")
def random_models(columns):
    """Every operator, on both signs, on plain numbers, and outside its domain.

    Trees that magnify an error in the last place a thousandfold are left out: libraries round differently.
    """
    rng, operators = np.random.default_rng(1), [*BINARY] * 4 + [*UNARY]

    def grow(depth):
        if not depth or rng.random() < 0.15:
            return Tree(str(rng.choice([*columns] if rng.random() < 0.6 else NUMBERS)))
        name = str(rng.choice(operators))
        return Tree(name, tuple(grow(depth - 1) for _ in range(1 + (name in BINARY))))

    def jolted(tree, jolt):
        if not tree.args:
            return value(tree, columns)
        args = {f"u{i}": jolted(arg, jolt) for i, arg in enumerate(tree.args)}
        return value(Tree(tree.name, tuple(map(Tree, args))), args) * (1 + jolt * rng.uniform(0.5, 1))

    def is_tame(tree):
        plain = value(tree, columns)
        return all(np.allclose(jolted(tree, x), plain, 1e-12, 0, equal_nan=True) for x in (2e-15, -2e-15))

    trees = [tree for tree in (grow(int(rng.integers(1, 5))) for _ in range(250)) if is_tame(tree)]
    assert len(trees) > 200
    assert {node.name for tree in trees for node in nodes(tree)} >= {*BINARY, *UNARY}
    return [model_of(tree) for tree in trees]
