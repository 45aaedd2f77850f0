"""How many rows a search needs to reach a law, if `suggest` names them and if they are drawn at random.

Both begin with the same random rows, and search again each time the table has grown by half. A law is
reached once the chosen formula has its form, with each number within 30%. One that is not reached counts as
needing the next size after the last. Run: python tests/benchmarks/suggesting.py [--seeds 1] [--only REGEX]
"""

import argparse
import itertools
import re

import numpy as np
from numpy import exp, log, sin, sqrt
from scipy.optimize import least_squares
from scipy.stats import gmean

import udsr_dsl

SIZES = (8, 12, 18, 27, 40, 60, 90, 135, 200, 300)
# The law, its numbers, and the range of each input.
LAWS = {
    "saturation": (lambda a, b, x: a * x / (b + x), (12.3, 2.3), [(0, 50)]),
    "cooling": (lambda a, b, c, x: a * exp(-b * x) + c, (61, 0.23, 21.5), [(0, 40)]),
    "charging": (lambda a, b, x: a * (1 - exp(-b * x)), (4.7, 0.83), [(0, 10)]),
    "decay": (lambda a, b, x: a * exp(-b * x), (37, 0.43), [(0, 20)]),
    "allometry": (lambda a, b, x: a * x**b, (3.4, 0.73), [(0.1, 40)]),
    "braking": (lambda a, b, x: a * x + b * x**2, (0.73, 0.061), [(0, 40)]),
    "van Deemter": (lambda a, b, x: a / x + b * x, (2.7, 0.37), [(0.3, 12)]),
    "Nernst": (lambda a, b, x: a + b * log(x), (1.13, 0.29), [(0.05, 20)]),
    "Cauchy": (lambda a, b, x: a + b / x**2, (1.47, 0.042), [(0.2, 1.5)]),
    "Arrhenius": (lambda a, b, x: a * exp(-b / x), (83, 4.3), [(0.5, 6)]),
    "dose": (lambda a, b, x: a * x * exp(-b * x), (7.3, 0.61), [(0, 15)]),
    "resonance": (lambda a, b, x: a / (b + x**2), (5.3, 0.71), [(0, 8)]),
    "Coulomb": (lambda a, x, z: a * x / z**2, (8.7,), [(0, 5), (0.5, 5)]),
    "pendulum": (lambda a, x, z: a * sqrt(x / z), (6.1,), [(0.1, 3), (1, 25)]),
    "gas": (lambda a, b, x, z: a * x / z - b / z**2, (0.83, 1.7), [(2, 6), (0.5, 6)]),
    "energy": (lambda a, b, x, z: a * x**2 + b * z, (0.57, 1.3), [(0, 8), (0, 5)]),
    "parallel": (lambda a, x, z: a * x * z / (x + z), (1.13,), [(0.2, 10), (0.2, 10)]),
    "absorption": (lambda a, b, x, z: a * exp(-b * x * z), (9.3, 0.37), [(0, 5), (0, 5)]),
    "torque": (lambda a, x, z: a * x * sin(z), (2.7,), [(0, 4), (0, 3)]),
    "kinetics": (lambda a, b, x, z: a * z * x / (b + x), (3.7, 1.3), [(0, 20), (0, 3)]),
    "drag": (lambda a, x, z, w: a * x * z**2 * w, (0.47,), [(0.5, 3), (0, 10), (0.2, 2)]),
    "Poiseuille": (lambda a, x, z, w: a * x * z**4 / w, (0.39,), [(0.5, 5), (0.3, 2), (0.5, 4)]),
    "mixing": (lambda a, x, z, w: a * x * log(z / w), (8.3,), [(0.5, 4), (0.5, 8), (0.5, 8)]),
    "Bernoulli": (lambda a, b, x, z, w: a * x * z**2 + b * x * w, (0.53, 2.3), [(0.5, 2), (0, 6), (0, 3)]),
}


def drawn(ranges, count, rng):
    return {name: rng.uniform(*ends, count) for name, ends in zip("xzw", ranges, strict=False)}


def is_reached(result, law, numbers, probes):
    found = result.predict(probes)
    if not np.isfinite(found).all():
        return False
    fit = least_squares(lambda p: law(*p, **probes) - found, numbers, xtol=1e-14, ftol=1e-14, gtol=1e-14)
    return np.std(fit.fun) < 1e-6 * np.std(found) and np.allclose(fit.x, numbers, rtol=0.3)


def rows_needed(law, numbers, ranges, seed, is_guided, options):
    declared = "; ".join(f"input {x} in {low}..{high}" for x, (low, high) in zip("xzw", ranges, strict=False))
    spec, rng = udsr_dsl.compile(f"data {{ target y; {declared} }}"), np.random.default_rng(seed)
    probes = drawn(ranges, 500, rng)
    noise = rng.normal(0, options.noise * np.std(law(*numbers, **probes)), SIZES[-1])
    inputs = drawn(ranges, SIZES[0], rng)
    for size, larger in itertools.pairwise(SIZES):
        data = inputs | {"y": law(*numbers, **inputs) + noise[:size]}
        result = spec.run(data, evaluations=options.evaluations, seed=seed, jobs=1)
        if options.verbose:
            print(f"  {size} rows: {result.best}", flush=True)
        if is_reached(result, law, numbers, probes):
            return size
        more = result.suggest(larger - size) if is_guided else drawn(ranges, larger - size, rng)
        inputs = {name: np.concatenate([column, more[name]]) for name, column in inputs.items()}
    return SIZES[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="loops for each law")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--noise", type=float, default=0.35, help="a share of the law's standard deviation")
    parser.add_argument("--evaluations", type=int, default=2000, help="for each search")
    parser.add_argument("--only", default="", help="a pattern for the names of the laws")
    parser.add_argument("--verbose", action="store_true", help="print each chosen formula")
    options, needs = parser.parse_args(), []
    np.seterr(all="ignore")
    for i, (name, law) in enumerate(LAWS.items()):
        for turn in range(options.seeds if re.search(options.only, name) else 0):
            seed = (options.first_seed + turn) * len(LAWS) + i
            needs.append([rows_needed(*law, seed, is_guided, options) for is_guided in (True, False)])
            print(f"{name}: {needs[-1][0]} rows suggested, {needs[-1][1]} at random", flush=True)
    for what, measure in {"mean": np.mean, "median": np.median, "geometric mean": gmean}.items():
        guided, blind = measure(needs, axis=0)
        print(f"{what}: {guided:.1f} against {blind:.1f} rows, or {guided / blind:.2f} times as many")
    print("not reached: {} suggested, {} at random".format(*np.sum(np.equal(needs, SIZES[-1]), axis=0)))


if __name__ == "__main__":
    main()
