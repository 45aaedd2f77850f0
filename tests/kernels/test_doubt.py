"""Only what the data support is described, and forecasts allow for what they leave open."""

import numpy as np
import pytest
from planted_series import TERMS, is_complete, is_spurious, planted

import udsr_dsl
from udsr_dsl.kernels.kernel import Kernel, combined
from udsr_dsl.kernels.likelihood import CompiledLikelihood
from udsr_dsl.kernels.model import Model
from udsr_dsl.kernels.sample import Sample
from udsr_dsl.kernels.wild_rows import trusted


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


def test_with_wild_rows_a_likelier_kernel_must_also_predict_better():
    rng = np.random.default_rng(0)
    points, noise = rng.normal(size=(2, 80)), rng.normal(0, 0.1, 80)
    on_first, on_both = (combined("*", [Kernel("SE", i, (0.0, 0.3)) for i in range(n)]) for n in (1, 2))

    def choice(errors, opening, likelier):
        likelihood = CompiledLikelihood(Sample(points, np.sin(points[0]) + points[1] / 2 + errors))
        models = [Model(likelier, -4.0, bic=0.0), Model(opening, -4.0, bic=9.0)]
        return trusted(models, models[1], likelihood)[0].kernel

    wild = noise + 4.0 * (np.arange(80) < 2)
    assert choice(wild, on_both, on_first) == on_both
    assert choice(wild, on_first, on_both) == on_both
    assert choice(noise, on_both, on_first) == on_first


@pytest.mark.parametrize("seed", range(3))
def test_a_sudden_spell_is_told_as_one_window(seed):
    t = np.arange(80.0)
    y = np.where((t >= 30) & (t < 45), -6, np.sin(t / 2)) + np.random.default_rng(seed).normal(0, 0.1, 80)
    (change,) = search({"t": t, "y": y}, seed=seed).to_dict()["changes"]
    assert (change["start"], change["end"]) == pytest.approx((29.5, 44.5), abs=0.5)
