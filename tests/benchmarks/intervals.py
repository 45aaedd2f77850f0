"""How often 95% bands hold a new measurement and the law, on simulated tables.

Each table gives the share of 200 new rows that its bands hold; the mean over tables is printed with its
standard error. Run: python tests/benchmarks/intervals.py [--tables 200] [--searches 8] [--only REGEX]
"""

import argparse
import re

import numpy as np

import udsr_dsl

ROWS, NEW_ROWS = 30, 200
SATURATION = "param a = 10; param b = 2; model y = a * x / (b + x)"


def even(rng, x, y):
    return {"y": y + rng.normal(0, 0.5, len(x))}


def stated(rng, x, y):
    s = rng.uniform(0.1, 1, len(x))
    return {"y": y + rng.normal(0, s), "s": s}


def weighted(rng, x, y):
    w = rng.uniform(1, 30, len(x))
    return {"y": y + rng.normal(0, w**-0.5), "w": w}


def relative(rng, x, y):
    return {"y": y * rng.normal(1, 0.05, len(x))}


def counts(rng, x, y):
    return {"y": rng.poisson(y).astype(float)}


def scattered(rng, x, y):
    s = rng.uniform(0.1, 0.5, len(x))
    return {"y": y + rng.normal(0, np.hypot(s, 0.5)), "s": s}


def spoilt(rng, x, y):
    """Bands are for sound measurements, so only the fitted table has bad rows."""
    return even(rng, x, y + 8 * (np.arange(len(x)) < 2) * (len(x) == ROWS))


def blurred(rng, x, y):
    s = np.full(len(x), 0.1)
    return {"x": x + rng.normal(0, s), "y": y + rng.normal(0, 0.2, len(x)), "s": 2 * s, "sx": s}


def grouped(rng, x, y):
    return even(rng, x, y) | {"run": np.arange(len(x)) % 3}


def saturation(x):
    return 12 * x / (2.3 + x)


# The columns besides x and y, the rest of the spec, the law, and how it is measured.
FITS = {
    "gaussian": ("", SATURATION, saturation, even),
    "sigma": ("sigma s", SATURATION, saturation, stated),
    "sigma, too small": ("sigma s", SATURATION, saturation, scattered),
    "with scatter": ("sigma s", f"noise gaussian with scatter; {SATURATION}", saturation, scattered),
    "with outliers": ("", f"noise gaussian with outliers; {SATURATION}", saturation, spoilt),
    "sigma of both": ("sigma s; sigma sx of x", SATURATION, saturation, blurred),
    "sigma of the input": ("sigma sx of x", SATURATION, saturation, blurred),
    "weight": ("weight w", SATURATION, saturation, weighted),
    "relative": ("", f"noise relative; {SATURATION}", saturation, relative),
    "poisson": ("", f"noise poisson; {SATURATION}", lambda x: 10 * saturation(x), counts),
    "groups": ("group run", SATURATION.replace("a = 10", "a per group"), saturation, grouped),
}
LAWS = [
    lambda x: 2.04 * x,
    lambda x: 1.7 * x + 0.6,
    lambda x: 0.31 * x**2 + 1.2,
    lambda x: 4.1 * x**0.53,
    lambda x: 14 * np.exp(-0.35 * x),
    lambda x: 3.3 * np.log(x) + 4.4,
    lambda x: 3.7 * np.sin(1.02 * x),
    saturation,
]


def covered(spec, law, measure, seed, **limits):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.3, 10, ROWS)
    result = spec.run({"x": x} | measure(rng, x, law(x)), seed=seed, jobs=1, **limits)
    x = rng.uniform(0.3, 10, NEW_ROWS)
    new = {"x": x} | measure(rng, x, law(x))
    bands = result.bands(new)
    return (
        np.mean((bands.lower <= new["y"]) & (new["y"] <= bands.upper)),
        np.mean((bands.law_lower <= law(new["x"])) & (law(new["x"]) <= bands.law_upper)),
    )


def report(name, shares):
    means, errors = 100 * np.mean(shares, axis=0), 100 * np.std(shares, axis=0) / np.sqrt(len(shares))
    print(f"| {name} | {means[0]:.1f} ± {errors[0]:.1f} | {means[1]:.1f} ± {errors[1]:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="for each stated model")
    parser.add_argument("--searches", type=int, default=8, help="for each law that is searched for")
    parser.add_argument("--only", default="", help="a pattern for the names of the cases")
    options = parser.parse_args()
    print("| Case | New measurement (%) | Law (%) |")
    for name, (columns, text, law, measure) in FITS.items():
        if re.search(options.only, name):
            spec = udsr_dsl.compile(f"data {{ target y; input x\n{columns} }}\n{text}")
            report(name, [covered(spec, law, measure, i, evaluations=4) for i in range(options.tables)])
    if re.search(options.only, "search"):
        spec, cases = udsr_dsl.compile("data { target y }"), enumerate(LAWS * options.searches)
        report("search", [covered(spec, law, even, i, evaluations=3000) for i, law in cases])


if __name__ == "__main__":
    main()
