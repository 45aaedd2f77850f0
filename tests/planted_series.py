"""Series drawn from known kernels, and what a result says of them that is not there."""

import numpy as np

SPAN, PERIOD, NOISE = 10.0, 1.7, 0.2
# The numbers of smooth terms and of cycles.
TERMS = {
    "WN": (0, 0),
    "LIN": (1, 0),
    "SE": (1, 0),
    "RQ": (1, 0),
    "PER": (0, 1),
    "LIN + PER": (1, 1),
    "SE + PER": (1, 1),
    "SE * PER": (0, 1),
}


def planted(kernel, rows, seed):
    """The rows to search, and half as many over half as long again. Odd seeds have even spacing."""
    rng = np.random.default_rng([seed, rows, list(TERMS).index(kernel)])
    past = np.linspace(0, SPAN, rows) if seed % 2 else rng.uniform(0, SPAN, rows)
    t = np.r_[past, np.linspace(SPAN, 1.5 * SPAN, rows // 2 + 1)[1:]]
    r = t[:, None] - t
    cycle = np.exp(np.cos(2 * np.pi * r / PERIOD))
    line, cycle = np.outer(t - 5, t - 5) / 8, (cycle - np.i0(1)) / (np.e - np.i0(1))
    covariance = {
        "WN": 0 * r,
        "LIN": line,
        "SE": np.exp(-((r / 1.5) ** 2) / 2),
        "RQ": 1 / (1 + r**2 / 2),
        "PER": cycle,
        "LIN + PER": line + cycle,
        "SE + PER": np.exp(-((r / 3) ** 2) / 2) + cycle,
        "SE * PER": np.exp(-((r / 6) ** 2) / 2) * cycle,
    }[kernel]
    y = np.linalg.cholesky(covariance + NOISE**2 * np.eye(len(t))) @ rng.standard_normal(len(t))
    return {"t": t[:rows], "y": y[:rows]}, {"t": t[rows:], "y": y[rows:]}


def _counts(result):
    terms = [part.structure for part in result.components if "(" in part.structure]
    cycles = sum("PER" in term for term in terms)
    return len(terms) - cycles, cycles


def is_spurious(result, kernel):
    """A term too many, a period off by a tenth, a change, uneven noise, or a cycle that wrongly varies.

    A cycle that is told as smooth variation is missed, and not spurious.
    """
    (smooth, cycles), terms = _counts(result), [part.structure for part in result.components]
    return (
        cycles > TERMS[kernel][1]
        or smooth + cycles > sum(TERMS[kernel])
        or not np.allclose(result.periods, PERIOD, rtol=0.1)
        or any("CP" in term or "CW" in term or ("WN" in term and "(" in term) for term in terms)
        or ("*" not in kernel and any("PER" in term and term.count("(t)") > 1 for term in terms))
    )


def is_complete(result, kernel):
    return all(np.greater_equal(_counts(result), TERMS[kernel]))
