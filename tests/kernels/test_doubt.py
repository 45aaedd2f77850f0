"""Only what the data support is described, and forecasts allow for what they leave open."""

import numpy as np
import pytest
from planted_series import TERMS, is_complete, is_spurious, planted

import udsr_dsl


def search(columns, text="", evaluations=40, seed=0, **options):
    spec = udsr_dsl.compile(f"use kernels; data {{ target y }}; {text}")
    return spec.run(columns, evaluations=evaluations, seed=seed, jobs=1, **options)


def covered(result, future):
    lower, upper = result.interval(future)
    return np.mean((lower < future["y"]) & (future["y"] < upper))


def test_known_kernels_get_no_more_terms_than_they_have_and_their_futures_are_covered():
    verdicts = []
    for kernel in TERMS:
        for rows, seed in ((20, 11), (60, 12)):
            past, future = planted(kernel, rows, seed)
            result = search(past)
            verdicts.append(
                (is_spurious(result, kernel), is_complete(result, kernel), covered(result, future))
            )
    spurious, complete, coverage = np.mean(verdicts, axis=0)
    assert spurious < 0.1 and complete > 0.6 and coverage > 0.85


def test_a_bend_too_slight_to_describe_is_covered_far_ahead_and_after_saving(tmp_path):
    t, shares = np.arange(90.0), []
    for seed in range(4):
        y = t / 10 + (t / 70) ** 2 + np.random.default_rng(seed).normal(0, 0.3, 90)
        result = search({"t": t[:60], "y": y[:60]}, out=tmp_path / str(seed))
        future = {"t": t[75:], "y": y[75:]}
        shares.append(covered(result, future))
        saved = udsr_dsl.load_result(tmp_path / str(seed))
        np.testing.assert_allclose(saved.interval(future), result.interval(future))
        lower, upper = result.interval({"t": t[:60]})
        assert np.mean(upper - lower) == pytest.approx(2 * 1.96 * 0.3, 0.3)
    assert np.mean(shares) > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_a_sudden_spell_is_told_as_one_window(seed):
    t = np.arange(80.0)
    y = np.where((t >= 30) & (t < 45), -6, np.sin(t / 2)) + np.random.default_rng(seed).normal(0, 0.1, 80)
    (change,) = search({"t": t, "y": y}, seed=seed).to_dict()["changes"]
    assert (change["start"], change["end"]) == pytest.approx((29.5, 44.5), abs=0.5)
