"""The report's plots show the rows, the formula and its bands where they are."""

import numpy as np
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import udsr_dsl
from udsr_dsl.formulas.results.fit_plots import fit_plots, outlier_table

X = np.linspace(1, 4, 24)
NOISE = np.random.default_rng(0).normal(0, 0.1, 24)


def drawn(spec, position=0, **columns):
    result = udsr_dsl.compile(spec).run(columns, evaluations=2, seed=0, jobs=1)
    list(fit_plots(result))[position].draw(figure := Figure())
    return result, figure.axes[0]


def ends_at(band, x):
    """The lowest and the highest point of a shaded band there."""
    outline = band.get_paths()[0].vertices
    heights = outline[outline[:, 0] == x, 1]
    return [heights.min(), heights.max()]


def test_a_curve_has_the_bands_of_predict_and_the_rows_their_stated_errors():
    spec = "data { target y; sigma dy }; model y = CONST*x + CONST"
    result, axes = drawn(spec, x=X, y=2 * X + NOISE, dy=X / 20)
    bands, (bars, law, new) = result.bands({"x": [4.0]}), axes.collections
    assert_allclose(ends_at(law, 4), [*bands.law_lower, *bands.law_upper])
    assert_allclose(ends_at(new, 4), [*bands.lower, *bands.upper])
    assert_allclose([np.ptp(bar[:, 1]) for bar in bars.get_segments()], X / 10)


def test_each_setting_of_a_second_input_has_its_own_curve():
    dose = np.arange(24) % 3 / 2
    result, axes = drawn(
        "data { target y }; model y = CONST*x/(1 + dose)", x=X, dose=dose, y=X / (1 + dose) + NOISE
    )
    assert [text.get_text()[1:] for text in axes.get_legend().get_texts()] == ["0", "0.5", "1"]
    for level, line in zip([0, 0.5, 1], axes.lines[-3:], strict=True):
        x, y = line.get_data()
        assert_allclose(y, result.predict({"x": x, "dose": np.full(len(x), level)}))


def test_scattered_inputs_are_shown_against_the_prediction_with_its_interval():
    columns = {"x": X, "z": np.roll(X, 7), "y": X * np.roll(X, 7) + NOISE}
    result, axes = drawn("data { target y }; model y = CONST*x*z", **columns)
    assert_allclose(axes.lines[0].get_data(), [result.predict(columns), columns["y"]])
    assert_allclose(
        [bar[0, 0] for bar in axes.collections[-1].get_segments()], result.bands(columns).law_lower
    )


def test_outliers_are_named_by_their_data_rows_and_do_not_flatten_the_residuals():
    y = 2 * X + NOISE + 40 * (np.arange(24) == 7) - 30 * (np.arange(24) == 20)
    y[2] = np.nan
    result, axes = drawn("data { target y }; noise gaussian with outliers; model y = CONST*x", 1, x=X, y=y)
    assert {text.get_text(): text.xy[0] for text in axes.texts} == {"7": X[7], "20": X[20]}
    assert np.ptp(axes.get_ylim()) < 2
    (table,) = outlier_table(result)
    assert_allclose(np.array(table.rows, float), [[i, X[i], y[i], 2 * X[i]] for i in (7, 20)], 0.01)


def test_an_uncertain_input_has_bars_and_counts_in_the_residuals():
    spec = "data { target y; sigma dy; sigma dx of x }; model y = CONST*x"
    columns = {"x": X, "dx": np.full(24, 0.02), "y": 2 * X + NOISE / 2, "dy": np.full(24, 0.03)}
    assert_allclose(
        [np.ptp(bar[:, 0]) for bar in drawn(spec, **columns)[1].collections[0].get_segments()], 0.04
    )
    result, axes = drawn(spec, 1, **columns)
    assert_allclose(axes.lines[0].get_ydata(), (columns["y"] - result.predict(columns)) / 0.05, 0.01)
