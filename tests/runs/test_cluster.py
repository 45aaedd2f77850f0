"""Runs and benchmarks on a real Dask scheduler with two worker processes on loopback."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest
from distributed import LocalCluster
from harness import udsr
from searches import assert_formula, outcome, table, write_csv

from udsr_dsl.formulas import epochs
from udsr_dsl.formulas.search.islands import Islands
from udsr_dsl.runs import cluster as connection
from udsr_dsl.runs.cluster import Cluster

SPEC = (
    "data { target y }; library { + * sin }; constraints { length 1..12 }; pipeline { gp(population = 200) }"
)
RANGES = {"x": (-1, 1), "z": (1, 2)}


def run(address, data, *options):
    ended = udsr("run", "spec.sr", data, "--seed", 0, "--json", "--cluster", address, *options)
    assert ended.exit_code == 0, ended.stderr
    return json.loads(ended.stdout)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(epochs, "SHORTEST_REMOTE_EPOCH", 4_000)
    Path("spec.sr").write_text(SPEC)
    write_csv("exact.csv", table("x * sin(z) + z", rows=32, **RANGES))
    write_csv("noisy.csv", table("tanh(3*x) * z + 0.3", rows=32, noise=0.05, **RANGES))


def test_runs_and_benchmarks_complete_and_survive_the_loss_of_a_worker(tmp_path, monkeypatch):
    """One test, because starting the workers takes longer than all that they do."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, local.get_client() as client:
        address, absorb, reports = local.scheduler_address, Islands.absorb, []
        monkeypatch.setattr(Islands, "absorb", lambda own, found: (reports.append(found), absorb(own, found)))

        unbroken = run(address, "noisy.csv", "--evaluations", 32_001)
        assert (unbroken["evaluations"], unbroken["stopped"]) == (32_001, "evaluations")
        assert [len(found) for found in reports] == [2, 2, 2]
        best = min(state.front[-1].loss for state in reports[0])
        assert all(state.front[-1].loss <= best for state in reports[1])

        Path("scheduler.json").write_text(json.dumps({"address": address}))
        found = run("scheduler.json", "exact.csv", "--time", 1_000, "--out", "out")
        assert found["stopped"] == "exact"
        assert_formula(found["expression"], "x * sin(z) + z", **RANGES)

        Path("small.sr").write_text("pipeline { }; stop { evaluations 3 }")
        assert udsr("bench", "small.sr", "--cluster", address, "--out", "bench.jsonl").exit_code == 0
        records = [json.loads(line) for line in Path("bench.jsonl").read_text().splitlines()]
        assert len({record["problem"] for record in records if "problem" in record}) == 12

        victims, submit = [*client.run(os.getpid).values()][:1], Cluster.submit

        def submit_and_kill(cluster, function, *arguments, **options):
            future = submit(cluster, function, *arguments, **options)
            if victims and getattr(arguments[-1], "stream", None) == (1, 1):
                os.kill(victims.pop(), signal.SIGKILL)
            return future

        monkeypatch.setattr(Cluster, "submit", submit_and_kill)
        assert outcome(run(address, "noisy.csv", "--evaluations", 32_001)) == outcome(unbroken)
        assert not victims


def test_an_address_without_a_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused = udsr(
            "run",
            "spec.sr",
            "exact.csv",
            "--cluster",
            f"tcp://127.0.0.1:{deaf.getsockname()[1]}",
            "--out",
            "out",
        )
    assert refused.exit_code == 2 and "cannot reach a Dask scheduler" in refused.stderr
    assert not Path("out").exists()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    refused = udsr("run", "spec.sr", "exact.csv", "--cluster", "scheduler.json")
    assert refused.exit_code == 2 and ".[cluster]" in refused.stderr
