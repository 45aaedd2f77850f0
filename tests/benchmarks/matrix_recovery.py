"""How often `use matrices` finds the structure that generated a 200 by 200 matrix.

python tests/benchmarks/matrix_recovery.py [--noise 0.1 1 3 10] [--seeds 0] [--jobs 1] [--only NAME...]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from planted_matrices import STRUCTURES, planted

import udsr_dsl


def search(label, matrix, truth, seed, options):
    began = time.process_time()
    result = udsr_dsl.compile("use matrices").run(matrix, seed=seed, jobs=options.jobs)
    gains = " ".join(f"{level.candidates[0].gain:+.2f}" for level in result.levels)
    found = "ok" if result.structure == truth else result.structure
    times = f"{result.seconds:5.1f} s, {time.process_time() - began:5.1f} s of CPU"
    print(f"{label:30} {found:24} {times}; gains {gains}", flush=True)
    for level in result.levels if options.levels else ():
        print("   ", "  ".join(f"{one.structure} {one.gain:+.2f}" for one in level.candidates[:5]))
    return result.structure == truth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", type=float, nargs="+", default=[0.1, 1, 3, 10], help="variances")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=STRUCTURES, default=list(STRUCTURES))
    parser.add_argument("--levels", action="store_true", help="show the best candidates of each level")
    options = parser.parse_args()
    for seed in options.seeds:
        search("pure noise", np.random.default_rng(seed).standard_normal((200, 200)), "G", seed, options)
        for noise in options.noise:
            found = [
                search(f"{name} {noise:g}", planted(name, noise, seed), STRUCTURES[name], seed, options)
                for name in options.only
            ]
            print(f"seed {seed}, variance {noise:g}: {sum(found)} of {len(found)}\n")


if __name__ == "__main__":
    main()
