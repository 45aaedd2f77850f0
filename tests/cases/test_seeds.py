"""A seed and a count of evaluations fix the result."""

import pytest
from searches import outcome, table, write_csv

import udsr_dsl

COLUMNS = table("x / (1 + z**2) + cos(3*x)", rows=200, noise=0.1, x=(0, 2), z=(0, 2))


def run(folder, name, seed, jobs):
    spec = folder / f"{name}.sr"
    spec.write_text("use standard\ndata { target y }\nconstraints { length 1..10 }\n")
    data = write_csv(folder / f"{name}.csv", COLUMNS)
    return outcome(udsr_dsl.load(spec).run(data, evaluations=2_000, seed=seed, jobs=jobs).to_dict())


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_run_repeats_under_other_file_names(tmp_path, jobs):
    assert run(tmp_path, "monday", 7, jobs) == run(tmp_path, "a copy", 7, jobs)


def test_another_seed_is_another_search(tmp_path):
    assert run(tmp_path, "first", 1, 1)["front"] != run(tmp_path, "second", 2, 1)["front"]
