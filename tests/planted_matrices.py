"""The ten synthetic matrices of Grosse, Salakhutdinov, Freeman and Tenenbaum (UAI 2012)."""

import numpy as np

STRUCTURES = {
    "low-rank": "GG+G",
    "clustering": "MG+G",
    "binary-features": "BG+G",
    "random-walk": "CG+G",
    "co-clustering": "M(GM'+G)+G",
    "binary-factorisation": "B(GB'+G)+G",
    "dynamical-system": "(CG+G)G+G",
    "sparse-coding": "(exp(G).*G)G+G",
    "dependent-scales": "(exp(GG+G).*G)G+G",
    "clustered-tensor": "(MG+G)(GM'+G)+G",
}


def planted(name, noise, seed, rows=200, columns=200, size=10):
    """A signal of unit variance, plus noise of the given variance."""
    rng = np.random.default_rng([seed, list(STRUCTURES).index(name)])

    def normal(*shape):
        return rng.standard_normal(shape)

    def members(count):
        return np.eye(size)[rng.integers(size, size=count)]

    def bits(count):
        return 1.0 * (rng.random((count, size)) < 0.2)

    def chains(width):
        states = normal(rows, width)
        for row in range(1, rows):
            states[row] = 0.9 * states[row - 1] + np.sqrt(1 - 0.9**2) * states[row]
        return states

    def scaled(log_sd):
        return np.exp(log_sd + normal(rows, size)) * normal(rows, size)

    def loose_clusters(count):
        clustered = members(count) @ normal(size, columns)
        return clustered / clustered.std() + normal(count, columns)

    signal = {
        "low-rank": lambda: normal(rows, size) @ normal(size, columns),
        "clustering": lambda: members(rows) @ normal(size, columns),
        "binary-features": lambda: bits(rows) @ normal(size, columns),
        "random-walk": lambda: chains(columns),
        "co-clustering": lambda: members(rows) @ normal(size, size) @ members(columns).T,
        "binary-factorisation": lambda: bits(rows) @ normal(size, size) @ bits(columns).T,
        "dynamical-system": lambda: chains(size) @ normal(size, columns),
        "sparse-coding": lambda: scaled(0) @ normal(size, columns),
        "dependent-scales": lambda: scaled(normal(rows, 1) @ normal(1, size)) @ normal(size, columns),
        "clustered-tensor": lambda: loose_clusters(rows) @ loose_clusters(columns).T,
    }[name]()
    return signal / signal.std() + np.sqrt(noise) * normal(rows, columns)
