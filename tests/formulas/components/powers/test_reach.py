"""Laws that growth alone does not reach: under a root, behind a series, or across many decades."""

import numpy as np
import pytest
from searches import assert_formula, search, table

POWERS = "pipeline { powers(share = 1) }"


@pytest.mark.parametrize("seed", range(2))
def test_a_sum_under_a_root_is_a_plain_sum_in_the_square_of_the_target(seed):
    law, ranges = "sqrt(a*b + 2*c**3/a + 3*d**2/b)", dict.fromkeys("abcd", (1, 4))
    found = search(POWERS, table(law, 200, seed=seed, **ranges), 60_000, seed).best
    assert_formula(found.text, law, **ranges)


@pytest.mark.parametrize("seed", range(2))
def test_the_function_of_a_lone_power_law_is_found_under_noise(seed):
    law, ranges = "c*a/(1 + exp(a**2/b))", dict.fromkeys("abc", (1, 2))
    columns = table(law, 80, 0.002, seed, **ranges)
    assert_formula(search(f"{POWERS}; noise gaussian", columns, 30_000, seed).best.text, law, **ranges)


def test_a_target_of_both_signs_over_many_decades_is_found_in_all_of_them():
    rng = np.random.default_rng(0)
    a, b = 10 ** rng.uniform(-4, 4, (2, 200)) * rng.choice([-1, 1], (2, 200))
    result = search("", {"a": a, "b": b, "y": 2.7 * a**3 / b}, 8_000)
    np.testing.assert_allclose(result.predict({"a": a, "b": b}), 2.7 * a**3 / b, rtol=1e-9)


@pytest.mark.parametrize("seed", range(2))
def test_a_small_correction_is_summed_to_its_closed_form(seed):
    law, ranges = "(t - 3.7e-6*u*x)/sqrt(1 - 3.7e-6*u**2)", dict.fromkeys("tux", (1, 9))
    result = search(POWERS, table(law, 200, seed=seed, **ranges), 30_000, seed)
    far = table(law, **ranges | {"u": (200, 500)})
    np.testing.assert_allclose(result.predict(far), far["y"], rtol=1e-4)
