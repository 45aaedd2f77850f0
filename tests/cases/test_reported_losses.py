"""Anyone can recompute the errors of the front from its text."""

import itertools

import numpy as np
import pytest
from plain_trees import from_text, value
from searches import search, table


@pytest.mark.parametrize("rows", [100, 12_000])
def test_errors_follow_from_the_text_and_no_member_is_dominated(rows):
    columns = table("4000*x + 37", rows, noise=1, x=(0, 10))
    front = search("use standard", columns, 4_000).to_dict()["front"]
    errors = [np.mean((value(from_text(m["expression"]), columns) - columns["y"]) ** 2) for m in front]
    assert len(front) > 1
    assert [member["rmse"] ** 2 for member in front] == pytest.approx(errors, rel=1e-9)
    assert [member["r2"] for member in front] == pytest.approx(1 - errors / np.var(columns["y"]), rel=1e-12)
    assert all(simpler > next_one for simpler, next_one in itertools.pairwise(errors))
    assert all(one["complexity"] < other["complexity"] for one, other in itertools.pairwise(front))
    assert errors[-1] < 1.3
