"""Each part against a plain, independent computation, on seeded random formulas."""

import numpy as np
import pytest
from formulas.properties.written import filling, formula, penalty, random_formula, requirements

from udsr_dsl.expression.derivatives import derivative
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import evaluate
from udsr_dsl.formulas.properties.asymptotics import tendency
from udsr_dsl.formulas.properties.canonical import simplified
from udsr_dsl.formulas.properties.intervals import enclose
from udsr_dsl.formulas.properties.rounding_error import values_and_errors, values_at
from udsr_dsl.formulas.properties.trends import outline


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def formulas(seed, count, names=("x",), depth=3):
    rng = np.random.default_rng(seed)
    return [random_formula(rng, depth, names) for _ in range(count)]


def test_intervals_enclose_numpy_values():
    rng = np.random.default_rng(1)
    for expr in formulas(0, 600, ("x", "z")):
        ends = rng.normal(size=(2, 2, 24)) * rng.choice([0.1, 1, 5], 24)
        ends = np.sort(np.where(rng.random(ends.shape) < 0.3, ends.round(), ends), axis=1)
        shares = np.concatenate(([[[0], [1]], [[0], [1]]], rng.random((2, 8, 1))), axis=1)
        inside = np.clip(ends[:, :1] * (1 - shares) + ends[:, 1:] * shares, ends[:, :1], ends[:, 1:])
        ends[:, 1, :3], ends[:, 0, 2:5] = np.inf, -np.inf
        enclosure = enclose(expr, dict(zip("xz", ends, strict=True)))
        values, errors = values_and_errors(expr, dict(zip("xz", inside, strict=True)))
        outside = (values < enclosure.low) | (values > enclosure.high)
        assert not (outside & enclosure.defined).any(), to_text(expr)
        assert not (outside & np.isfinite(values + errors)).any(), to_text(expr)
        if not any(
            word in to_text(expr) for word in ("exp", "**", "sinh", "cosh", "gamma", "erfc")
        ):  # nothing overflows
            assert not (~np.isfinite(values) & enclosure.defined).any(), to_text(expr)
            assert not ((values == 0) & enclosure.nonzero & enclosure.defined).any(), to_text(expr)


@pytest.mark.parametrize("text", ["x + 1e-30", "x*0.1", "x/0.3", "exp(x)", "sqrt(x)", "pi", "exp(-1e3*x)"])
def test_an_inexact_result_is_rounded_outward(text):
    enclosure = enclose(formula(text), {"x": np.full((2, 1), 3.0)})
    assert 0 <= enclosure.low[0] < enclosure.high[0] < enclosure.low[0] * (1 + 1e-13) + 1e-299


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs extended precision")
def test_error_bounds_cover_extended_precision():
    x = np.concatenate((np.geomspace(1e-12, 1e3, 40), -np.geomspace(1e-12, 1e3, 40)))
    for expr in formulas(2, 500):
        values, errors = values_and_errors(expr, {"x": x})
        finer = evaluate(expr, {"x": x.astype(np.longdouble)})
        assert not (abs(values - finer) > errors).any(), to_text(expr)


def test_derivatives_match_finite_differences():
    x, compared = np.random.default_rng(3).uniform(-2, 2, 20), 0
    for expr in formulas(3, 300):
        for f in (expr, derivative(expr, "x")):
            coarse, fine = (
                (values_at(f, {"x": x + h}) - values_at(f, {"x": x - h})) / (2 * h) for h in (1e-4, 1e-5)
            )
            slope = values_at(derivative(f, "x"), {"x": x})
            steady = (abs(coarse - fine) < 1e-5 * abs(fine)) & np.isfinite(slope)
            assert slope[steady] == pytest.approx(fine[steady], rel=1e-4, abs=1e-8), to_text(f)
            compared += steady.sum()
    assert compared > 4000


def test_the_canonical_form_keeps_the_value():
    points, compared = dict(zip("xz", np.random.default_rng(4).uniform(-2, 2, (2, 20)), strict=True)), 0
    for expr in formulas(4, 400, ("x", "z")):
        for f in (expr, derivative(expr, "x")):
            if (simple := simplified(f)) is not None:
                (old, error), (new, other) = values_and_errors(f, points), values_and_errors(simple, points)
                assert not (abs(old - new) > error + other).any(), to_text(f)
                compared += np.isfinite(old - new).sum()
    assert compared > 8000


def test_leading_terms_match_values_near_the_limit():
    compared = 0
    for expr in formulas(5, 500):
        for to, side, path in ((np.inf, -1, [1e7, 1e8, 1e9]), (0, 1, [1e-7, 1e-8, 1e-9])):
            found = tendency(expr, "x", to, side, {}, exact=True)
            values, errors = values_and_errors(expr, {"x": np.array(path)})
            if found and np.ptp(values) + errors.max() < 1e-5 * abs(values[-1]) < np.inf:
                assert found.value == pytest.approx(values[-1], rel=1e-3), to_text(expr)
                compared += 1
    assert compared > 250


@pytest.mark.parametrize(("low", "high"), [(0, 3), (-2, 1.5), (0.1, np.inf)])
def test_what_passes_survives_a_much_denser_grid_and_has_no_penalty(low, high):
    lines = ["y > 0", "y <= 1", "y increasing in x", "y convex in x"]
    each = [requirements([line], f"x {low}..{high}") for line in lines]
    x, proofs = np.linspace(low, min(high, 30), 20_003)[1:-1], 0
    for expr in formulas(int(low * 10) + 100, 60):
        y = values_at(expr, {"x": x})
        slack = 1e-9 * np.maximum(abs(y), 1)
        faults = (y < -slack, y > 1 + slack, np.diff(y) < -slack[1:], np.diff(y, 2) < -slack[2:])
        for required, fault in zip(each, faults, strict=True):
            (verdict,) = required.verify(filling(expr))
            if verdict.holds:
                assert not fault.any(), (to_text(expr), verdict)
                assert not np.isnan(y).any(), (to_text(expr), verdict)
                assert penalty(required, expr) == 0
                proofs += verdict.method == "proved"
    assert proofs > 30


def test_a_trend_that_the_structure_shows_is_seen_along_lines():
    box, shown = {"x": np.array([[0.3], [2.5]]), "z": np.array([[-2.0], [-0.5]])}, 0
    x, z = np.meshgrid(np.linspace(0.3, 2.5, 40), np.linspace(-2, -0.5, 5))
    for expr in formulas(6, 400, ("x", "z")):
        bounds, trends = outline(expr, box, outward=True)
        if np.all(bounds.defined) and trends.get("x"):
            values, errors = values_and_errors(expr, {"x": x, "z": z})
            assert not (trends["x"] * np.diff(values) < -errors[:, 1:] - errors[:, :-1]).any(), to_text(expr)
            shown += 1
    assert shown > 40
