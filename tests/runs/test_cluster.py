"""Runs and benchmarks on a real Dask scheduler with two worker processes on loopback."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import dask
import pytest
from distributed import LocalCluster
from harness import udsr
from searches import assert_formula, outcome, table, write_csv
from threadpoolctl import threadpool_info

from udsr_dsl.formulas import epochs
from udsr_dsl.formulas.search.islands import Islands
from udsr_dsl.runs import cluster as connection
from udsr_dsl.runs.cluster import Cluster

pytestmark = pytest.mark.usefixtures("no_inquiry")

SPEC = (
    "data { target y }; library { + * sin }; constraints { length 1..12 }; pipeline { gp(population = 200) }"
)
EXAMPLES = Path(__file__).parents[2] / "examples"
RANGES = {"x": (-1, 1), "z": (1, 2)}


def run(address, data, *options):
    ended = udsr("run", "spec.sr", data, "--seed", 0, "--json", "--cluster", address, *options)
    assert ended.exit_code == 0, ended.stderr
    return json.loads(ended.stdout)


def count(local):
    return local.scheduler.n_tasks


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
    options["env"] = {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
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

        pools = [pool for found in client.run(threadpool_info).values() for pool in found]
        assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} == {1}
        for family, name in (("kernels", "ferry"), ("matrices", "ratings"), ("dynamics", "swing")):
            files = [EXAMPLES / family / f"{name}.{ending}" for ending in ("sr", "csv")]
            command, tasks = (
                ["run", *files, "--seed", 0, "--evaluations", 6, "--jobs", 1, "--json"],
                count(local),
            )
            here, there = (json.loads(udsr(*command, *more).stdout) for more in ([], ["--cluster", address]))
            assert count(local) >= tasks + 6
            assert here | {"seconds": 0} == there | {"seconds": 0}

        victims, submit = [*client.run(os.getpid).values()][:1], Cluster.submit

        def submit_and_kill(cluster, function, *arguments, **options):
            future = submit(cluster, function, *arguments, **options)
            if victims and getattr(arguments[-1], "stream", None) == (1, 1):
                os.kill(victims.pop(), signal.SIGKILL)
            return future

        monkeypatch.setattr(Cluster, "submit", submit_and_kill)
        assert outcome(run(address, "noisy.csv", "--evaluations", 32_001)) == outcome(unbroken)
        assert not victims


def test_a_late_worker_works_and_a_lost_scheduler_leaves_the_best_so_far(tmp_path, monkeypatch):
    """These workers are threads of this process, so they start at once."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    options |= {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp"}
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}), LocalCluster(**options) as local:
        absorb, sizes = Islands.absorb, []

        def absorb_and_meddle(own, found):
            absorb(own, found)
            sizes.append(len(found))
            if len(sizes) == 1:
                local.scale(2)
                local.wait_for_workers(2)
            elif len(found) == 2:
                local.sync(local.scheduler.close)

        monkeypatch.setattr(Islands, "absorb", absorb_and_meddle)
        options = "--evaluations", 10**6, "--out", "out", "--json", "--cluster", local.scheduler_address
        ended = udsr("run", "spec.sr", "noisy.csv", *options)
    assert sizes[0] == 1 and sizes[-2:] == [2, 0]
    assert (ended.exit_code, "the cluster at" in ended.stderr, "udsr resume" in ended.stderr) == (
        130,
        True,
        True,
    )
    assert json.loads(ended.stdout)["r2"] == json.loads(Path("out/result.json").read_text())["r2"] > 0.5


@pytest.mark.parametrize("content", ["x,y", "[]", "{}"])
def test_a_file_that_is_no_scheduler_file_is_refused(content):
    Path("other").write_text(content)
    refused = udsr("run", "spec.sr", "exact.csv", "--cluster", "other")
    assert refused.exit_code == 2 and "no scheduler file" in refused.stderr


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
