"""Headers that are no identifiers work in prediction as they do in the fit."""

import numpy as np
import pytest
from searches import table

import udsr_dsl


def write(path, columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def test_prediction_finds_columns_by_header(tmp_path):
    speed, heat, angle, y = table("a * b + c", 30, a=(1, 2), b=(1, 2), c=(1, 2)).values()
    fitted = write(tmp_path / "fit.csv", {"wind speed": speed, "T (K)": heat, "θ": angle, "y": y})
    spec = udsr_dsl.compile(
        "data { target y }; library { + * }; constraints { length 1..5 }; pipeline { gp }"
    )
    result = spec.run(fitted, evaluations=3_000, seed=0, jobs=1)
    assert {"wind speed", "T (K)", "θ"} <= {*result.variables.values()}
    np.testing.assert_allclose(result.predict(fitted), y, rtol=1e-12)

    others = {"θ": angle, "note": ["dry"] * 30, "T (K)": heat, "T": -heat, "wind speed": speed}
    assert np.array_equal(result.predict(write(tmp_path / "new.csv", others)), result.predict(fitted))

    del others["T (K)"]
    with pytest.raises(udsr_dsl.DataError, match=r"new.csv has no column 'T \(K\)'"):
        result.predict(write(tmp_path / "new.csv", others))
