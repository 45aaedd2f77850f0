"""The wheel holds all that the main job needs."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.build import build_wheel

ROOT = Path(__file__).parents[1]
# The README's example is quick because it does without torch.
MAIN = "import sys; sys.modules['torch'] = None; import udsr_dsl.cli.main as m; print(m.__file__); m.app()"


def test_the_main_job_runs_from_the_wheel_outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(tmp_path)
        packed = set(wheel.namelist())
    sources = [path for path in (ROOT / "udsr_dsl").rglob("*.*") if "__pycache__" not in path.parts]
    assert {path.relative_to(ROOT).as_posix() for path in sources} <= packed
    assert {f"udsr_dsl/grammars/{path.name}" for path in (ROOT / "grammars").glob("*.*")} <= packed

    files = [ROOT / "examples" / name for name in ("kepler.sr", "planets.csv")]
    command = [sys.executable, "-c", MAIN, "run", *files, "--seed", "0", "--jobs", "1"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    lines = subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="utf-8").splitlines()
    assert Path(lines[0]).is_relative_to(tmp_path)
    assert lines[-1] == "period = distance**(3/2)"
