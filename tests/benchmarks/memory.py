"""Memory over a long search by each component, on a law that it will not find, and on large tables.

Each search has a new process, and its limit counts CPU time, so that a busy machine does the same work.
The slope is that of the peak so far, over the second half of the search.
For Linux and macOS, with a warm cache. Run: python tests/benchmarks/memory.py [PIPELINE...]
"""

import argparse
import gc
import resource
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from searches import table

import udsr_dsl

RSS_BYTES = 1 if sys.platform == "darwin" else 1_024
DEFAULT = "default"
PIPELINES = ["powers(share = 1)", "dsr", "gp", "aif", "pretrained", DEFAULT]
LAW = "tanh(3*a*b) * sin(c*exp(d)) + c / (d + sin(5*a*c))**2.2"
RANGES = {"a": (0.5, 2), "b": (0.5, 2), "c": (0.5, 2), "d": (1.5, 2.5)}
LONG_ROWS, LARGE_ROWS, LARGE_SECONDS = 200, (10_000, 100_000), 10
PARTS = 5


def peak_so_far():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_BYTES / 1e6


def measure(pipeline, rows, seconds, noise):
    """Evaluations, the peak in MB, the same after each part of the search, and its slope per minute."""
    time.perf_counter, samples = time.process_time, []
    gc.set_threshold(500_000)  # as in the command, where a reference cycle is slow to be freed

    def watch():
        while True:
            samples.append((time.process_time(), peak_so_far()))
            time.sleep(0.2)

    lines = "pipeline -= { settle }" if pipeline == DEFAULT else f"pipeline {{ {pipeline} }}"
    spec, columns = udsr_dsl.compile(f"data {{ target y }}; {lines}"), table(LAW, rows, noise, **RANGES)
    threading.Thread(target=watch, daemon=True).start()
    result = spec.run(columns, time=seconds, seed=0, jobs=1)
    clock, sizes = np.array(samples[:]).T
    clock -= clock[-1] - result.seconds  # start-up comes before 0
    searching = result.seconds - 1.5  # the end is kept for tidying
    late = (searching / 2 < clock) & (clock < searching)
    parts = np.interp(searching * np.arange(1, PARTS + 1) / PARTS, clock, sizes)
    return result.evaluations, peak_so_far(), parts, 60 * np.polyfit(clock[late], sizes[late], 1)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipelines", nargs="*", default=PIPELINES, help=f"its lines, or `{DEFAULT}`")
    parser.add_argument("--time", type=float, default=600, help="CPU seconds for each")
    parser.add_argument("--noise", type=float, default=0.05)
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    runs = [(pipeline, LONG_ROWS, options.time) for pipeline in options.pipelines]
    runs += [(DEFAULT, rows, LARGE_SECONDS) for rows in LARGE_ROWS if DEFAULT in options.pipelines]
    print(f"{'pipeline':20}{'rows':>8}{'s':>5}{'evaluations':>13}{'peak MB':>9}{'MB/min':>8}  peak by fifths")
    with ProcessPoolExecutor(options.processes, max_tasks_per_child=1) as pool:
        futures = [pool.submit(measure, *run, options.noise) for run in runs]
        for (pipeline, rows, seconds), future in zip(runs, futures, strict=True):
            evaluations, peak, parts, slope = future.result()
            trend = f"{slope:8.1f} " + "".join(f"{size:5.0f}" for size in parts) if rows == LONG_ROWS else ""
            print(f"{pipeline:20}{rows:8,}{seconds:5.0f}{evaluations:13,}{peak:9.0f}{trend}", flush=True)


if __name__ == "__main__":
    main()
