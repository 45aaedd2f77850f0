"""A period is found from uneven times, and not a multiple of it; noise has none."""

import numpy as np

import udsr_dsl

SPEC = "use kernels; data { target y }"


def search(seed, signal):
    rng = np.random.default_rng(seed)
    t = rng.uniform(0, 100, 200)
    columns = {"t": t, "y": signal(t) + rng.normal(0, 0.1, 200)}
    return udsr_dsl.compile(SPEC).run(columns, evaluations=16, seed=seed, jobs=1)


def is_trend_and_period(result):
    trends = [part for part in result.components if "trend that rises" in part.sentence]
    return bool(trends and result.periods) and np.allclose(result.periods, 7.3, rtol=0.02)


def test_trend_and_period_in_nine_of_ten_seeds():
    results = [search(seed, lambda t: 0.05 * t + np.sin(2 * np.pi * t / 7.3)) for seed in range(10)]
    assert sum(map(is_trend_and_period, results)) >= 9, [(r.structure, r.periods) for r in results]


def test_white_noise_has_no_period():
    assert [search(seed, np.zeros_like).periods for seed in range(3)] == [[]] * 3
