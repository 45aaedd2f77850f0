"""Maximising the marginal likelihood by damped Newton steps on the average information."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from udsr_dsl.kernels.base_kernels import SMOOTH
from udsr_dsl.kernels.kernel import Kernel, free_values, without
from udsr_dsl.kernels.likelihood import MarginalLikelihood, Solution
from udsr_dsl.kernels.model import NO_NOISE, Model, penalty
from udsr_dsl.kernels.sample import LEAST_NOISE

_REACH = 2.0  # about the longest step of one value
_IDLE = 0.25  # of a parameter's price; the curvature understates the worth of a part that is well known
_NOISES = math.log(LEAST_NOISE), 3.0  # the limits of the fitted noise's log variance; the target's is 0
# More damping makes steps safer and shorter. Beyond the most, a fit is stuck.
_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING = 1e-3, 0.3, 1e4
_GOOD, _POOR = 0.6, 0.25  # shares of its promise that a step gains, as in a trust region
_AFTER_GOOD, _AFTER_POOR, _AFTER_FAILURE = 0.3, 3, 6  # multiply the damping
_TIGHT = 0.02  # of the diagonal: reins in what the data fix tightly, such as a period, after a bad step
_RIDGE = 1e-2  # on the information, so that a value which the data leave open has a finite spread


class Optimiser:
    """The optimisation of one model, which can be taken up again by any thread."""

    solution: Solution

    def __init__(self, start: Model, likelihood: MarginalLikelihood) -> None:
        sample = likelihood.sample
        self._likelihood, self._whole = likelihood, start.whole
        self._mask = [*free_values(start.kernel), sample.errors is None]
        self._free = np.flatnonzero(self._mask)
        limits = [p.limits(sample.extents[one.column]) for one in start.kernel.walk() for p in one.parameters]
        low, high = np.array([*limits, _NOISES if sample.errors is None else (NO_NOISE, NO_NOISE)]).T
        self._values = np.clip(self._whole.vector(), low, high)
        self._low, self._high = low[self._free], high[self._free]
        names = [parameter.name for one in self._whole.walk() for parameter in one.parameters]
        self._windows = [at for at, name in enumerate(names) if name == "start"]
        self._penalty, self._damping = penalty(start.kernel, sample), _FIRST_DAMPING
        self.misfit, self.promise = math.inf, math.inf

    def __getstate__(self) -> dict[str, Any]:
        """It travels to a worker and back without the likelihood, whose buffers are large."""
        return {name: value for name, value in vars(self).items() if name != "_likelihood"}

    def with_likelihood(self, likelihood: MarginalLikelihood) -> Optimiser:
        fit = copy.copy(self)
        fit._likelihood = likelihood
        return fit

    def take_over(self, other: Optimiser) -> None:
        """The progress of a copy."""
        vars(self).update(other.__getstate__())

    @property
    def bic(self) -> float:
        return 2 * self.misfit + self._penalty

    @property
    def model(self) -> Model:
        kernel, noise = self._whole.taking(iter(self._values.tolist())).children
        errors, target = self.solution.alpha / self.solution.precisions, self._likelihood.sample.target
        unexplained = float(np.mean(errors**2) / target.var())
        error = len(target) * math.log(unexplained + 1e-300) + self._penalty
        return Model(kernel, noise.values[0], self.misfit, self.bic, 1 - unexplained, error)

    def advance(self, steps: int, tolerance: float, cancelled: Callable[[], bool] = bool) -> None:
        """Ends early once a step promises less than `tolerance`. With no step, it only scores the start."""
        self._likelihood.load(self._whole, self._mask)
        if self.misfit == math.inf and self._move_to(self._values):
            self._plan()
        for _ in range(steps):
            is_stuck = self.misfit == math.inf or self._damping > _MOST_DAMPING
            if is_stuck or self.promise < tolerance or cancelled():
                return
            before, promised = self.misfit, self.promise
            if self._move_to(self._next):
                ratio = (before - self.misfit) / promised
                factor = _AFTER_GOOD if ratio > _GOOD else 1 if ratio > _POOR else _AFTER_POOR
                self._damping = max(_LEAST_DAMPING, self._damping * factor)
            else:
                self._damping = max(_AFTER_FAILURE * self._damping, 1.0)
            self._plan()

    def pruned(self) -> Kernel | None:
        """The kernel without the terms and factors that the curvature says are not worth their parameters."""
        kernel, cost = self.model.kernel, math.log(self._likelihood.sample.rows) / 2
        slots, at, removals = np.cumsum(self._mask) - 1, 0, {}
        places = dict(kernel.places())
        for path, one in places.items():
            joined = places[path[:-1]].kind if path else ""
            if not one.children and joined and self._mask[at]:
                whole = path[:-1] if joined == "*" else path
                if whole and places[whole[:-1]].kind == "+":
                    removals[slots[at]] = whole, 1.0  # a variance goes to 0
            if one.kind in SMOOTH and joined == "*":
                removals[slots[at + 1]] = path, 0.5  # 1 / length^2 goes to 0
            at += len(one.values)
        information, paths = self.solution.information + _RIDGE * np.eye(len(self._free)), []
        while removals:
            spread = np.linalg.pinv(information, 1e-14, hermitian=True).diagonal()
            slot = max(removals, key=lambda slot: spread[slot] / removals[slot][1] ** 2)
            path, step = removals.pop(slot)
            if step**2 / 2 > _IDLE * cost * spread[slot]:
                break
            paths.append(path)
            information[slot], information[:, slot] = 0.0, 0.0
        return without(kernel, paths) if paths else None

    def _move_to(self, values: np.ndarray) -> bool:
        if any(values[start] >= values[start + 1] for start in self._windows):
            return False
        if not (misfit := self._likelihood.value(values)) < self.misfit:
            return False
        solution = self._likelihood.solve()
        if not np.isfinite(solution.gradient.sum() + solution.information.sum()):
            return False
        self._values, self.misfit, self.solution = values, misfit, solution
        return True

    def _plan(self) -> None:
        """Choose the next values, and what they promise to gain."""
        values, gradient, information = (
            self._values[self._free],
            self.solution.gradient,
            self.solution.information,
        )
        loose = np.where(gradient > 0, values > self._low, values < self._high)
        tight = np.abs(information.diagonal()) * (1e-9 + _TIGHT * max(0.0, self._damping - 0.5))
        damping = np.abs(gradient) / _REACH * max(1.0, self._damping / 3) + self._damping + tight
        step = np.linalg.solve(information * np.outer(loose, loose) + np.diag(damping), -gradient * loose)
        step *= min(1.0, 1.5 * _REACH / max(np.abs(step).max(), 1e-300))
        self.promise = float(-step @ (gradient + information @ step / 2))
        self._next = self._values.copy()
        self._next[self._free] = np.clip(values + step, self._low, self._high)
