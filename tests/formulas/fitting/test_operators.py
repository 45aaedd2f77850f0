"""Each compiled operator against NumPy."""

import numpy as np
import pytest
from fitting_harness import kernel_values
from plain_trees import BINARY, UNARY, from_tokens, value

_SIZES = [0, 5e-324, 1e-310, 2.3e-308, 1e-200, 1e-17, 0.5, 1 - 2**-53, 1, 1 + 2**-52, 2, 3, np.pi / 2, np.pi]
_SIZES += [20, 709.7, 709.8, 740, 746, 1e6, 9.9e11, 1.1e12, 2.0**53, 1e22, 1e154, 1e300, 1.79e308, np.inf]
AWKWARD = np.array([*_SIZES, *(-float(size) for size in _SIZES), np.nan])


def ordinary_numbers(rng):
    """Sorted by size, so that a huge neighbour does not send the small ones down a slower path."""
    spread = rng.choice([-1, 1], 1_000) * 10.0 ** rng.uniform(-14, 14, 1_000)
    numbers = np.concatenate([rng.uniform(-1, 1, 500), rng.uniform(-40, 40, 500), spread])
    return numbers[np.argsort(np.abs(numbers))]


def assert_like_numpy(name, *operands):
    inputs = dict(zip("ab", operands, strict=False))
    tree = from_tokens([name, *inputs])
    ours, theirs = kernel_values(tree, inputs), value(tree, inputs)
    np.testing.assert_allclose(ours, theirs, rtol=3e-13 if name == "^" else 2e-15, atol=1e-323)
    zeros = (theirs == 0) & (ours == 0)  # the sign of a zero decides that of 1/0
    np.testing.assert_array_equal(np.signbit(ours[zeros]), np.signbit(theirs[zeros]))


@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_ordinary_numbers(name):
    assert_like_numpy(name, ordinary_numbers(np.random.default_rng(0)))


@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_awkward_numbers_side_by_side(name):
    assert_like_numpy(name, AWKWARD)


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_a_trigonometric_function_of_each_awkward_number_alone(name):
    for number in AWKWARD:
        assert_like_numpy(name, np.full(2, number))


@pytest.mark.parametrize("name", BINARY)
def test_a_binary_operator_on_ordinary_numbers(name):
    rng = np.random.default_rng(0)
    left = ordinary_numbers(rng)
    right = rng.uniform(-12, 12, len(left))
    assert_like_numpy(name, left, right)
    assert_like_numpy(name, left, right.round())


@pytest.mark.parametrize("name", BINARY)
def test_a_binary_operator_on_every_pair_of_awkward_numbers(name):
    assert_like_numpy(name, *(grid.ravel() for grid in np.meshgrid(AWKWARD, AWKWARD)))


def test_powers_of_awkward_numbers_that_are_finite_and_not_zero():
    finite = AWKWARD[np.isfinite(AWKWARD) & (AWKWARD != 0)]
    assert_like_numpy("^", *(grid.ravel() for grid in np.meshgrid(finite, finite[np.abs(finite) < 1e300])))
