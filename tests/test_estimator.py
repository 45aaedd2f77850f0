"""`UDSRRegressor` among scikit-learn's other estimators."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from searches import table
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import udsr_dsl
from udsr_dsl import UDSRRegressor

pytestmark = pytest.mark.usefixtures("no_inquiry")

SMALL = "library { + * sin }; constraints { length 1..5 }; pipeline { gp }"
FRAME = pd.DataFrame(table("a * sin(b)", rows=30, a=(1, 2), b=(0, 3)))
X, Y = FRAME[["a", "b"]], FRAME["y"]

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "a repeated row is more evidence, a weight is not"
}


@pytest.mark.usefixtures("no_tidying")
def test_scikit_learns_own_checks_pass():
    spec = "library { + * CONST }; constraints { length 1..3 }; pipeline { gp }"
    estimator = UDSRRegressor(spec, evaluations=300)
    checks = check_estimator(estimator, expected_failed_checks=EXPECTED_FAILURES, on_fail=None, on_skip=None)
    assert {c["check_name"]: c["exception"] for c in checks if c["status"] == "failed"} == {}
    assert sum(c["status"] == "passed" for c in checks) > 45
    check_dataframe_column_names_consistency("UDSRRegressor", estimator)


def test_it_works_in_a_pipeline_under_a_grid_search():
    steps = make_pipeline(FunctionTransformer(np.abs), UDSRRegressor(evaluations=300, random_state=0))
    grid = GridSearchCV(steps, {"udsrregressor__spec": [SMALL.replace(" sin", ""), SMALL]}, cv=2).fit(X, Y)
    assert (grid.best_params_, grid.best_score_) == ({"udsrregressor__spec": SMALL}, pytest.approx(1))
    assert grid.best_estimator_[-1].expression_ == sp.sympify("a * sin(b)")


def test_columns_are_known_by_name_or_else_by_position(tmp_path):
    (path := tmp_path / "law.sr").write_text("param k; model force = k * x1")
    for spec in (path, str(path), udsr_dsl.load(path)):
        fitted = UDSRRegressor(spec, evaluations=8).fit(X.to_numpy(), 3 * X["b"])
        assert (fitted.result_.target, fitted.predict([[0, 2]])) == ("force", pytest.approx([6]))


def test_a_feature_may_have_the_name_that_the_target_would_get():
    fitted = UDSRRegressor(SMALL, evaluations=300).fit(X.set_axis(["y", "T (K)"], axis=1), Y)
    assert fitted.expression_ == sp.sympify("y * sin(T_K)")


def test_weights_multiply_the_squared_residuals():
    weights, estimator = np.arange(30.0), UDSRRegressor("param k, c; model y = k * a + c", evaluations=8)
    params = estimator.fit(X, Y, sample_weight=weights).result_.params
    line = np.polyfit(X["a"], Y, 1, w=np.sqrt(weights))
    assert [params[name]["value"] for name in "kc"] == pytest.approx(line)
    with pytest.raises(ValueError, match="keep one of them"):
        estimator.set_params(spec=estimator.spec + "; data { weight b }").fit(X, Y, sample_weight=weights)


def test_a_guess_may_speak_of_y_and_kernels_refuse_weights():
    fitted = UDSRRegressor(f"{SMALL}; guess y = a * b", evaluations=300).fit(X, Y)
    assert [guess.text for guess in fitted.result_.guesses] == ["a*b"]
    with pytest.raises(ValueError, match="does not apply to kernels"):
        UDSRRegressor("use kernels").fit(X, Y, sample_weight=np.ones(30))


def test_a_group_may_be_a_column_of_text():
    grouped = X.assign(run=["p", "q"] * 15)
    spec, y = "data { group run }; param k per group; model y = k * a", X["a"] * np.tile([2, 5], 15)
    assert UDSRRegressor(spec, evaluations=8).fit(grouped, y).predict(grouped) == pytest.approx(y.to_numpy())
