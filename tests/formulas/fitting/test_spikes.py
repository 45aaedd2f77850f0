"""A part that only reaches a stray row is a spike. A steep law or a line that many rows see is not."""

import numpy as np
import pytest
from harness import as_formula
from plain_trees import from_text, value

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.fitting.spikes import has_spike
from udsr_dsl.language.bound import WHOLE
from udsr_dsl.numerics.likelihoods import Gaussian

X = {"x": np.linspace(0.01, 2, 200)}


def judged(text, noise, stated=False):
    tree = from_text(text)
    data = Dataset(X, value(tree, X) + np.random.default_rng(0).normal(0, noise, 200))
    expr = as_formula(tree).expr
    formula = Formula(expr, {}) if stated else Formula(WHOLE, {}, {WHOLE.name: expr})
    return has_spike(formula, Refitter(data, Gaussian(data), {}))


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x + 3 * exp(-1000000 * (x - 1)**2)", True),
        ("x / (1 - 0.5 * exp(-1000000 * (x - 1)**2))", True),
        ("x + 1e-40 / ((x - 1.0000000001)**2)**2", True),
        ("x + 3 * exp(-1000 * (x - 1)**2)", False),
        ("x + 1 / x**3", False),
        ("exp(-200 * x) * 100000", False),
    ],
)
def test_spikes_are_told_from_steep_laws(text, expected, noise):
    assert judged(text, noise) is expected


def test_a_stated_model_keeps_its_narrow_line():
    assert not judged("x + 3 * exp(-1000000 * (x - 1)**2)", 0.01, stated=True)
