"""Every likelihood: its compiled misfit against its plain one, and its fit against SciPy's."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Symbol, call
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.numerics.likelihoods import LIKELIHOODS

GROWTH = Formula(call("exp", call("*", Symbol("#0"), Symbol("x"))), {"#0": 0.5})


@pytest.fixture(params=LIKELIHOODS)
def refitter(request):
    rng, kind = np.random.default_rng(0), LIKELIHOODS[request.param]
    x = rng.uniform(0, 4, 150)
    y = 1.0 + rng.poisson(np.exp(0.8 * x))
    errors = kind.row_errors(y)
    data = Dataset({"x": x}, y, rng.uniform(0.5, 2, 150) / (1 if errors is None else errors))
    return Refitter(data, kind(data), {})


def test_the_kernels_give_the_loss_that_numpy_does(refitter):
    assert refitter.refit(GROWTH, steps=0).loss == pytest.approx(refitter.loss(GROWTH), rel=1e-10)


def test_a_fit_ends_where_the_plain_loss_is_least(refitter):
    best = minimize_scalar(lambda k: refitter.loss(replace(GROWTH, values={"#0": k})), (0.5, 1.0))
    assert refitter.refit(GROWTH).formula.values["#0"] == pytest.approx(best.x, rel=1e-6)
