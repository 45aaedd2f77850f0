"""The minimum of a quadratic under linear equalities and inequalities."""

from __future__ import annotations

import numpy as np

_RANK = 1e-9  # a singular value, or the rest of a unit row, below which it is rounding
_FLAT = 1e-15  # the least curvature, as a share of the largest
_MET = 1e-13  # of the largest demand
_CHANGES = 10  # of the active set, for each unknown

Rows = tuple[np.ndarray, np.ndarray]  # a matrix, and what its product with the solution is compared to


def constrained_step(curvature: np.ndarray, pull: np.ndarray, equal: Rows, least: Rows) -> np.ndarray | None:
    """The x with the least x'Cx - 2 pull'x that meets `equal` and is at `least` so much. None if none does.

    Equalities may repeat each other, and are met as nearly as they can be.
    """
    start, basis = np.zeros(len(pull)), np.eye(len(pull))
    if len(equal[1]):
        left, strengths, right = np.linalg.svd(equal[0], full_matrices=len(equal[1]) < len(pull))
        rank = int((strengths > _RANK * max(1, strengths[0])).sum())
        start, basis = right[:rank].T @ (left[:, :rank].T @ equal[1] / strengths[:rank]), right[rank:].T
    if not basis.size:
        return start
    strengths, directions = np.linalg.eigh(basis.T @ curvature @ basis)
    axes = basis @ directions / np.sqrt(np.maximum(strengths, _FLAT * strengths[-1]))
    start = start + axes @ (axes.T @ (pull - curvature @ start))
    # What the equalities settle is beyond the inequalities' say.
    movable = np.linalg.norm(least[0] @ basis, axis=1) > _RANK * np.linalg.norm(least[0], axis=1)
    rows, demands = least[0][movable] @ axes, (least[1] - least[0] @ start)[movable]
    lengths = np.linalg.norm(rows, axis=1)
    shift = _shortest(rows / lengths[:, None], demands / lengths)
    return None if shift is None else start + axes @ shift


def _shortest(rows: np.ndarray, demands: np.ndarray) -> np.ndarray | None:
    """The shortest x with rows @ x >= demands, by the dual method of Goldfarb and Idnani."""
    x, active, forces = np.zeros(rows.shape[1]), list[int](), np.zeros(0)
    worst, force = -1, 0.0
    for _ in range(_CHANGES * (len(x) + 2) if len(rows) else 0):
        lacks = demands - rows @ x
        lacks[active] = 0
        if worst < 0:
            worst, force = int(lacks.argmax()), 0.0
            if lacks[worst] <= _MET * max(0, demands.max()):
                break
        shares = np.linalg.lstsq(rows[active].T, rows[worst])[0]
        way = rows[worst] - shares @ rows[active]
        full = lacks[worst] / (way @ way) if way @ way > _RANK**2 else np.inf
        releases = np.append(np.where(shares > _RANK, forces / np.maximum(shares, _RANK), np.inf), np.inf)
        if (length := min(full, releases.min())) == np.inf:
            return None
        x, forces, force = x + length * way * (full < np.inf), forces - length * shares, force + length
        if length == full:
            active, forces, worst = [*active, worst], np.append(forces, force), -1
        else:
            del active[releases.argmin()]
            forces = np.delete(forces, releases.argmin())
    return x
