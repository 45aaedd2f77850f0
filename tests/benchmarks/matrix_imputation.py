"""The error of filled cells, beside scikit-learn's KNNImputer, with a fifth of a 200 by 200 matrix hidden.

python tests/benchmarks/matrix_imputation.py [--noise 0.1 1] [--seed 0]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from sklearn.impute import KNNImputer

sys.path.insert(0, str(Path(__file__).parents[1]))
from planted_matrices import planted

import udsr_dsl

NEIGHBOURS = (1, 3, 5, 10, 20, 40)


def compare(name, noise, seed):
    matrix = planted(name, noise, seed)
    hidden = np.random.default_rng(seed).random(matrix.shape) < 0.2
    gappy = np.where(hidden, np.nan, matrix)

    def error(filled):
        return np.sqrt(np.mean((filled - matrix)[hidden] ** 2))

    result = udsr_dsl.compile("use matrices").run(gappy, seed=seed, jobs=1)
    peers = {count: error(KNNImputer(n_neighbors=count).fit_transform(gappy)) for count in NEIGHBOURS}
    print(
        f"{name:18} {noise:4g}  {result.structure:12} RMSE {error(result.predict(gappy)):.3f}; KNNImputer "
        f"{peers[5]:.3f}, or {min(peers.values()):.3f} at its best count; noise alone {noise**0.5:.3f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", type=float, nargs="+", default=[0.1, 1], help="variances")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for noise in options.noise:
        for name in ("low-rank", "clustering", "dynamical-system"):
            compare(name, noise, options.seed)


if __name__ == "__main__":
    main()
