"""With an empty cache, a second process compiles half of the kernels."""

import subprocess

import pytest
from searches import search, table

import udsr_dsl
from udsr_dsl.formulas import first_run

SMALL, COLUMNS = "library { * }; constraints { length 1..3 }", table("x * x", 20, x=(1, 2))


@pytest.fixture
def started(monkeypatch):
    """The processes that a run starts, when it takes the cache for empty."""
    processes, start = [], subprocess.Popen
    monkeypatch.setattr(first_run, "is_worth_compiling_elsewhere", lambda _: True)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1]
    )
    return processes


def test_the_other_process_succeeds_from_any_folder(started, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert search(SMALL, COLUMNS, 10, jobs=2).best.text == "x**2"
    assert [process.returncode for process in started] == [0]


def test_a_fault_in_the_data_ends_the_other_process(started):
    with pytest.raises(udsr_dsl.UdsrError):
        search(SMALL, "no such file.csv", 10, jobs=2)
    assert [process.returncode in (0, None) for process in started] == [False]


def test_one_job_and_a_model_without_holes_start_none(started):
    search(SMALL, COLUMNS, 10, jobs=1)
    search("param a; model y = a * x^2", COLUMNS, 2, jobs=2)
    assert not started
