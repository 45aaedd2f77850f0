"""CONST: Jacobians against finite differences, and fits against known answers."""

import numpy as np
import pytest
from fitting_harness import Fitter, kernel_jacobian
from plain_trees import BINARY, UNARY, from_tokens, loss, value
from random_specs import spec_text
from scipy.optimize import least_squares

import udsr_dsl

LIBRARY = " ".join([*BINARY, *UNARY, "CONST"])


def inputs(low=0.2, high=0.9):
    return dict(zip("xz", np.random.default_rng(0).uniform(low, high, (2, 40)), strict=True))


def differences(tree, columns, constants, step):
    def at(point):
        return value(tree, columns, point)

    with np.errstate(all="ignore"):
        shifts = step * np.eye(len(constants))
        return np.array([(at(constants + shift) - at(constants - shift)) / (2 * step) for shift in shifts])


SLOPES = [f"{name} * CONST x" for name in UNARY] + [f"{name} * CONST x + CONST z" for name in BINARY]
SLOPES += [f"{name} - CONST exp x" for name in ("abs", "cbrt", "cube", "inv", "tanh", "atan")]
SLOPES += ["^ - CONST exp x 3", "^ - x x CONST"]


@pytest.mark.parametrize("tokens", SLOPES)
def test_the_derivative_of_each_operator(tokens):
    tree, constants = from_tokens(tokens), np.array([0.8, 0.3][: tokens.count("CONST")])
    expected = differences(tree, inputs(), constants, 1e-6)
    np.testing.assert_allclose(kernel_jacobian(tree, inputs(), constants), expected, rtol=1e-6, atol=1e-9)


def test_jacobians_of_random_expressions():
    rules = ["length 4..14", "at least 2 CONST", "prefer uniform arity"]
    rng, columns, compared = np.random.default_rng(0), inputs(), 0
    for tokens in udsr_dsl.compile(spec_text(LIBRARY, rules)).space().sample(400, seed=0):
        tree, constants = from_tokens(tokens), rng.uniform(0.2, 0.9, tokens.count("CONST"))
        rough, fine = (differences(tree, columns, constants, step) for step in (1e-5, 1e-6))
        if np.abs(value(tree, columns, constants)).max() < 1e6 and np.allclose(rough, fine, 1e-6, 1e-8):
            found = kernel_jacobian(tree, columns, constants)
            np.testing.assert_allclose(found, fine, rtol=1e-5, atol=1e-7, err_msg=" ".join(tokens))
            compared += 1
    assert compared > 100


def fit(tokens, constants, columns, noise=0.0):
    columns["y"] = value(from_tokens(tokens), columns, constants) + noise
    return Fitter(spec_text(LIBRARY + " hill mix"), columns).fit(tokens.split())


@pytest.mark.parametrize(
    ("tokens", "constants"),
    [
        ("+ * CONST x CONST", [-3.5e8, 2e7]),
        ("* CONST exp * CONST x", [2.5, -1.7]),
        ("* CONST ^ x CONST", [2, 0.37]),
        ("/ * CONST x + CONST x", [2e-9, 0.5]),
        ("hill * x z CONST", [0.3]),
        ("mix CONST * CONST x CONST", [3, 1.4, -2]),
    ],
)
def test_exact_constants_are_recovered(tokens, constants):
    assert fit(tokens, constants, inputs())[1] == pytest.approx(constants, rel=1e-7, abs=0)


def test_noisy_constants_are_those_of_scipy():
    tokens, columns = "+ * CONST exp * CONST x * CONST z", inputs(0, 2)
    noise = np.random.default_rng(1).normal(0, 0.05, 40)
    found_loss, found, _ = fit(tokens, [2.5, -1.7, 0.6], columns, noise)
    tree = from_tokens(tokens)
    best = least_squares(lambda point: value(tree, columns, point) - columns["y"], [2.5, -1.7, 0.6]).x
    assert found == pytest.approx(best, rel=1e-4)
    assert found_loss == pytest.approx(loss(value(tree, columns, best), columns["y"]), rel=1e-7)


@pytest.mark.parametrize("exponent", [2, 3, 4, 5, -1, -2, -3])
@pytest.mark.parametrize("bounds", [(-2, -0.5), (-2, 2)])
def test_an_exponent_over_negative_bases_is_a_whole_number(exponent, bounds):
    _, (factor, power), _ = fit("* CONST ^ x CONST", [1.7, exponent], inputs(*bounds))
    assert (factor, power) == (pytest.approx(1.7), exponent)


def test_two_exponents_over_negative_bases():
    assert fit("+ ^ x CONST ^ z CONST", [3, 2], inputs(-2, 2))[1] == (3, 2)
