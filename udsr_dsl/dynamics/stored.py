"""A result as a record, and back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, astuple
from typing import Any

import numpy as np

from udsr_dsl.dynamics.courses import Courses, Reading
from udsr_dsl.dynamics.law import Law, Setting
from udsr_dsl.dynamics.result import DynamicsResult, SystemModel
from udsr_dsl.dynamics.system import System
from udsr_dsl.expression.stored import flattened, rebuilt
from udsr_dsl.family.record import Record
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.results.noise import Noise, Scatter
from udsr_dsl.formulas.results.result import Check, Constant, HeldOut
from udsr_dsl.language.bound import Column
from udsr_dsl.units.system import Conversion

_OF_RESULT = ("param_names", "notes", "evaluations", "seconds", "seed", "stopped")
_OF_MODEL = ("complexity", "bits", "sse", "r2", "rmse", "chi2", "dof", "holes", "name")
_OF_COURSES = ("times", "measured", "errors", "groups", "places")
_LISTS = ("front", "near_ties", "guesses")


def to_record(result: DynamicsResult) -> Record:
    setting, reading, noise = result.best._setting, result.best._setting.reading, result.noise
    models = {id(one): one for one in (result.best, *result.front, *result.near_ties, *result.guesses)}
    fields = {
        **{key: getattr(result, key) for key in _OF_RESULT},
        **{key: [list(models).index(id(one)) for one in getattr(result, key)] for key in _LISTS},
        "noise": noise.kind,
        "scatter": noise.scatter and astuple(noise.scatter),
        "outliers": noise.outliers,
        "models": list(map(_stored_model, models.values())),
        "time": _stored_column(reading.time),
        "group": reading.group and _stored_column(reading.group),
        "inputs": list(map(_stored_column, reading.inputs)),
        "states": list(map(_stored_column, setting.states)),
        "measured": list(map(_stored_column, setting.measured)),
        "clock": [reading.day, reading.origin],
        "symbols": dict(setting.symbols),
        "labels": setting.courses.labels,
    }
    arrays = {key: getattr(setting.courses, key) for key in _OF_COURSES} | {"outliers": setting.outliers}
    arrays |= {f"input {i}": values for i, values in enumerate(setting.courses.inputs.values())}
    return Record(fields, arrays)


def from_record(record: Record) -> DynamicsResult:
    fields, arrays = record.fields, record.arrays
    inputs, states, measured = (tuple(map(_column, fields[key])) for key in ("inputs", "states", "measured"))
    time, (day, origin) = _column(fields["time"]), fields["clock"]
    courses = Courses(
        inputs={column.name: arrays[f"input {i}"] for i, column in enumerate(inputs)},
        labels=tuple(fields["labels"]),
        **{key: arrays[key] for key in _OF_COURSES},
    )
    setting = Setting(
        system=System(tuple(one.name for one in states), tuple(one.name for one in measured), time.name),
        reading=Reading(time, inputs, fields["group"] and _column(fields["group"]), day, origin),
        states=states,
        measured=measured,
        symbols=fields["symbols"],
        noise=fields["noise"],
        courses=courses,
        outliers=arrays["outliers"],
    )
    models = [_model(one, setting) for one in fields["models"]]
    plain: dict[str, Any] = {key: tuple(x) if isinstance(x := fields[key], list) else x for key in _OF_RESULT}
    plain |= {key: tuple(models[i] for i in fields[key]) for key in _LISTS}
    noise = Noise(
        fields["noise"], fields["scatter"] and Scatter(*fields["scatter"]), tuple(fields["outliers"])
    )
    return DynamicsResult(models[0], noise=noise, **plain)


def _stored_column(column: Column) -> list[Any]:
    return [
        column.name,
        column.header,
        column.symbol,
        column.unit.text,
        column.unit.scale,
        column.unit.offset,
    ]


def _column(stored: list[Any]) -> Column:
    name, header, symbol, text, scale, offset = stored
    return Column(name, header, symbol, unit=Conversion(text, scale=scale, offset=offset))


def _stored_model(model: SystemModel) -> dict[str, Any]:
    law = model._law
    return {
        **{key: getattr(model, key) for key in _OF_MODEL},
        **{key: list(map(asdict, getattr(model, key))) for key in ("constants", "initial", "checks")},
        **{
            key: {left: flattened(x) for left, x in getattr(law, key).items()} for key in ("printed", "named")
        },
        "held_out": model.held_out and asdict(model.held_out),
        "covariances": [model.covariance.tolist(), law.covariance.tolist()],
        "system": flattened(law.formula.expr),
        "numbers": [law.formula.values, law.formula.groups],
        "noise": [law.errors.tolist(), law.freedom],
    }


def _model(stored: Mapping[str, Any], setting: Setting) -> SystemModel:
    (values, groups), (errors, freedom) = stored["numbers"], stored["noise"]
    shown, whole = (np.array(x, float).reshape(len(x), len(x)) for x in stored["covariances"])
    formula = Formula(
        rebuilt(stored["system"]), values, groups={name: tuple(x) for name, x in groups.items()}
    )
    printed, named = ({left: rebuilt(x) for left, x in stored[key].items()} for key in ("printed", "named"))
    return SystemModel(
        **{key: stored[key] for key in _OF_MODEL},
        constants=tuple(Constant(**one) for one in stored["constants"]),
        initial=tuple(Constant(**one) for one in stored["initial"]),
        covariance=shown,
        checks=tuple(Check(**one) for one in stored["checks"]),
        held_out=stored["held_out"] and HeldOut(**stored["held_out"]),
        _law=Law(formula, whole, np.array(errors), freedom, printed, named),
        _setting=setting,
    )
