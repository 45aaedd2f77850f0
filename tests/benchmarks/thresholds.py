"""How often a threshold's error covers the truth. Run: python tests/benchmarks/thresholds.py [tables]"""

import sys

import numpy as np

import udsr_dsl

# A model, its params' true values with the thresholds first, how many those are, and the noise.
MODELS = {
    "clear jump": ("b*x + a*step(x - c)", {"c": 1.7, "a": 1, "b": 0.5}, 1, 0.05),
    "faint jump": ("b*x + a*step(x - c)", {"c": 1.7, "a": 1, "b": 0.5}, 1, 0.5),
    "onset of a decay": ("a*step(x - c)*exp((c - x)/b)", {"c": 1.7, "a": 3, "b": 1}, 1, 0.1),
    "clear kink": ("b*x + a*max(x - c, 0)", {"c": 3.2, "a": -1.6, "b": 2}, 1, 0.03),
    "faint kink": ("b*x + a*max(x - c, 0)", {"c": 2.5, "a": -1.6, "b": 2}, 1, 0.5),
    "window": ("a*step(w - abs(x - c))", {"c": 2.2, "w": 0.6, "a": 1}, 2, 0.1),
    "slanted edge": ("a*step(x - w*z - c)", {"c": 0.7, "w": 0.5, "a": 1}, 2, 0.1),
}
WORDS = {"step": lambda u: 1.0 * (u >= 0), "max": np.maximum, "exp": np.exp}


def pulls(model, truth, noise, rows, tables):
    """Each param's distance from the truth in its own errors, as [table, param]. NaN if it has none."""
    spec = udsr_dsl.compile(f"data {{ target y; input x, z }}; param {', '.join(truth)}; model y = {model}")
    found = []
    for seed in range(tables):
        rng = np.random.default_rng(seed)
        columns = dict(zip("xz", rng.uniform(0, 4, (2, rows)), strict=True))
        y = eval(model, WORDS | truth | columns) + rng.normal(0, noise, rows)
        params = spec.run(columns | {"y": y}, jobs=1, evaluations=20).params
        found.append([abs(params[x]["value"] - truth[x]) / (params[x]["error"] or np.nan) for x in truth])
    return np.array(found)


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 200
    print("| Model | Thresholds within 1 error | within 1.96 | Other params within 1.96 |")
    for name, (model, truth, count, noise) in MODELS.items():
        own, others = np.split(pulls(model, truth, noise, 60, tables), [count], 1)
        shares = np.mean(own <= 1), np.mean(own <= 1.96), np.mean(others <= 1.96)
        print(f"| {name} |", *(f"{share:.0%} |" for share in shares))
