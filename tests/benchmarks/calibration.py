"""How often value ± 1.96 errors covers the truth, for each statement about the noise.

python tests/benchmarks/calibration.py --tables 600
"""

import argparse
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

import udsr_dsl

ROWS = 30, 60, 100, 300
A, B, SCATTER = 200.0, 2.5, 6.0
LAWS = {
    "line": ("a * (x + b) / 10", lambda x: A * (x + B) / 10),
    "saturation": ("a * x / (b + x)", lambda x: A * x / (B + x)),
    "decay": ("a * exp(-x / b)", lambda x: A * np.exp(-x / B)),
}
USUAL = "line", "saturation"
FLOOR = 1.0  # beside relative noise; it matters only in the tail of the decay


@dataclass(frozen=True)
class Case:
    """A `noise` line and its tables. `stated` is the share of a row's error that `sigma` admits."""

    noise: str
    kind: str = "gaussian"
    stated: float = 0.0
    scatter: bool = False
    input_errors: bool = False
    outliers: bool = False
    floor: bool = False

    def spec(self, law):
        sigmas = "; sigma dy" * bool(self.stated) + "; sigma dx of x" * self.input_errors
        model = f"param a = 150, b = 2; model y = {LAWS[law][0]}"
        return f"data {{ target y; input x{sigmas} }}; noise {self.noise}; {model}"

    def table(self, law, rows, rng):
        """The columns, and the rows that are wrong."""
        x = rng.uniform(1, 10, rows)
        mean, dx = LAWS[law][1](x), rng.uniform(0.5, 1.5, rows) * (0.8 if law == "line" else 0.25)
        dy = rng.uniform(2, 8, rows) if self.stated else np.full(rows, 5.0)
        y = mean + rng.normal(0, 0.08 * mean if self.kind == "relative" else dy)
        y = rng.poisson(mean).astype(float) if self.kind == "poisson" else y
        y += rng.normal(0, FLOOR, rows) if self.floor else 0
        y += self.scatter * rng.normal(0, SCATTER, rows)
        wrong = rng.choice(rows, round(0.05 * rows) * self.outliers, replace=False)
        y[wrong] *= rng.uniform(2, 10, len(wrong)) ** rng.choice([-1, 1], len(wrong))
        x = x + self.input_errors * rng.normal(0, dx)
        return {"x": x, "y": y, "dx": dx, "dy": self.stated * dy}, set(wrong.tolist())


CASES = {
    "gaussian": Case("gaussian"),
    "sigma": Case("gaussian", stated=1),
    "sigma, 3 times too small": Case("gaussian", stated=1 / 3),
    "relative": Case("relative", "relative"),
    "poisson": Case("poisson", "poisson"),
    "with outliers, none there": Case("gaussian with outliers"),
    "with outliers": Case("gaussian with outliers", outliers=True),
    "sigma, with outliers": Case("gaussian with outliers", stated=1, outliers=True),
    "relative with outliers": Case("relative with outliers", "relative", outliers=True),
    "poisson with outliers": Case("poisson with outliers", "poisson", outliers=True),
    "auto, on even noise": Case("auto"),
    "auto, on relative noise": Case("auto", "relative"),
    "auto, on outliers": Case("auto", outliers=True),
    "auto, on relative noise and outliers": Case("auto", "relative", outliers=True),
    "auto, on relative noise with a floor": Case("auto", "relative", floor=True),
    "sigma, with scatter": Case("gaussian with scatter", stated=1, scatter=True),
    "sigma, with scatter, none there": Case("gaussian with scatter", stated=1),
    "sigma of x alone": Case("gaussian", input_errors=True),
    "sigma of x, relative": Case("relative", "relative", input_errors=True),
    "sigma of both": Case("gaussian", stated=1, input_errors=True),
    "sigma of both, with scatter": Case("gaussian with scatter", stated=1, scatter=True, input_errors=True),
    "sigma of both, with scatter, outliers": Case(
        "gaussian with scatter, outliers", stated=1, scatter=True, input_errors=True, outliers=True
    ),
}


def trials(case, tables, seed=0, laws=None):
    """For each number, its distance from the truth in errors, table by table; and what became of the rows."""
    laws = laws or (("decay",) if case.floor else USUAL)
    specs, found = {law: udsr_dsl.compile(case.spec(law)) for law in laws}, defaultdict(list)
    for i in range(tables):
        law, rows = laws[i % len(laws)], ROWS[i // len(laws) % len(ROWS)]
        columns, wrong = case.table(law, rows, np.random.default_rng([seed, i]))
        result = specs[law].run(columns, evaluations=2, seed=0, jobs=1)
        for name, truth in ("a", A), ("b", B):
            found[name].append(
                (result.params[name]["value"] - truth) / (result.params[name]["error"] or np.nan)
            )
        if scatter := result.noise.scatter:
            found["scatter"].append((scatter.value - case.scatter * SCATTER) / scatter.error)
        found["named"] += [row in result.noise.outliers for row in wrong]
        found["false"].append(bool(set(result.noise.outliers) - wrong))
    return found


def coverage(pulls):
    return np.mean(np.abs(pulls) < 1.96)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern that a statement's name must match")
    parser.add_argument("--laws", nargs="+", choices=LAWS)
    options = parser.parse_args()
    print("| Statement | a | b | Scatter | Bias | Wrong rows named | Tables with a good row named |")
    print("|---" * 7 + "|")
    for name, case in ((name, case) for name, case in CASES.items() if re.search(options.only, name)):
        found = trials(case, options.tables, options.seed, options.laws)
        cells = [f"{coverage(found[key]):.1%}" if found[key] else "" for key in ("a", "b", "scatter")]
        cells.append(f"{max(abs(np.nanmean(found[key])) for key in 'ab'):.2f}")
        cells += [f"{np.mean(found[key]):.1%}" if found[key] else "" for key in ("named", "false")]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
