"""Peak memory at each fifth of a long search by one component, on a law that it will not find.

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

from searches import table

import udsr_dsl

RSS_BYTES = 1 if sys.platform == "darwin" else 1_024
PIPELINES = ["powers(share = 1)", "dsr", "gp", "aif", "pretrained"]
LAW = "tanh(3*a*b) * sin(c*exp(d)) + c / (d + sin(5*a*c))**2.2"
PARTS = 5


def peaks(pipeline, seconds):
    """The limit counts CPU time, so that a busy machine does the same work."""
    time.perf_counter, found = time.process_time, []
    gc.set_threshold(200_000)  # as in the command, where a reference cycle is slow to be freed

    def watch():
        for part in range(1, PARTS + 1):
            while time.process_time() < seconds * part / PARTS:
                time.sleep(0.2)
            found.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_BYTES / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    columns = table(LAW, a=(0.5, 2), b=(0.5, 2), c=(0.5, 2), d=(1.5, 2.5))
    spec = udsr_dsl.compile(f"data {{ target y }}; pipeline {{ {pipeline} }}")
    return spec.run(columns, time=seconds + 2, seed=0, jobs=1).evaluations, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipelines", nargs="*", default=PIPELINES)
    parser.add_argument("--time", type=float, default=600, help="CPU seconds for each")
    options = parser.parse_args()
    print(f"{'pipeline':24}{'evaluations':>12}  peak MB so far")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for pipeline in options.pipelines:
            evaluations, found = pool.submit(peaks, pipeline, options.time).result()
            print(f"{pipeline:24}{evaluations:12,}", *(f"{peak:6.0f}" for peak in found), flush=True)


if __name__ == "__main__":
    main()
