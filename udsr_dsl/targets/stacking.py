"""Targets that are fitted together as one equation, whose rows are theirs one after the other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Symbol, inputs_of, substitute
from udsr_dsl.formulas.fitting.branches import selector, stacked
from udsr_dsl.language.bound import BoundSpec, Column, Equation
from udsr_dsl.numerics.likelihoods import Gaussian, Poisson
from udsr_dsl.targets.reading import Part
from udsr_dsl.units.dimensions import DIMENSIONLESS
from udsr_dsl.units.system import Conversion

_WEIGHTS = Column("[sigma]", "", "[sigma]")  # says that the weights are those of known errors


class Stack:
    """A selector divides its target by its usual size, so the stacked one is a pure number near 1.

    Counts stay as they are. `labels` are the groups of all the targets.
    """

    def __init__(self, part: Part) -> None:
        self._part, self.targets = part, part.targets
        self._counts = part.spec.equations[0].noise == Poisson.name
        self.scales = [1.0 if self._counts else math.sqrt(np.mean(data.target**2)) for data in part.data]
        self.labels = tuple(dict.fromkeys(label for data in part.data for label in data.labels))
        self._inputs = [x for x in part.spec.inputs if any(x in one.inputs for one in part.alone)]
        self._copies = {
            name: [x for x in one.inputs if x.name in inputs_of(one.equation.model) and not _alike(part.data)]
            for name, one in zip(self.targets, part.alone, strict=True)
        }

    def spec(self, absolute: bool) -> BoundSpec:
        """The selectors and the copies are inputs with a range of one point: no property is about them."""
        spec, models, stated, added = self._part.spec, {}, {}, list[Column]()
        for name, equation in zip(self.targets, spec.equations, strict=True):
            assert equation.target is not None and equation.stated_model is not None
            copies = {x.name: Symbol(x.name + selector(name)) for x in self._copies[name]}
            models[name], stated[name] = substitute(equation.model, copies), equation.stated_model
            unit = Conversion(dimension=DIMENSIONLESS - equation.target.unit.dimension)
            added.append(Column(selector(name), "", selector(name), unit=unit, range=(1.0, 1.0)))
            added += [replace(x, name=copies[x.name].name, range=(1.0, 1.0)) for x in self._copies[name]]
        name = selector(", ".join(self.targets))
        equation = Equation(
            Column(name, name, name),
            stacked(models),
            stacked(stated),
            Symbol(name),
            spec.equations[0].model_span,
            sigma=_WEIGHTS if absolute and not self._counts else None,
            noise=Poisson.name if self._counts else Gaussian.name,
        )
        return replace(spec, equations=(equation,), inputs=(*added, *self._inputs), input_sigmas={})

    def rows(self, data: Sequence[Dataset], levels: Sequence[float] | None = None) -> Dataset:
        """Each target's weights are divided by its level of noise."""
        owner = np.repeat(np.arange(len(data)), [one.rows for one in data])
        scales, inputs, errors = np.array(self.scales)[owner], {}, {}
        for x in (column.name for column in self._inputs):
            spare = next(one.inputs[x] for one in data if x in one.inputs)
            inputs[x] = np.concatenate([one.inputs.get(x, np.resize(spare, one.rows)) for one in data])
            if any(x in one.input_errors for one in data):
                errors[x] = np.concatenate([one.input_errors.get(x, np.zeros(one.rows)) for one in data])
        for k, name in enumerate(self.targets):
            inputs[selector(name)] = (owner == k) / scales
            own = (np.arange(len(owner)) - np.argmax(owner == k)) % data[k].rows
            copies = {x.name: x.name + selector(name) for x in self._copies[name]}
            inputs |= {copy: data[k].inputs[x][own] for x, copy in copies.items()}
            errors |= {copy: errors[x] * (owner == k) for x, copy in copies.items() if x in errors}
        weights = np.concatenate([np.ones(one.rows) if one.weights is None else one.weights for one in data])
        weights = weights * scales / np.array(levels or self.scales)[owner]
        target = np.concatenate([one.target for one in data]) / scales
        rows = Dataset(inputs, target, weights, input_errors=errors)
        if data[0].groups is None:
            return rows
        groups = [np.array([self.labels.index(label) for label in one.labels])[one.groups] for one in data]
        return replace(rows, groups=np.concatenate(groups), labels=self.labels).take(np.arange(rows.rows))


def _alike(data: Sequence[Dataset]) -> bool:
    """Whether all the targets were measured at the same points."""
    return all(
        one.inputs.keys() == data[0].inputs.keys()
        and all(np.array_equal(x, data[0].inputs[name]) for name, x in one.inputs.items())
        for one in data
    )
