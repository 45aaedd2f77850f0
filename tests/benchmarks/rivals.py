"""How often `compare` favours the true one of three laws of enzyme inhibition, another, or none.

Each table has 24 rows. Run: python tests/benchmarks/rivals.py [--tables 20]
"""

import argparse
from collections import Counter

import numpy as np

import udsr_dsl

SPEC = """
data { target v; input S, I }
param Vmax, Km, Ki in 0..inf
guess competitive: v = Vmax * S / (Km * (1 + I / Ki) + S)
guess uncompetitive: v = Vmax * S / (Km + S * (1 + I / Ki))
guess noncompetitive: v = Vmax * S / ((Km + S) * (1 + I / Ki))
"""
SUBSTRATE, INHIBITOR = (x.ravel() for x in np.meshgrid(2.0 ** np.arange(-1, 5), [0, 1, 2.5, 5]))
SLOWED = 1 + INHIBITOR / 1.7
LAWS = {
    "competitive": 12 * SUBSTRATE / (2.3 * SLOWED + SUBSTRATE),
    "uncompetitive": 12 * SUBSTRATE / (2.3 + SUBSTRATE * SLOWED),
    "noncompetitive": 12 * SUBSTRATE / (2.3 + SUBSTRATE) / SLOWED,
}


def outcome(spec, truth, noise, rng):
    comparison = spec.compare({"S": SUBSTRATE, "I": INHIBITOR, "v": rng.normal(LAWS[truth], noise)})
    if "cannot tell" in comparison.verdict:
        return "cannot tell"
    return "right" if comparison.ranking[0].name == truth else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20, help="for each law and level of noise")
    tables, spec, rng = parser.parse_args().tables, udsr_dsl.compile(SPEC), np.random.default_rng(0)
    for noise in (0.2, 0.6, 1.5):
        outcomes = Counter(outcome(spec, truth, noise, rng) for truth in [*LAWS] * tables)
        print(f"noise {noise}: {dict(outcomes)}", flush=True)


if __name__ == "__main__":
    main()
