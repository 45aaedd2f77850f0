"""The outcome of a kernel search: the chosen model, its additive components, and its predictions."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from udsr_dsl.data.table import Table, read_table
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.kernels.kernel import NO_COLUMN, PARAMETERS, Kernel, text_of, tokens_of
from udsr_dsl.kernels.model import Model
from udsr_dsl.kernels.observations import EXACT_ROWS, Observations
from udsr_dsl.kernels.posterior import Posterior
from udsr_dsl.kernels.sentences import describe_change
from udsr_dsl.kernels.wording import place
from udsr_dsl.language.checking.kernel_grammar import CHANGES

FORMAT = 1
COVERAGE = 0.95


@dataclass(frozen=True)
class Component:
    """One additive term. `size` is its standard deviation over the rows, in the target's unit."""

    structure: str
    sentence: str
    size: float
    _term: Kernel = field(repr=False)


@dataclass(frozen=True)
class Member:
    """A model of the front, with its RMSE on the held-out rows if that was measured."""

    model: Model
    held_out: float | None = None


def posterior_of(model: Model, data: Observations) -> Posterior:
    return Posterior(model, data.sample, data.searched if data.sample.rows > EXACT_ROWS else None)


@dataclass(frozen=True, eq=False)
class KernelResult:
    """`components` come largest first, and noise last. Data are a DataFrame, a dict of arrays, or a path."""

    components: tuple[Component, ...]
    evaluations: int
    seconds: float
    seed: int
    stopped: str
    _front: tuple[Member, ...] = field(repr=False)  # shortest first, and the last is the chosen one
    _data: Observations = field(repr=False)

    def __str__(self) -> str:
        return f"{self._data.target.name} ~ {self.structure}"

    @property
    def structure(self) -> str:
        return text_of(self._model.kernel, self._names)

    @property
    def periods(self) -> list[float]:
        """In the input's own unit, which is days for dates. That of the largest component comes first."""
        cycles = (one for part in self.components for one in part._term.walk() if one.kind == "PER")
        lengths = (math.exp(one.values[2]) * self._data.inputs[one.column].spread for one in cycles)
        return list(dict.fromkeys(lengths))

    @property
    def variables(self) -> dict[str, str]:
        return {axis.name: axis.header for axis in self._data.inputs}

    def predict(self, data: Any) -> np.ndarray:
        """The posterior mean of each row. It is NaN where an input is missing."""
        return self._data.target.raw(self._posterior.mean(self._points(read_table(data))))

    def interval(self, data: Any, coverage: float = COVERAGE) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends within which a new observation falls with this probability."""
        if not 0 < coverage < 1:
            raise SpecError(Diagnostic("bad-option", f"coverage must lie between 0 and 1, not {coverage!r}"))
        columns = self._forecast(read_table(data), coverage)
        return columns["lower"], columns["upper"]

    def decompose(self, data: Any) -> np.ndarray:
        """A row of posterior means for each of `components`. With `level` they add up to the prediction."""
        return self._decompose(self._points(read_table(data)))

    @property
    def level(self) -> float:
        return self._data.target.raw(self._posterior.level)

    def to_dict(self) -> dict[str, Any]:
        data, model = self._data, self._model
        return {
            "format": FORMAT,
            "structure": self.structure,
            "periods": self.periods,
            "variables": self.variables,
            "components": [
                {"structure": c.structure, "sentence": c.sentence, "size": c.size} for c in self.components
            ],
            "changes": [self._change(one) for one in model.kernel.walk() if one.kind in CHANGES],
            "kernel": self._in_own_units(model.kernel),
            "level": self.level,
            "mean": data.target.centre,
            "scale": data.target.spread,
            "noise": self._noise,
            "log_likelihood": -self._misfit(model),
            "front": [self._entry(member) for member in self._front],
            "evaluations": self.evaluations,
            "seconds": self.seconds,
            "seed": self.seed,
            "stopped": self.stopped,
            "notes": list(data.notes),
        }

    @property
    def _model(self) -> Model:
        return self._front[-1].model

    @property
    def _names(self) -> list[str]:
        return [axis.name for axis in self._data.inputs]

    @property
    def _noise(self) -> float | None:
        return None if self._data.sigma_header else math.exp(self._model.noise / 2) * self._data.target.spread

    @cached_property
    def _posterior(self) -> Posterior:
        return posterior_of(self._model, self._data)

    def _points(self, table: Table) -> np.ndarray:
        return self._data.read_points(table, {one.column for one in self._model.kernel.walk()} - {NO_COLUMN})

    def _forecast(self, table: Table, coverage: float = COVERAGE) -> dict[str, np.ndarray]:
        return self._forecast_at(self._points(table), self._data.read_errors(table), coverage)

    def _forecast_at(
        self, points: np.ndarray, errors: Any, coverage: float = COVERAGE
    ) -> dict[str, np.ndarray]:
        target, posterior = self._data.target, self._posterior
        mean, sd = (
            target.raw(posterior.mean(points)),
            np.sqrt(posterior.variance(points) + errors) * target.spread,
        )
        reach = ndtri((1 + coverage) / 2) * sd
        return {"prediction": mean, "sd": sd, "lower": mean - reach, "upper": mean + reach}

    def _decompose(self, points: np.ndarray) -> np.ndarray:
        return (
            np.array([self._posterior.mean(points, part._term) for part in self.components])
            * self._data.target.spread
        )

    def _misfit(self, model: Model) -> float:
        """Of the target in its own unit."""
        return model.misfit + self._data.searched * math.log(self._data.target.spread)

    def _entry(self, member: Member) -> dict[str, Any]:
        model, names = member.model, self._names
        entry = {"structure": text_of(model.kernel, names), "tokens": tokens_of(model.kernel, names)}
        scores = {"r2": model.r2, "bic": model.bic + 2 * (self._misfit(model) - model.misfit)}
        held = {} if member.held_out is None else {"held_out_rmse": member.held_out}
        return {**entry, "complexity": model.kernel.size, **scores, **held}

    def _change(self, change: Kernel) -> dict[str, Any]:
        axis = self._data.inputs[change.column]
        places = {
            name: place(axis, value) if axis.is_date else axis.raw(value)
            for name, value in zip(PARAMETERS[change.kind][1:], change.values[1:], strict=True)
        }
        return {
            "kind": change.kind,
            "input": axis.name,
            **places,
            "sentence": describe_change(change, self._data),
        }

    def _in_own_units(self, kernel: Kernel) -> dict[str, Any]:
        """docs/kernels.md gives the formulas that these numbers go into."""
        plain: dict[str, Any] = {"kind": kernel.kind}
        axis = self._data.inputs[kernel.column]
        if kernel.column != NO_COLUMN:
            plain["input"] = axis.name
        for name, value in zip(PARAMETERS[kernel.kind], kernel.values, strict=True):
            if name == "log_variance":
                plain["sd"] = math.exp(value / 2)
            elif name == "angle":
                slope = math.sin(value) or 1e-16
                plain["sd"] *= abs(slope) / axis.spread
                plain["origin"] = axis.raw(-math.cos(value) / slope)
            elif name == "log_steepness":
                plain["width"] = axis.spread * math.exp(-value)
            elif name.startswith("log_"):
                plain[name[4:]] = math.exp(value) * (
                    axis.spread if name in ("log_length", "log_period") else 1
                )
            else:
                plain[name] = axis.raw(value)
        return plain | (
            {"children": list(map(self._in_own_units, kernel.children))} if kernel.children else {}
        )
