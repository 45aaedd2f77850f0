"""A seed and a count of evaluations fix the result."""

import json

import pytest
from searches import outcome, table, write_csv

import udsr_dsl

COLUMNS = table("x / (1 + z**2) + cos(3*x)", rows=200, noise=0.1, x=(0, 2), z=(0, 2))


def run(folder, name, seed, jobs):
    """A note on a rejected statement cites the spec's file."""
    spec = folder / f"{name}.sr"
    spec.write_text("use standard\ndata { target y }\nconstraints { length 1..7 }\n")
    data = write_csv(folder / f"{name}.csv", COLUMNS)
    report = udsr_dsl.load(spec).run(data, evaluations=2_000, seed=seed, jobs=jobs).to_dict()
    return outcome(json.loads(json.dumps(report).replace(f"({spec.name}:", "(spec.sr:")))


def test_a_run_repeats_under_other_file_names(tmp_path):
    assert run(tmp_path, "monday", 7, 1) == run(tmp_path, "a copy", 7, 1)


@pytest.mark.usefixtures("no_inquiry", "no_tidying")
def test_two_jobs_repeat_too_and_another_seed_is_another_search(tmp_path):
    first, again, other = (run(tmp_path, "spec", seed, 2) for seed in (1, 1, 2))
    assert first == again
    assert first["front"] != other["front"]
