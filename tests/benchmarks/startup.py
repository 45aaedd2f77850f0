"""Start-up beside `import torch`: the quick commands, and the README's example with and without a cache.

Every figure comes from a new process. CPU time counts all threads and child processes.
For Linux and macOS. Run: python tests/benchmarks/startup.py
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

RSS_BYTES = 1 if sys.platform == "darwin" else 1_024
EXAMPLE = [Path(__file__).parents[2] / "examples" / name for name in ("kepler.sr", "planets.csv")]
RUN = ["-m", "udsr_dsl", "run", *EXAMPLE, "--seed", "0"]
COMMANDS = {
    "import torch": ["-c", "import torch"],
    "udsr --help": ["-m", "udsr_dsl", "--help"],
    "udsr check": ["-m", "udsr_dsl", "check", *EXAMPLE],
    "the README's example": RUN,
}


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def measure(arguments, **variables):
    """As after an install, with bytecode cached."""
    environment, start = os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""}, time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"this failed: python {' '.join(map(str, arguments))}")
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(cpu, time.perf_counter() - start, usage.ru_maxrss * RSS_BYTES / 1e6)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--warm-only", action="store_true", help="leave out the run that compiles")
    options = parser.parse_args()
    measure(RUN)  # to warm the caches
    rounds = [[*map(measure, COMMANDS.values())] for _ in range(options.rounds)]
    medians = {
        name: Cost(*map(statistics.median, zip(*costs, strict=True)))
        for name, costs in zip(COMMANDS, zip(*rounds, strict=True), strict=True)
    }
    if not options.warm_only:
        with tempfile.TemporaryDirectory() as empty:
            medians["the same with an empty cache, once"] = measure(RUN, NUMBA_CACHE_DIR=empty)
    unit = medians["import torch"]
    print(f"{f'medians of {options.rounds} rounds':36}   CPU s   ratio  wall s   ratio peak MB")
    for name, (cpu, wall, megabytes) in medians.items():
        print(f"{name:36}{cpu:8.2f}{cpu / unit.cpu:8.2f}{wall:8.2f}{wall / unit.wall:8.2f}{megabytes:8.0f}")


if __name__ == "__main__":
    main()
