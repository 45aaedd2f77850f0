"""Wall time and peak memory of a whole run as the rows grow tenfold, beside pandas reading the same file.

For Linux and macOS, with a warm cache. Run: python tests/benchmarks/rows.py
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from searches import table

RSS_BYTES = 1 if sys.platform == "darwin" else 1_024


def measure(*arguments):
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"this failed: python {' '.join(map(str, arguments))}")
    return time.perf_counter() - start, usage.ru_maxrss * RSS_BYTES / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--time", type=float, default=10)
    options = parser.parse_args()
    print(f"{'rows':>12}{'run s':>10}{'run MB':>10}{'pandas s':>10}{'pandas MB':>10}")
    with tempfile.TemporaryDirectory() as folder:
        spec, data = Path(folder, "spec.sr"), Path(folder, "data.csv")
        spec.write_text("use standard\ndata { target y }\npipeline -= { settle }\n")
        for rows in options.rows:
            columns = table(
                "tanh(3*a*b - 4) + c/d*sin(a*f)", rows, noise=0.05, **dict.fromkeys("abcdf", (0.5, 2))
            )
            pd.DataFrame(columns).to_csv(data, index=False)
            run = [
                "-m",
                "udsr_dsl",
                "run",
                spec,
                data,
                "--time",
                options.time,
                "--out",
                Path(folder, str(rows)),
            ]
            peer = ["-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", data]
            print(f"{rows:12,}" + "".join(f"{figure:10.1f}" for figure in (*measure(*run), *measure(*peer))))


if __name__ == "__main__":
    main()
