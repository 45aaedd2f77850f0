"""A user can insist that every input matters, even one whose effect is lost in the noise."""

import numpy as np
import pytest
from audits import audited
from harness import udsr
from searches import table

RANGES = dict.fromkeys("abc", (1, 2))


@pytest.mark.parametrize("noise", [0.001, 0.3])
def test_every_listed_formula_varies_with_every_input(noise):
    data = table("10*a + 2*c + 0.01*b", noise=noise, **RANGES)
    result = audited("data { target y }; require { y depends on inputs }", data, 2_000)
    for model in [*result.front, *result.near_ties]:
        for name in RANGES:
            moved = model.predict(data | {name: data[name][::-1]})
            assert np.abs(moved - model.predict(data)).max() > 1e-9, model.text
    assert result.best.rmse < 1.2 * noise


@pytest.mark.parametrize(("part", "status"), [("b - b", 1), ("b / b", 1), ("0 * b", 1), ("0.01 * b", 0)])
def test_an_input_that_cancels_does_not_count(part, status, tmp_path):
    (spec := tmp_path / "spec.sr").write_text(
        "data { target y; input a, b in 1..2 }; library { + - * / CONST }; require { y depends on a, b }"
    )
    finished = udsr("explain", spec, "--formula", f"10 * a + {part}")
    assert finished.exit_code == status
    assert "y depends on a, b" in finished.stdout
