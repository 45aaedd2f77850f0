"""Start-up time and peak memory with a warm kernel cache, beside merely importing the dependencies.

Every figure comes from a new process. For Linux and macOS. Run: python tests/benchmarks/startup.py
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))

from searches import table, write_csv

RSS_BYTES = 1 if sys.platform == "darwin" else 1_024


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(*arguments):
    """For a search, the time until its result is printed less the time it reports; else until the exit."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-u", *map(str, arguments)], stdout=subprocess.PIPE) as child:
        first_line, printed = child.stdout.readline(), time.perf_counter()
        child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"this failed: python {' '.join(map(str, arguments))}")
    end = printed - json.loads(first_line)["seconds"] if "--json" in arguments else time.perf_counter()
    return Cost(end - start, usage.ru_maxrss * RSS_BYTES / 1e6)


def commands(folder, options):
    spec = folder / "spec.sr"
    spec.write_text("use standard\ndata { target y }\n")

    def data(rows):
        columns = table("tanh(3*a*b) + c/d", rows, noise=0.05, **dict.fromkeys("abcd", (0.5, 2)))
        return write_csv(folder / f"{rows}.csv", columns)

    small, large = data(200), data(options.rows)
    run = ["-m", "udsr_dsl", "run", "--seed", 0, "--json", spec]
    return {
        "import torch, numba, sympy": ["-c", "import torch, numba, sympy"],
        "udsr check": ["-m", "udsr_dsl", "check", spec, small],
        "until a search starts, 200 rows": [*run, small, "--evaluations", 100],
        f"until a search starts, {options.rows:,} rows": [*run, large, "--time", options.time],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--time", type=float, default=10, help="seconds for the search on --rows")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        named = commands(Path(folder), options)
        for command in list(named.values())[1:3]:  # to warm the cache
            measure(*command)
        rounds = [[measure(*command) for command in named.values()] for _ in range(options.rounds)]
    print(f"{f'{options.rounds} interleaved rounds':40}{'median s':>10}{'peak MB of the whole run':>26}")
    for name, costs in zip(named, zip(*rounds, strict=True), strict=True):
        seconds, megabytes = zip(*costs, strict=True)
        print(f"{name:40}{statistics.median(seconds):10.2f}{max(megabytes):26.0f}")


if __name__ == "__main__":
    main()
