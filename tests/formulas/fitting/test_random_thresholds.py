"""Whatever formula a search comes up with, placing its thresholds does no harm and their errors are sound."""

import numpy as np
import pytest

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Number, Symbol, call
from udsr_dsl.formulas.fitting.formula import Formula, new_number
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.fitting.thresholds import ROUGH, has_threshold, placed
from udsr_dsl.formulas.results.threshold_errors import with_thresholds
from udsr_dsl.formulas.results.uncertainty import uncertainty
from udsr_dsl.numerics.likelihoods import Gaussian

NAMES = ["+", "-", "*", "/", "exp", "log", "sin", "step", "sign", "min", "max"]


def check(seed, effort=ROUGH):
    rng, values = np.random.default_rng(seed), {}

    def tree(depth):
        if depth and rng.random() < 0.8:
            name = rng.choice(NAMES)
            return call(str(name), *(tree(depth - 1) for _ in range(OPERATORS[name].arity)))
        return Symbol(rng.choice(["x", "z"])) if rng.random() < 0.5 else new_number(values, rng.normal())

    inputs = {"x": rng.uniform(0, 4, 12), "z": rng.integers(0, 3, 12) * 1.0}
    data = Dataset(inputs, np.minimum(inputs["x"], 2) + rng.choice([0, 1e-10, 0.1]) * rng.normal(size=12))
    refitter = Refitter(data, Gaussian(data), {})
    while not has_threshold(formula := Formula(tree(3), values).trimmed()) or refitter.loss(formula) > 1e9:
        pass
    fit = refitter.refit(placed(formula, refitter, effort=effort), steps=0)
    assert fit.loss <= max(refitter.loss(formula) * (1 + 1e-6), refitter.likelihood.floor)
    found = with_thresholds(uncertainty(fit, refitter), fit, refitter)
    assert all(
        flag or variance > 0 or not fit.loss
        for flag, variance in zip(found.flags, np.diag(found.covariance), strict=True)
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_random_formula(seed):
    check(seed)


def test_an_error_too_small_for_floats():
    x = np.linspace(0, 4, 12)
    data = Dataset({"x": x}, np.minimum(x, 2) + 1e-9 * np.cos(9 * x))
    refitter, shift = Refitter(data, Gaussian(data), {}), call("-", Symbol("#0"), Symbol("#1"))
    formula = Formula(call("min", Symbol("x"), shift), {"#0": 1e15 + 2, "#1": 1e15})
    fit = refitter.refit(formula.with_number_fixed("#1", Number(1e15)), steps=0)
    found = uncertainty(fit, refitter)
    assert with_thresholds(found, fit, refitter).covariance == found.covariance > 0
