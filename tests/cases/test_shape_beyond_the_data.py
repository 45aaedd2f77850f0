"""A few noisy points, and what is known of the curve far beyond them."""

import numpy as np
from audits import audited
from searches import table


def test_every_listed_formula_is_positive_and_falling_over_the_declared_range():
    spec = "data { target y; input x in 0..20 }; require { y > 0; y decreasing in x }"
    result = audited(spec, table("exp(-x)", 15, noise=0.02, x=(0, 3)), 4_000)
    for model in [*result.front, *result.near_ties]:
        curve = model.predict({"x": np.linspace(1e-9, 20, 20_001)})
        assert curve.min() > 0, model.text
        assert np.diff(curve).max() <= 1e-14, model.text
        assert [check.property for check in model.checks] == ["y > 0", "y decreasing in x"]
        assert {check.method for check in model.checks} <= {"proved", "sampled"}
    assert result.best.rmse < 0.03
