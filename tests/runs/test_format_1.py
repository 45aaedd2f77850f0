"""Runs that were saved in format 1 open whole. The folders beside this file must never be made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import udsr

import udsr_dsl

TAU, HOT = 2.002655428926406, 7.974103123684391


def as_far_as(then, now):
    """JSON gains keys, at any depth, and loses none."""
    if isinstance(then, dict):
        return {key: as_far_as(entry, now[key]) for key, entry in then.items()}
    return [as_far_as(*pair) for pair in zip(then, now, strict=True)] if isinstance(then, list) else now


@pytest.fixture(autouse=True)
def _a_copy(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "format-1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_the_result_has_all_that_it_had_and_predicts_as_it_did():
    result, then = udsr_dsl.load_result("finished"), json.loads(Path("finished/result.json").read_text())
    assert as_far_as(then, result.to_dict()) == then
    expected = HOT * 2.5 * 3 * np.exp(-3 / TAU)
    assert result.predict({"Time (s)": [3.0], "run": ['"hot"']}) == pytest.approx([expected], rel=1e-14)


@pytest.mark.usefixtures("plain_fonts")
def test_it_can_be_exported_and_reported():
    assert repr(TAU) in udsr("export", "finished", "--to", "numpy").stdout
    assert udsr("report", "finished").exit_code == 0
    assert "Height (cm)" in Path("finished/report.html").read_text("utf-8")


def test_the_unfinished_run_goes_on_from_its_checkpoint():
    assert "given in memory" in udsr("resume", "unfinished").stderr
    result = json.loads(udsr("resume", "unfinished", "--data", "data.csv", "--json").stdout)
    assert (result["evaluations"], result["params"]["tau"]["value"]) == (2_000, pytest.approx(TAU))
