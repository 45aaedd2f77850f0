"""The outcome of a kernel search: its model, components and predictions, and its saved form."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from udsr_dsl.data.table import Table, read_table
from udsr_dsl.family.abilities import COVERAGE, require_coverage
from udsr_dsl.family.record import Record
from udsr_dsl.kernels.base_kernels import CHANGES, KINDS, PERIOD
from udsr_dsl.kernels.description import describe_change, place
from udsr_dsl.kernels.doubt import doubted_variance
from udsr_dsl.kernels.kernel import NO_COLUMN, Kernel, plain_kernel, read_kernel, text_of, tokens_of
from udsr_dsl.kernels.model import Model, plain_model, read_model
from udsr_dsl.kernels.observations import EXACT_ROWS, Axis, Observations, Rows
from udsr_dsl.kernels.posterior import Posterior

FORMAT = 1
_EFFORT = ("evaluations", "seconds", "seed", "stopped")
_READING = ("sigma_header", "sigma_scale", "searched")
_TOLD = ("structure", "sentence", "size")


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
    _rivals: tuple[Model, ...] = field(default=(), repr=False)  # without any, the kernel is taken as known

    def __str__(self) -> str:
        return f"{self._data.target.name} ~ {self.structure}"

    @property
    def structure(self) -> str:
        return text_of(self._model.kernel, self._data.names)

    @property
    def periods(self) -> list[float]:
        """In the input's own unit, which is days for dates. That of the largest component comes first."""
        cycles = (one for part in self.components for one in part._term.walk() if one.kind == "PER")
        lengths = (PERIOD.own_units(one.values[2], self._data.inputs[one.column]) for one in cycles)
        return list(dict.fromkeys(lengths))

    @property
    def variables(self) -> dict[str, str]:
        return {axis.name: axis.header for axis in self._data.inputs}

    @property
    def notes(self) -> tuple[str, ...]:
        return self._data.notes

    def predict(self, data: Any) -> np.ndarray:
        """The posterior mean of each row. It is NaN where an input is missing."""
        return self._data.target.raw(self._posterior.mean(self._points(read_table(data))))

    def interval(self, data: Any, coverage: float = COVERAGE) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends within which a new observation falls with this probability."""
        require_coverage(coverage)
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
            "components": [_named(part, _TOLD) for part in self.components],
            "changes": list(map(self._change, self._changes)),
            "kernel": self._in_own_units(model.kernel),
            "level": self.level,
            "mean": data.target.centre,
            "scale": data.target.spread,
            "noise": self._noise,
            "log_likelihood": -self._misfit(model),
            "front": [self._entry(member) for member in self._front],
            **_named(self, _EFFORT),
            "notes": list(data.notes),
        }

    @property
    def _model(self) -> Model:
        return self._front[-1].model

    @property
    def _noise(self) -> float | None:
        return None if self._data.sigma_header else math.exp(self._model.noise / 2) * self._data.target.spread

    @property
    def _changes(self) -> list[Kernel]:
        return [one for one in self._model.kernel.walk() if one.kind in CHANGES]

    @cached_property
    def _posterior(self) -> Posterior:
        return posterior_of(self._model, self._data)

    @cached_property
    def _posteriors(self) -> list[Posterior]:
        return [self._posterior, *(posterior_of(model, self._data) for model in self._rivals[1:])]

    def _variance(self, points: np.ndarray) -> np.ndarray:
        if not self._rivals:
            return self._posterior.variance(points)
        return doubted_variance(self._posteriors, self._data.sample, points)

    def _points(self, table: Table) -> np.ndarray:
        return self._data.read_points(table, self._model.inputs)

    def _forecast(self, table: Table, coverage: float = COVERAGE) -> dict[str, np.ndarray]:
        return self._forecast_at(self._points(table), self._data.read_errors(table), coverage)

    def _forecast_at(self, points: Any, errors: Any, coverage: float = COVERAGE) -> dict[str, np.ndarray]:
        mean = self._data.target.raw(self._posterior.mean(points))
        sd = np.sqrt(self._variance(points) + errors) * self._data.target.spread
        reach = ndtri((1 + coverage) / 2) * sd
        return {"prediction": mean, "sd": sd, "lower": mean - reach, "upper": mean + reach}

    def _decompose(self, points: np.ndarray) -> np.ndarray:
        means = [self._posterior.mean(points, part._term) for part in self.components]
        return np.array(means) * self._data.target.spread

    def _misfit(self, model: Model) -> float:
        """Of the target in its own unit."""
        return model.misfit + self._data.searched * math.log(self._data.target.spread)

    def _entry(self, member: Member) -> dict[str, Any]:
        model, names = member.model, self._data.names
        entry = {"structure": text_of(model.kernel, names), "tokens": tokens_of(model.kernel, names)}
        scores = {"r2": model.r2, "bic": model.bic + 2 * (self._misfit(model) - model.misfit)}
        held = {} if member.held_out is None else {"held_out_rmse": member.held_out}
        return {**entry, "complexity": model.kernel.size, **scores, **held}

    def _change(self, change: Kernel) -> dict[str, Any]:
        axis = self._data.inputs[change.column]
        places = {
            parameter.label: place(axis, value) if axis.is_date else axis.raw(value)
            for parameter, value in zip(change.parameters[1:], change.values[1:], strict=True)
        }
        sentence = describe_change(change, self._data)
        return {"kind": change.kind, "input": axis.name, **places, "sentence": sentence}

    def _in_own_units(self, kernel: Kernel) -> dict[str, Any]:
        axis = self._data.inputs[kernel.column]
        plain = {"kind": kernel.kind} | ({"input": axis.name} if kernel.column != NO_COLUMN else {})
        children = {"children": list(map(self._in_own_units, kernel.children))} if kernel.children else {}
        return {**plain, **KINDS[kernel.kind].reported(kernel.values, axis), **children}


def _named(owner: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names}


def to_record(result: KernelResult) -> Record:
    """It holds the rows, since a Gaussian process predicts from them."""
    data = result._data
    fields = {
        **_named(result, _EFFORT),
        **_named(data, (*_READING, "notes")),
        "inputs": list(map(asdict, data.inputs)),
        "target": asdict(data.target),
        "front": [plain_model(one.model) | {"held_out_rmse": one.held_out} for one in result._front],
        "rivals": list(map(plain_model, result._rivals)),
        "components": [_named(one, _TOLD) | {"kernel": plain_kernel(one._term)} for one in result.components],
    }
    arrays = {
        prefix + name: values
        for prefix, rows in (("", data.rows), ("held_", data.held))
        for name, values in (vars(rows) if rows else {}).items()
        if values is not None
    }
    return Record(fields, arrays)


def from_record(record: Record) -> KernelResult:
    fields, arrays, parts = record.fields, record.arrays, record.fields["components"]
    data = Observations(
        inputs=tuple(Axis(**axis) for axis in fields["inputs"]),
        target=Axis(**fields["target"]),
        rows=_rows(arrays, ""),
        held=_rows(arrays, "held_") if "held_y" in arrays else None,
        notes=tuple(fields["notes"]),
        **{name: fields[name] for name in _READING},
    )
    front = tuple(Member(read_model(one), one["held_out_rmse"]) for one in fields["front"])
    components = tuple(Component(**{n: c[n] for n in _TOLD}, _term=read_kernel(c["kernel"])) for c in parts)
    rivals = tuple(map(read_model, fields.get("rivals", ())))
    effort = {name: fields[name] for name in _EFFORT}
    result = KernelResult(components, **effort, _front=front, _data=data, _rivals=rivals)
    for model in (result._model, *rivals):
        result._in_own_units(model.kernel)  # so that a damaged file fails while it is being read
    return result


def _rows(arrays: Mapping[str, np.ndarray], prefix: str) -> Rows:
    return Rows(arrays[prefix + "x"], arrays[prefix + "y"], arrays.get(prefix + "sigma"))
