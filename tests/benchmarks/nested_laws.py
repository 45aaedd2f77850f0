"""Laws with functions inside functions, and others that are customary beside them, by set.

The Nguyen, Livermore and Jin sets have the formulas, ranges and rows of DSO's `benchmarks.csv`. `practice`
and `held-out` were written together, for this project. Tune on the first, and never on the second.
"""

from udsr_dsl.bench.nguyen import LAWS, TRAIN_ROWS


def series(degree):
    return " + ".join(f"x**{k}" for k in range(1, degree + 1))


# Each law has its formula, the range of every input, and its number of rows.
SETS = {
    "nguyen": [(law.formula, law.low, law.high, TRAIN_ROWS) for law in LAWS],
    "livermore": [
        ("1/3 + x + sin(x**2)", -10, 10, 1_000),
        ("sin(x**2)*cos(x) - 2", -1, 1, 20),
        ("sin(x**3)*cos(x**2) - 1", -1, 1, 20),
        ("log(x + 1) + log(x**2 + 1) + log(x)", 0, 2, 20),
        ("x**4 - x**3 + z**2 - z", 0, 1, 20),
        ("4*x**4 + 3*x**3 + 2*x**2 + x", -1, 1, 20),
        ("(exp(x) - exp(-x))/2", -1, 1, 20),
        ("(exp(x) + exp(-x))/2", -1, 1, 20),
        (series(9), -1, 1, 20),
        ("6*sin(x)*cos(z)", 0, 1, 20),
        ("x**2*z**2/(x + z)", -1, 1, 50),
        ("x**5/z**3", -1, 1, 50),
        ("x**(1/3)", 0, 4, 20),
        ("x**3 + x**2 + x + sin(x) + sin(z**2)", -1, 1, 20),
        ("x**(1/5)", 0, 4, 20),
        ("x**(2/3)", 0, 4, 20),
        ("4*sin(x)*cos(z)", 0, 1, 20),
        ("sin(x**2)*cos(x) - 5", -1, 1, 20),
        ("x**5 + x**4 + x**2 + x", -1, 1, 20),
        ("exp(-x**2)", -1, 1, 20),
        (series(8), -1, 1, 20),
        ("exp(-0.5*x**2)", -1, 1, 20),
    ],
    "jin": [
        (formula, -3, 3, 100)
        for formula in (
            "2.5*x**4 - 1.3*x**3 + 0.5*z**2 - 1.7*z",
            "8*x**2 + 8*z**3 - 15",
            "0.2*x**3 + 0.5*z**3 - 1.2*z - 0.5*x",
            "1.5*exp(x) + 5*cos(z)",
            "6*sin(x)*cos(z)",
            "1.35*x*z + 5.5*sin((x - 1)*(z - 1))",
        )
    ],
    "practice": [
        ("z*exp(sin(2.3*x))", 0.2, 3, 200),
        ("sin(x*z + x)/(1 + z**2)", -2, 2, 200),
        ("sqrt(x + sqrt(z + x**2))", 0.1, 4, 200),
        ("2.1*exp(-3.4*exp(-0.8*x))", 0, 6, 100),
        ("cos(x**2 + 1.5*z) + 0.5*x", -2, 2, 200),
        ("1.7*tanh(x*sin(z)) + 0.4", -3, 3, 200),
        ("log(x + sqrt(x**2 + z))", 0.2, 4, 200),
        ("sin(x)*exp(x*cos(z))", -2, 2, 200),
        ("0.8*sin(exp(x)) + 1.9*log(1 + x**2)", -2, 2, 100),
        ("x*cos(w*log(z)) - 0.6*w", 0.5, 3, 200),
        ("3*exp(-x*z)*cos(x + z**2)", 0, 2, 200),
        ("log(2 + sin(x*z)) + 0.3*x**2", -2, 2, 200),
    ],
    "held-out": [
        ("exp(x*sin(z)) + 0.7*z", -2, 2, 200),
        ("2.4*sin(x + exp(z))", -1.5, 1.5, 200),
        ("log(1 + x*exp(z**2))", 0.1, 1.5, 200),
        ("sqrt(1 + sin(x*z)**2)", 0, 3, 200),
        ("x*tanh(z/sqrt(x))", 0.2, 3, 200),
        ("cos(sqrt(x**2 + z**2))", -3, 3, 200),
        ("sin(x**2)*exp(-0.4*x) + 1.2", 0, 3, 100),
        ("1.6*log(x + cos(z)**2) - z", 0.3, 3, 200),
        ("sin(x*log(z))/w + 0.5", 0.5, 3, 200),
        ("1/(1 + exp(x - z*sin(x)))", -3, 3, 200),
        ("1.3*cos(x*exp(-z)) + 0.9*sin(w**2)", 0, 2, 200),
        ("x**sin(z)*w", 0.5, 3, 200),
    ],
}
