"""What a result says is true of awkward data, and says enough."""

import numpy as np
import pytest

import udsr_dsl
from udsr_dsl.kernels.tables_and_plots import findings


def search(columns, text="", evaluations=12):
    spec = udsr_dsl.compile(f"use kernels; data {{ target y }}; {text}")
    return spec.run(columns, evaluations=evaluations, seed=0, jobs=1)


def noise(rows, sd=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, sd, rows)


def test_a_short_period_is_found_in_bursts_far_apart():
    t = np.concatenate([night + np.linspace(0, 0.3, 30) for night in (0, 1, 365)])
    result = search({"t": t, "y": np.sin(2 * np.pi * t / 0.1) + noise(90, 0.1)}, evaluations=60)
    assert result.periods == [pytest.approx(0.1, 0.02)]


def test_a_period_at_its_limit_is_flagged():
    t = np.arange(40.0)
    result = search({"t": t, "y": np.sin(2 * np.pi * t / 20) + noise(40, 0.05)}, "grammar { K -> PER }")
    assert "The true one may be longer" in result.to_dict()["notes"][0]


def test_intervals_keep_the_stated_noise_for_rows_without_a_sigma():
    t = np.linspace(0, 1, 60)
    result = search({"t": t, "y": 3 * t + noise(60, 0.5), "s": np.full(60, 0.5)}, "data { sigma s }", 4)
    np.testing.assert_allclose(result.interval({"t": t}), result.interval({"t": t, "s": np.full(60, 0.5)}))


def test_pure_noise_has_one_standard_deviation():
    y = noise(60)
    result = search({"t": np.arange(60.0), "y": y})
    assert result.structure == "WN"
    assert result.components[0].size == pytest.approx(y.std(ddof=1), 0.02)
    assert not any("noise" in line for line in findings(result))


def test_a_step_is_told_by_its_place_and_the_means_on_each_side():
    t = 1 + np.linspace(0, 3e-6, 40)
    result = search({"t": t, "y": 5 * (t > 1 + 1.2e-6) + noise(40, 0.001)}, "grammar { K -> CP(C, C) }", 40)
    step, level, _ = findings(result)
    assert "changes at 1.000001" in step
    assert "averages 5.00 after and 0.00 before" in step
    assert f"level of {result.to_dict()['level']:.2f}" in level


@pytest.mark.parametrize("rows", [8, 15])
def test_a_few_rows_of_noise_have_no_period(rows):
    assert not any(search({"t": np.arange(rows), "y": noise(rows, seed=seed)}).periods for seed in range(4))
