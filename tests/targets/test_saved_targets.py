"""A run of several targets that an earlier release saved. The fixture is never made again."""

import json
from pathlib import Path

import pytest

import udsr_dsl

SAVED = Path(__file__).with_name("format1")


def test_a_saved_run_opens_with_every_target_and_the_shared_param():
    result, then = udsr_dsl.load_result(SAVED), json.loads((SAVED / "result.json").read_text("utf-8"))
    now, k = result.to_dict(), then["params"]["k"]
    assert now["equations"] == then["equations"]
    assert (now["params"]["k"]["value"], now["params"]["k"]["error"]) == (k["value"], k["error"])
    assert result.targets["a"].predict({"t": [2.0]}) == pytest.approx([2 * k["value"]])
    assert result.targets["b"].predict({"t": [2.0]}) == pytest.approx([k["value"] / 2])
