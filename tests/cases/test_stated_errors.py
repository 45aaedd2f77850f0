"""With a sigma for each row, a line comes back as weighted least squares gives it."""

import numpy as np
import pytest
from audits import audited, least_squares, values
from numpy.testing import assert_allclose
from searches import table

WAYS = {
    "LINEAR": "library { LINEAR }",
    "CONST": "library { + * CONST }; grammar { S -> CONST * x + CONST | CONST * x | CONST }",
    "params": "param a, b; model y = a * x + b",
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_constants_covariance_and_chi_square(way):
    sigma = np.resize([0.01, 10], 60)
    data = table("2*x + 1", 60, noise=sigma, x=(0, 5)) | {"dy": sigma}
    result = audited(f"data {{ target y; sigma dy }}; {way}", data, 2_000, sigma**-2)
    best, covariance, chi2 = least_squares([data["x"], 1], data["y"], sigma)
    order = np.argsort(-values(result.best))
    assert_allclose(values(result.best)[order], best, 1e-7, err_msg=result.best.text)
    assert_allclose(result.best.covariance[np.ix_(order, order)], covariance, 1e-6)
    assert (result.best.chi2, result.best.dof) == (pytest.approx(chi2), 58)
    assert list(result.variables) == ["x"]
