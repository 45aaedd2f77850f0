"""Saved runs: what `--out` writes, what it refuses, and what can be done with the folder."""

import errno
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import udsr
from searches import table, write_csv

import udsr_dsl
from udsr_dsl.formulas import epochs
from udsr_dsl.runs import folder
from udsr_dsl.runs.files import write_csv as write_table
from udsr_dsl.runs.folder import alone_in

SPEC = "data { target y }; library { + * sin CONST }; constraints { length 1..7 }; pipeline { gp }"
RUN = ("run", "spec.sr", "data.csv", "--seed", 1, "--evaluations", 1_500, "--json", "--out")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    place = tmp_path_factory.mktemp("saved")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(place)
        Path("spec.sr").write_text(SPEC)
        write_csv("data.csv", table("2.5 * x * sin(z)", rows=40, noise=0.01, x=(1, 2), z=(0, 3)))
        return place, json.loads(udsr(*RUN, "deep/out").stdout)


@pytest.fixture
def printed(saved, tmp_path, monkeypatch):
    """The test runs in a copy of the folder in which the run was made."""
    shutil.copytree(saved[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("deep/out").rename("out")
    return saved[1]


def files():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def test_the_folder_holds_the_spec_the_fingerprint_the_seed_and_the_result(printed):
    assert set(files()) - {".lock"} == {"run.json", "spec.sr", "result.json", "result.safetensors"}
    manifest = json.loads(files()["run.json"])
    assert (manifest["format"], manifest["seed"], manifest["evaluations"]) == (1, 1, 1_500)
    assert manifest["texts"][""] == files()["spec.sr"].decode() == SPEC
    assert "<standard>" in manifest["texts"] and len(manifest["fingerprint"]) == 64
    assert json.loads(files()["result.json"]) == udsr_dsl.load_result("out").to_dict() == printed


def test_predict_prints_every_digit_of_the_formula(printed):
    x, z = np.array([1.5, 7.0]), np.array([0.25, -3.0])
    write_csv("new.csv", {"z": z, "other": x + z, "x": x})
    header, *lines = udsr("predict", "out", "new.csv").stdout.splitlines()
    assert header == "prediction"
    assert list(map(float, lines)) == udsr_dsl.load_result("out").predict({"x": x, "z": z}).tolist()
    assert list(map(float, lines)) == pytest.approx(2.5 * x * np.sin(z), rel=0.01)


def test_resuming_a_finished_run_prints_it_and_changes_nothing(printed):
    before = files()
    assert json.loads(udsr("resume", "out", "--json").stdout) == printed
    assert files() == before


@pytest.mark.parametrize(
    ("out", "words"), [("out", "already holds a run"), (".", "is not empty"), ("data.csv", "cannot write")]
)
def test_nothing_is_overwritten(printed, out, words):
    before, refused = (files(), Path("data.csv").read_text()), udsr(*RUN, out)
    assert (refused.exit_code, (files(), Path("data.csv").read_text())) == (2, before)
    assert words in refused.stderr


def test_a_run_that_is_refused_leaves_no_folder(printed):
    Path("data.csv").write_text("a,b\n1,2\n2,3\n")
    assert udsr(*RUN, "new").exit_code == 2
    assert not Path("new").exists()


def test_a_full_disk_does_not_lose_the_result(printed, monkeypatch):
    def write(path, content):
        if path.suffix == ".safetensors":
            raise OSError(errno.ENOSPC, "No space left on device")
        path.write_bytes(content)

    monkeypatch.setattr(folder, "write_atomically", write)
    monkeypatch.setattr(epochs, "SHORTEST_EPOCH", 200)
    ended = udsr(*RUN, "full")
    assert (ended.exit_code, json.loads(ended.stdout)["evaluations"]) == (2, 1_500)
    assert ended.stderr.count("No space left on device") == 2 and Path("full/run.json").exists()


def test_two_processes_cannot_work_in_one_folder(printed):
    with alone_in(Path("out")):
        assert "another udsr" in udsr("resume", "out").stderr


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("run.json", None, "not a saved run"),
        ("run.json", lambda content: content[:50], "run.json is damaged"),
        ("run.json", lambda content: b"[]", "run.json is damaged"),
        ("run.json", lambda content: content.replace(b'"format": 1', b'"format": 2'), "upgrade udsr"),
        ("run.json", lambda content: content.replace(b'"formulas"', b'"os"'), "run.json is damaged"),
        ("result.safetensors", None, "no result yet"),
        ("result.safetensors", lambda content: content[:-9], "result.safetensors is damaged"),
        ("result.safetensors", lambda content: content.replace(b'[\\"sin', b'[\\"sys'), "is damaged"),
    ],
)
def test_a_spoilt_folder_is_refused_with_the_cause(printed, name, spoil, words):
    path = Path("out", name)
    path.write_bytes(spoil(path.read_bytes())) if spoil else path.unlink()
    refused = udsr("predict", "out", "data.csv")
    assert refused.exit_code == 2 and words in refused.stderr


def test_text_in_a_table_is_not_a_formula_to_a_spreadsheet():
    write_table(
        {"=a": ["=1+1", "@x", "-1.5", "-x", 'a,"b'], "n": np.array([-1.0, np.nan, 0.1, 2, 3])},
        text := io.StringIO(),
    )
    assert text.getvalue() == "'=a,n\n'=1+1,-1.0\n'@x,\n-1.5,0.1\n'-x,2.0\n\"a,\"\"b\",3.0\n"
