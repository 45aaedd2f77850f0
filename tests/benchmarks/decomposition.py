"""How well `aif` finds structure, how long its analysis takes, and whether it recovers a five-input formula.

Each test runs on random formulas that are built to have its structure. Every other formula counts towards its
false alarms, unless the test also passes on that formula's exact values and slopes. Times are CPU seconds.
Run: python tests/benchmarks/decomposition.py detection|analysis|recovery
"""

import argparse
import math
import statistics
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from structures import KINDS, NAMES, Formulas, dataset, findings, structures_of, value

import udsr_dsl
from udsr_dsl.formulas.components.aif.plan import Planner
from udsr_dsl.language.spec import bind, read_spec

TARGET = "(a*sin(b) + log(a))*exp(c - d)/(1 + e**2)"
SPEC = "use udsr; data { target y }"
NOISES = (0.0, 0.01)


def lacks(kind, truth, names):
    """Formulas on which a test never runs would only dilute its false alarms."""
    return kind not in truth and "irrelevant" not in truth and (kind != "symmetry" or len(names) > 2)


def detection(options):
    rng = np.random.default_rng(options.seed)
    formulas, trials = Formulas(rng), []
    for kind in [*KINDS, None]:
        for _ in range(options.count or 50):
            formula, names = formulas.draw(kind)
            found = [findings(dataset(formula, names, rng, noise=noise)) for noise in NOISES]
            trials.append((kind, structures_of(formula, names), names, found))
    print(
        f"{'':12}{'detected':>18}{'false alarms':>18}\n{'noise':12}" + f"{'0':>9}{'1%':>9}" * 2 + f"{'of':>6}"
    )
    for kind in KINDS:
        own = [found for built, _, _, found in trials if built == kind]
        others = [
            found for built, truth, names, found in trials if built != kind and lacks(kind, truth, names)
        ]
        rates = (np.mean([kind in found[k] for found in group]) for group in (own, others) for k in (0, 1))
        print(f"{kind:12}" + "".join(f"{rate:9.1%}" for rate in rates) + f"{len(others):6}")


def analysis(options):
    rng = np.random.default_rng(options.seed)
    formulas, spec = Formulas(rng), bind(read_spec(SPEC), dict.fromkeys([*NAMES, "y"], True))
    seconds = []
    while len(seconds) < (options.count or 20):
        formula, names = formulas.draw(KINDS[len(seconds) % len(KINDS)])
        if names == NAMES:
            data = dataset(formula, names, rng, noise=NOISES[len(seconds) // len(KINDS) % 2])
            start = time.process_time()
            Planner(spec, rng, math.inf).plan(data)
            seconds.append(time.process_time() - start)
    print(f"5 inputs, 1,000 rows: median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s")


def recovery(options):
    spec = udsr_dsl.compile(SPEC + "; pipeline -= { aif }" * options.without)
    spec.run({"a": [1.0, 2.0, 3.0], "y": [1.0, 4.0, 9.0]}, evaluations=2_000, jobs=1)  # loads the kernels
    for seed in range(options.seed, options.seed + (options.count or 10)):
        data, start = dataset(TARGET, NAMES, np.random.default_rng(seed)), time.process_time()
        result = spec.run({**data.inputs, "y": data.target}, time=45, seed=seed, jobs=1)
        seconds = time.process_time() - start
        beyond = dict(zip(NAMES, np.random.default_rng(0).uniform(0.1, 5, (5, 200)), strict=True))
        same = np.allclose(result.predict(beyond), value(TARGET, beyond), rtol=1e-8, atol=0)
        verdict = "recovered" if same else "missed"
        print(f"{verdict:10}{seconds:5.1f} s {result.evaluations:9,} evaluations  {result.best}", flush=True)


def main():
    parts = {part.__name__: part for part in (detection, analysis, recovery)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--count", type=int, help="formulas of each structure, tables, or seeds")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without", action="store_true", help="recovery without `aif`")
    options = parser.parse_args()
    with np.errstate(all="ignore"):
        parts[options.part](options)


if __name__ == "__main__":
    main()
