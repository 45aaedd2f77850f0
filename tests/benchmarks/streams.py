"""How often a search finds the potential of a dark halo from stellar streams, each with its own energy.

FILE has the columns stream, r (kpc) and Ek (km^2/s^2), which obey Ek = E0 + A (R/r) log(1 + r/R). A run
counts if its formula follows that law, fitted by SciPy, to 1e-5 from 0.1 to 10,000 kpc.
Run: python tests/benchmarks/streams.py FILE
"""

import argparse

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

import udsr_dsl

SPEC = """
use standard
data { target Ek : km^2/s^2; input r : kpc; group stream }
param E0 : km^2/s^2 per group
param A : km^2/s^2
param R : kpc
model Ek = E0 + A * ?f(r, R)
"""


def potential(r, depth, radius):
    return depth * radius / r * np.log1p(r / radius)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--time", type=float, default=40)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    frame = pd.read_csv(options.file)

    def residuals(numbers):
        energies = frame.Ek - potential(frame.r, *numbers)
        return energies - energies.groupby(frame.stream).transform("mean")

    r, found = np.geomspace(0.1, 1e4, 50), 0
    law = potential(r, *least_squares(residuals, [1e5, 10], x_scale="jac").x)
    for seed in range(options.seeds):
        result = udsr_dsl.compile(SPEC).run(frame, time=options.time, seed=seed, jobs=options.jobs)
        ours = result.predict({"r": r, "stream": [frame.stream[0]] * len(r)})
        found += (exact := np.ptp(ours - law) < 1e-5 * np.ptp(law))
        print(f"seed {seed}: {'found' if exact else 'missed'}  ?f = {result.best.holes['f']}", flush=True)
    print(f"{found} of {options.seeds}")


if __name__ == "__main__":
    main()
