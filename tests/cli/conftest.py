from pathlib import Path

import pytest
from searches import table, write_csv

SPEC = """\
data { target y }
library { + * sin CONST }
constraints {
  length 1..7
  no nested trig
}
stop { evaluations 1500 }
"""


@pytest.fixture(autouse=True)
def _working_folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, beside a sound `spec.sr` and `data.csv`."""
    monkeypatch.chdir(tmp_path)
    Path("spec.sr").write_text(SPEC)
    write_csv("data.csv", table("2.5 * x * sin(z)", rows=40, x=(1, 2), z=(0, 3)))
