"""A result as plain values. It holds its rows, since a Gaussian process predicts from them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from udsr_dsl.family.record import Record
from udsr_dsl.kernels.model import plain_kernel, plain_model, read_kernel, read_model
from udsr_dsl.kernels.observations import Axis, Observations, Rows
from udsr_dsl.kernels.result import Component, KernelResult, Member

_COUNTS = ("evaluations", "seconds", "seed", "stopped")
_READING = ("sigma_header", "sigma_scale", "searched")


def to_record(result: KernelResult) -> Record:
    data = result._data
    fields = {
        **{name: getattr(result, name) for name in _COUNTS},
        **{name: getattr(data, name) for name in _READING},
        "notes": data.notes,
        "inputs": list(map(asdict, data.inputs)),
        "target": asdict(data.target),
        "front": [plain_model(one.model) | {"held_out_rmse": one.held_out} for one in result._front],
        "components": [
            {
                "structure": c.structure,
                "sentence": c.sentence,
                "size": c.size,
                "kernel": plain_kernel(c._term),
            }
            for c in result.components
        ],
    }
    arrays = {
        prefix + name: values
        for prefix, rows in (("", data.rows), ("held_", data.held))
        for name, values in (vars(rows) if rows else {}).items()
        if values is not None
    }
    return Record(fields, arrays)


def from_record(record: Record) -> KernelResult:
    fields, arrays = record.fields, record.arrays
    data = Observations(
        inputs=tuple(Axis(**axis) for axis in fields["inputs"]),
        target=Axis(**fields["target"]),
        rows=_rows(arrays, ""),
        held=_rows(arrays, "held_") if "held_y" in arrays else None,
        notes=tuple(fields["notes"]),
        **{name: fields[name] for name in _READING},
    )
    front = tuple(Member(read_model(one), one["held_out_rmse"]) for one in fields["front"])
    components = tuple(map(_component, fields["components"]))
    result = KernelResult(components, **{name: fields[name] for name in _COUNTS}, _front=front, _data=data)
    result._in_own_units(result._model.kernel)  # so that a damaged file fails while it is being read
    return result


def _rows(arrays: Mapping[str, np.ndarray], prefix: str) -> Rows:
    return Rows(arrays[prefix + "x"], arrays[prefix + "y"], arrays.get(prefix + "sigma"))


def _component(plain: Mapping[str, Any]) -> Component:
    return Component(plain["structure"], plain["sentence"], plain["size"], read_kernel(plain["kernel"]))
