"""An input far from 0, such as a clock's or a wavelength, costs neither a fit nor a search anything."""

import numpy as np
import pytest
from searches import search

UNIX = 1.7e9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_a_line_over_milliseconds_has_the_slope_and_error_of_least_squares(noise, seed):
    steps = 100.0 * np.arange(30)
    y = 0.008 * steps + np.random.default_rng(seed).normal(0, noise, 30)
    found = search("param a; param b; model y = a*t + b", {"t": 1000 * UNIX + steps, "y": y}, 10, seed).params
    (slope, _), covariance = np.polyfit(steps, y, 1, cov=True)
    assert found["a"]["value"] == pytest.approx(slope, rel=1e-4)
    assert found["a"]["error"] == pytest.approx(covariance[0, 0] ** 0.5, rel=1e-3, abs=1e-8)
    assert found["b"]["flag"] is None


def test_a_cubic_in_wavelength_fits_as_well_as_one_about_its_middle():
    x = np.linspace(1238, 1250, 50)
    y = (x - 1243) ** 3 / 50 + np.random.default_rng(0).normal(0, 0.1, 50)
    best = search("model y = CONST + CONST*x + CONST*x^2 + CONST*x^3", {"x": x, "y": y}, 10).best
    assert best.rmse == pytest.approx(np.std(y - np.polyval(np.polyfit(x - 1244, y, 3), x - 1244)), rel=1e-5)


def test_numbers_that_truly_make_up_for_each_other_are_still_flagged():
    x = np.linspace(1, 2, 20)
    found = search("param a; param b; model y = a*b*x", {"x": x, "y": 2 * x + np.sin(99 * x) / 50}, 10).params
    assert found["a"]["flag"] == found["b"]["flag"] == "unidentifiable"


def decay(origin, seed=0):
    t = np.linspace(0, 4000, 150)
    return {
        "t": origin + t,
        "y": 5 + 12 * np.exp(-t / 900) + np.random.default_rng(seed).normal(0, 0.05, 150),
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_decay_over_unix_times_is_fitted_as_a_model(seed):
    spec = "param b; param t0; param tau; model y = b + exp(-(t - t0)/tau)"
    tau = search(spec, decay(UNIX, seed), 160, seed).params["tau"]
    assert abs(tau["value"] - 900) < 4 * tau["error"] < 15


def test_a_decay_over_unix_times_is_found():
    later = np.linspace(0, 20_000, 50)
    found = search("noise gaussian", decay(UNIX), 60_000).predict({"t": UNIX + later})
    np.testing.assert_allclose(found, 5 + 12 * np.exp(-later / 900), atol=0.05)


def test_a_narrow_line_is_found_without_a_second_peak():
    def line(x):
        return 40 + 900 / (1 + ((x - 1243.6) / 0.35) ** 2)

    x, wider = np.linspace(1238, 1250, 300), np.linspace(1200, 1300, 2_000)
    y = line(x) + np.random.default_rng(0).normal(0, 5, 300)
    found = search("noise gaussian", {"x": x, "y": y}, 80_000).predict({"x": wider})
    np.testing.assert_allclose(found, line(wider), atol=8)


def test_a_model_that_leaves_a_pattern_says_so():
    def says(model):
        return any("show a pattern" in note for note in search(f"model y = {model}", decay(0.0), 40).notes)

    assert says("CONST + CONST*t")
    assert not says("CONST + CONST*exp(CONST*t)")
