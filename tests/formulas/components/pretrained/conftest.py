from pathlib import Path

import pytest
from searches import table, write_csv


@pytest.fixture(autouse=True)
def _working_folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, beside a small `spec.sr` and its `data.csv`."""
    monkeypatch.chdir(tmp_path)
    Path("spec.sr").write_text(
        "data { target y; input x, z }; library { + * exp }; constraints { length 2..5 }\n"
        'pipeline { pretrained(path = "spec.safetensors") }; stop { evaluations 300 }\n'
    )
    write_csv("data.csv", table("x * exp(z)", rows=40, x=(1, 2), z=(0, 2)))
