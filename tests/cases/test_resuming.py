"""A run that is killed loses only the work since its last checkpoint, and goes on to the same result."""

import json
import multiprocessing
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from harness import udsr
from searches import outcome, table, write_csv

import udsr_dsl
from udsr_dsl.family.record import read_record
from udsr_dsl.formulas import epochs
from udsr_dsl.formulas.components.powers.component import Powers
from udsr_dsl.runs import folder

pytestmark = pytest.mark.usefixtures("no_inquiry")

SPEC = """\
data { target y }
library { + * sin CONST }
constraints { length 1..12 }
pipeline { powers(share = 0.2); gp(population = 100, generations = 3) }
"""
GROUPED = """\
data { target y : m; input x : s; input z : 1; group run }
const speed = 3 : km/h
param A : 1 in 0..9 per group
model y = A * speed * x * ?f(z)
guess y = A * speed * x * (z + CONST)
library { + * sin CONST(range = -5..5) }
constraints { length 1..9 }
require { y > 0 }
holdout 20%
pipeline { dsr(batch = 100); gp(population = 100, generations = 2) }
"""
RUN = ("run", "spec.sr", "data#1.csv", "--seed", 3, "--jobs", 1, "--json")


@pytest.fixture(autouse=True)
def _short_epochs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(epochs, "SHORTEST_EPOCH", 500)
    monkeypatch.setattr(epochs, "LONGEST_EPOCH", 500)
    Path("spec.sr").write_text(SPEC)
    columns = table("x * (2 + tanh(3*z - 4))", rows=40, noise=0.05, x=(1, 2), z=(1, 2))
    write_csv("data#1.csv", columns | {"run": np.arange(40) % 3})


def files():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def progress():
    path = Path("out", folder.CHECKPOINT)
    return read_record(path).fields["evaluations"] if path.exists() else 0


def stop_after(checkpoints, monkeypatch, *arguments):
    """End a command as a kill would, just after a checkpoint."""
    save, saved = folder.Folder.save, []

    def save_and_die(self, record):
        save(self, record)
        saved.append(record)
        if len(saved) == checkpoints:
            raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(folder.Folder, "save", save_and_die)
        udsr(*arguments)
    return saved[-1].fields


@pytest.mark.skipif(not hasattr(os, "fork"), reason="a fresh interpreter for each kill would take minutes")
@pytest.mark.usefixtures("no_tidying")
def test_twenty_kills_at_random_moments_change_nothing():
    began = time.perf_counter()
    unbroken = json.loads(udsr(*RUN, "--evaluations", 10_000).stdout)
    longest, rng, reached = (time.perf_counter() - began) / 8, np.random.default_rng(0), [0]
    for _ in range(20):
        begun = Path("out/run.json").exists()
        arguments = ("resume", "out") if begun else (*RUN, "--evaluations", 10_000, "--out", "out")
        process = multiprocessing.get_context("fork").Process(target=udsr, args=arguments)
        process.start()
        process.join(rng.uniform(0, longest))
        process.kill()
        process.join()
        assert process.exitcode in (-signal.SIGKILL, 0)
        reached.append(10_000 if Path("out", folder.RESULT).exists() else progress())
    assert reached == sorted(reached)
    assert outcome(json.loads(udsr("resume", "out", "--json").stdout)) == outcome(unbroken)


def test_a_run_with_a_controller_groups_units_and_a_guess_resumes_to_the_same_result(monkeypatch):
    Path("spec.sr").write_text(GROUPED)
    unbroken = json.loads(udsr(*RUN, "--evaluations", 2_000).stdout)
    saved = stop_after(2, monkeypatch, *RUN, "--evaluations", 2_000, "--out", "out")
    assert saved["evaluations"] == 1_000
    assert outcome(json.loads(udsr("resume", "out", "--json").stdout)) == outcome(unbroken)
    assert outcome(udsr_dsl.load_result("out").to_dict()) == outcome(unbroken)


def test_a_run_against_the_clock_keeps_its_front_and_has_only_its_remaining_time(monkeypatch):
    monkeypatch.setattr(folder.Folder, "due", lambda _: True)
    saved = stop_after(2, monkeypatch, *RUN, "--time", 1_000, "--out", "out")
    record = read_record(Path("out", folder.CHECKPOINT))
    record.fields["seconds"] = 1_000.0
    Path("out", folder.CHECKPOINT).write_bytes(record.encoded())
    result = json.loads(udsr("resume", "out", "--json").stdout)
    assert (result["stopped"], result["evaluations"]) == ("time", saved["evaluations"])
    assert 1 - result["r2"] <= 1.2 * saved["contenders"][0]["loss"]


@pytest.mark.parametrize(
    ("path", "old", "new", "words"),
    [
        ("data#1.csv", "\n1.", "\n2.", "data are not those"),
        ("data#1.csv", "x,z", "w,z", "data are not those"),
        ("spec.sr", "1..12", "1..13", "spec.sr no longer says"),
        ("spec.sr", "= 100", "= 200", "spec.sr no longer says"),
        ("spec.sr", "}", "", "spec.sr no longer says"),
        ("out/spec.sr", " sin", "", "out/spec.sr no longer says"),
    ],
)
def test_changed_data_or_spec_are_refused_and_the_files_stay(monkeypatch, path, old, new, words):
    stop_after(1, monkeypatch, *RUN, "--evaluations", 1_000, "--out", "out")
    Path(path).write_text(Path(path).read_text().replace(old, new, 1))
    before, refused = files(), udsr("resume", "out")
    assert (refused.exit_code, files()) == (2, before)
    assert words in refused.stderr


def test_a_component_that_has_given_up_stays_out_in_later_epochs(monkeypatch):
    stop_after(1, monkeypatch, *RUN, "--evaluations", 1_000, "--out", "out")
    record = read_record(Path("out", folder.CHECKPOINT))
    record.fields.update(powers_rounds=99, powers_admitted=False)
    Path("out", folder.CHECKPOINT).write_bytes(record.encoded())
    monkeypatch.setattr(Powers, "take_turn", lambda _: pytest.fail("powers took a turn"))
    assert json.loads(udsr("resume", "out", "--json").stdout)["evaluations"] == 1_000


def test_moved_files_and_new_comments_do_not_stand_in_the_way(monkeypatch):
    Path("common.sr").write_text(SPEC)
    Path("spec.sr").write_text('use "common.sr"')
    unbroken = json.loads(udsr(*RUN, "--evaluations", 1_000).stdout)
    stop_after(1, monkeypatch, *RUN, "--evaluations", 1_000, "--out", "out")
    Path("spec.sr").write_text('# With a remark\nuse "common.sr"')
    Path("moved.csv").write_text(Path("data#1.csv").read_text().replace(",", "\t"))
    Path("data#1.csv").unlink()
    assert "no longer at" in udsr("resume", "out").stderr
    Path("common.sr").write_text(SPEC.replace("sin", "cos"))
    assert "--spec out/spec.sr" in udsr("resume", "out", "--data", "moved.csv").stderr
    resumed = udsr("resume", "out", "--data", "moved.csv", "--spec", "out/spec.sr", "--json")
    assert outcome(json.loads(resumed.stdout)) == outcome(unbroken)
