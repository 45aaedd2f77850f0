"""What the first release pickled names classes where they then were, and lacks later attributes."""

import importlib

import numpy as np
import pytest

from udsr_dsl import UDSRRegressor


@pytest.mark.parametrize(
    "path",
    [
        "results.result.Result",
        "results.result.Model",
        "gaussian_process.result.KernelResult",
        "gaussian_process.kernel.Kernel",
        "gaussian_process.observations.Axis",
        "gaussian_process.posterior.Posterior",
        "matrix.result.MatrixResult",
        "matrix.levels.Level",
    ],
)
def test_a_class_is_found_where_it_was(path):
    module, name = path.rsplit(".", 1)
    assert getattr(importlib.import_module(f"udsr_dsl.{module}"), name).__name__ == name


def test_a_fitted_estimator_works_without_the_later_attributes():
    X = np.linspace(1, 3, 9)[:, None]
    model = UDSRRegressor("param k; model y = k * x0", evaluations=1).fit(X, 2 * X[:, 0])
    del model._targets, vars(model.result_)["noise"], vars(model.result_)["unused_params"]
    assert model.predict([[5.0]]) == pytest.approx(10)
    assert model.result_.to_dict()["noise"]["kind"] == "gaussian"
