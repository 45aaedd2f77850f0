"""How well `aif` finds structure, how long its analysis takes, and what it adds on laws that split.

Each test runs on random formulas that are built to have its structure. Every other formula counts towards its
false alarms, unless the test also passes on that formula's exact values and slopes. Times are CPU seconds.
Run: python tests/benchmarks/decomposition.py detection|analysis|recovery
"""

import argparse
import math
import statistics
import sys
import time
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from structures import KINDS, NAMES, Formulas, dataset, findings, split_law, structures_of, value

import udsr_dsl
from udsr_dsl.formulas.components.aif.plan import Planner
from udsr_dsl.language.spec import bind, read_spec

SPEC = "use udsr; data { target y }"
NOISES = (0.0, 0.01)
INNER = {"symmetry", "additivity"}  # a run tries these last
VARIANTS = {"with": "", "without": "pipeline -= { aif }"}


def lacks(kind, truth, names):
    """Formulas on which a test never runs would only dilute its false alarms."""
    return kind not in truth and "irrelevant" not in truth and (kind != "symmetry" or len(names) > 2)


def planned(data):
    """The kinds of step in a run's plan, which takes the first test that passes and analyses the rest."""
    spec = bind(read_spec(SPEC), dict.fromkeys([*data.inputs, "y"], True))
    plan = Planner(spec, np.random.default_rng(0), math.inf).plan(data)
    nodes = [plan.tree] if plan else []
    for node in nodes:
        nodes += node.parts
    return {node.kind for node in nodes}


def detection(options):
    """Nearly every other kind has a symmetry, so twice as many formulas of none are added for that test."""
    rng, count, in_plans = np.random.default_rng(options.seed), options.count or 50, Counter()
    formulas, outcomes = Formulas(rng), defaultdict(list)
    draws = [(kind, options.kinds) for kind in [*KINDS, None]] + [(None, {"symmetry"} & {*options.kinds})] * 2
    for built, kinds in draws:
        for _ in range(count):
            formula, names = formulas.draw(built)
            truth = structures_of(formula, names)
            tested = [kind for kind in kinds if kind == built or lacks(kind, truth, names)]
            for noise in options.noise if tested else ():
                found = findings(data := dataset(formula, names, rng, noise=noise), kinds=tested)
                for kind in tested:
                    outcomes[kind, noise, kind == built].append(kind in found)
                if doubted := INNER.intersection(tested) - {built}:
                    in_plans.update((kind, noise) for kind in doubted & planned(data))
    print(f"{'':12}{'noise':>6}{'detected':>12}{'false alarms':>14}{'in a plan':>11}")
    for kind, noise in product(options.kinds, options.noise):
        own, others = (f"{sum(x)} of {len(x)}" for x in (outcomes[kind, noise, has] for has in (True, False)))
        print(f"{kind:12}{noise:6}{own:>12}{others:>14}{in_plans[kind, noise] if kind in INNER else '':>11}")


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
    """Each law is searched with `aif` and without, on one table and with one seed."""
    time.perf_counter = time.process_time
    specs = [udsr_dsl.compile(f"{options.spec}; data {{ target y }}; {line}") for line in VARIANTS.values()]
    x = np.linspace(1, 2, 60)
    specs[0].run({"x": x, "y": np.sin(x) ** x}, evaluations=25_000, jobs=1)  # loads the kernels
    totals = dict.fromkeys(VARIANTS, 0)
    for seed in range(options.seed, options.seed + (options.count or 10)):
        formula, names = split_law(rng := np.random.default_rng(seed))
        data = dataset(formula, names, rng)
        beyond = dict(zip(names, rng.uniform(0.8, 2.7, (len(names), 200)), strict=True))
        print(formula)
        for variant, spec in zip(VARIANTS, specs, strict=True):
            start = time.process_time()
            result = spec.run({**data.inputs, "y": data.target}, time=options.time, seed=seed, jobs=1)
            same = np.allclose(result.predict(beyond), value(formula, beyond), rtol=1e-8, atol=1e-10)
            totals[variant] += same
            verdict = "recovered" if same else "missed"
            print(f"  {variant:8}{verdict:10}{time.process_time() - start:5.1f} s  {result.best}", flush=True)
    print(totals)


def main():
    parts = {part.__name__: part for part in (detection, analysis, recovery)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--count", type=int, help="formulas of each structure, tables, or laws")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, help="for detection")
    parser.add_argument("--noise", nargs="+", type=float, default=NOISES, help="for detection")
    parser.add_argument("--spec", default="use standard", help="for recovery")
    parser.add_argument("--time", type=float, default=10, help="for recovery")
    options = parser.parse_args()
    with np.errstate(all="ignore"):
        parts[options.part](options)


if __name__ == "__main__":
    main()
