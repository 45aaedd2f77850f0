"""Several targets' results to and from one record. The names of its fields are part of format 1."""

from __future__ import annotations

from collections.abc import Mapping

from udsr_dsl.family.record import Record
from udsr_dsl.formulas.results import stored
from udsr_dsl.formulas.results.result import Result
from udsr_dsl.targets.result import TargetsResult


def packed(records: Mapping[str, Record]) -> Record:
    arrays = {f"{name}/{key}": x for name, record in records.items() for key, x in record.arrays.items()}
    return Record({name: record.fields for name, record in records.items()}, arrays)


def unpacked(record: Record) -> dict[str, Record]:
    def arrays(prefix: str) -> Mapping:
        return {key.removeprefix(prefix): x for key, x in record.arrays.items() if key.startswith(prefix)}

    return {name: Record(fields, arrays(f"{name}/")) for name, fields in record.fields.items()}


def results_record(results: Mapping[str, Result]) -> Record:
    return packed({name: stored.to_record(result) for name, result in results.items()})


def results_in(record: Record) -> dict[str, Result]:
    return {name: stored.from_record(one) for name, one in unpacked(record).items()}


def to_record(result: TargetsResult) -> Record:
    layout = Record({"parts": result.parts, "free": result.free})
    return packed({"layout": layout, "targets": results_record(result.targets)})


def from_record(record: Record) -> TargetsResult:
    records = unpacked(record)
    layout, targets = records["layout"].fields, results_in(records["targets"])
    parts = tuple(map(tuple, layout["parts"]))
    if not targets or sorted(name for part in parts for name in part) != sorted(targets) or not all(parts):
        raise ValueError("its parts are not those of its targets")
    return TargetsResult(targets, parts, tuple(layout["free"]))
