"""Joint fits on simulated data: how often errors cover, and how often a shared hole is found.

Run: python tests/benchmarks/several_targets.py errors|holes [COUNT]
"""

import sys

import numpy as np

import udsr_dsl

DATA = "data { target a, b; input t }\n"
DECAY = "param tau, A, B; model a = A * exp(-t / tau); model b = B * (1 - exp(-t / tau))"
SHARES = {
    "decay": lambda t: np.exp(-t / 2.3),
    "second order": lambda t: 1 / (1 + t / 1.7),
    "Gaussian": lambda t: np.exp(-((t / 3.1) ** 2)),
    "Hill": lambda t: 1 / (1 + (t / 2.6) ** 3),
    "stretched": lambda t: np.exp(-np.sqrt(t / 1.4)),
    "inverse root": lambda t: 1 / np.sqrt(1 + t / 0.7),
}
FORMS = {
    "complement": ("model a = CONST * ?f(t); model b = CONST * (1 - ?f(t))", lambda f, t: 1 - f),
    "product": ("model a = CONST * ?f(t); model b = CONST * t * ?f(t)", lambda f, t: t * f),
}


def simulated(a, b, noises, rng):
    """Each noise is a share of its target's largest value."""
    return {"a": rng.normal(a, noises[0] * a.max()), "b": rng.normal(b, noises[1] * b.max())}


def errors(count):
    spec = udsr_dsl.compile(DATA + DECAY)
    for rows, measured, noises in [(30, 30, (0.003, 0.03)), (30, 30, (0.02, 0.02)), (30, 8, (0.03, 0.01))]:
        t, scores, alarms = np.linspace(0.2, 8, rows), [], 0
        for seed in range(count):
            left = np.exp(-t / 2.3)
            data = simulated(3.3 * left, 470 * (1 - left), noises, np.random.default_rng(seed))
            data["b"][np.setdiff1d(np.arange(rows), np.linspace(0, rows - 1, measured).astype(int))] = np.nan
            result = spec.run({"t": t, **data}, evaluations=6, seed=seed, jobs=1)
            scores.append((result.params["tau"]["value"] - 2.3) / result.params["tau"]["error"])
            alarms += any("disagree" in note for note in result.notes)
        within = [np.mean(np.abs(scores) < limit) for limit in (1, 1.96)]
        print(
            f"{rows} and {measured} rows, noise {noises}: {within[0]:.0%}, {within[1]:.0%}; {alarms} alarms"
        )


def holes(count):
    """A law counts as found if both formulas are within 2% of their largest value up to twice the range."""
    t, far = np.linspace(0.2, 8, 40), np.linspace(0, 16, 99)
    for name, (models, other) in FORMS.items():
        spec, found = udsr_dsl.compile(DATA + models), 0
        for law, share in SHARES.items():
            truth = np.c_[3.3 * share(far), 470 * other(share(far), far)]
            for seed in range(count):
                a, b = 3.3 * share(t), 470 * other(share(t), t)
                data = {"t": t, **simulated(a, b, (0.003, 0.02), np.random.default_rng(seed))}
                result = spec.run(data, evaluations=60_000, seed=seed, jobs=1)
                hit = (np.abs(result.predict({"t": far}) - truth) < 0.02 * truth.max(axis=0)).all()
                found += hit
                print(" ", law, hit, result.to_dict()["holes"])
        print(f"{name}: {found} of {count * len(SHARES)}")


if __name__ == "__main__":
    {"errors": errors, "holes": holes}[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 1)
