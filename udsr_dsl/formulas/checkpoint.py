"""A search for formulas to and from a checkpoint. The names of its fields are part of format 1."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from udsr_dsl.expression.stored import flattened, rebuilt
from udsr_dsl.family.record import Record
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.results.evidence import Step
from udsr_dsl.formulas.results.stored import stored_decomposition
from udsr_dsl.formulas.search.archive import Finalist
from udsr_dsl.formulas.search.state import Standing

_COUNTS = ("evaluations", "bits", "improved_at", "settled_at", "powers_rounds", "powers_admitted")
_SCORES = ("loss", "careful", "screened", "bits")


@dataclass(frozen=True)
class Checkpoint:
    """`leg` is the number of the leg that starts from here. `remote` counts the islands on a cluster."""

    standing: Standing = field(default_factory=Standing)
    leg: int = 0
    seconds: float = 0.0
    course: tuple[Step, ...] = ()
    remote: int = 0


def to_record(checkpoint: Checkpoint, names: Sequence[str]) -> Record:
    """Tokens are stored as positions in `names`."""
    standing = checkpoint.standing
    fields = {
        "leg": checkpoint.leg,
        "seconds": checkpoint.seconds,
        "course": list(map(asdict, checkpoint.course)),
        "remote": checkpoint.remote,
        "tokens": names,
        "front": list(map(_stored, standing.front)),
        "contenders": list(map(_stored, standing.contenders)),
        "misshapen": [standing.misshapen[0], list(map(int, standing.misshapen[1]))],
        **{name: getattr(standing, name) for name in _COUNTS},
        "decomposition": standing.decomposition and asdict(standing.decomposition),
        "notes": standing.notes,
    }
    return Record(fields, standing.controller)


def _stored(finalist: Finalist) -> dict[str, Any]:
    formula = finalist.formula
    return {
        "tokens": list(map(int, finalist.tokens)),
        "skeleton": flattened(formula.skeleton),
        "bodies": {hole: flattened(body) for hole, body in formula.bodies.items()},
        **{name: getattr(formula, name) for name in ("values", "groups", "ranges")},
        **{name: getattr(finalist, name) for name in _SCORES},
        "size": int(finalist.size),
    }


def from_record(record: Record, names: Sequence[str]) -> Checkpoint:
    fields = record.fields
    if list(fields["tokens"]) != list(names):
        raise ValueError("its tokens are not those of the spec")
    front = tuple(map(_finalist, fields["front"]))
    # An archive knows a contender that is on its front by identity.
    contenders = tuple(
        front[front.index(f)] if f in front else f for f in map(_finalist, fields["contenders"])
    )
    standing = Standing(
        front,
        contenders,
        misshapen=(fields["misshapen"][0], tuple(fields["misshapen"][1])),
        controller=record.arrays,
        decomposition=fields["decomposition"] and stored_decomposition(fields["decomposition"]),
        notes=tuple(fields["notes"]),
        **{name: fields[name] for name in _COUNTS},
    )
    course = tuple(Step(**step) for step in fields["course"])
    return Checkpoint(standing, fields["leg"], fields["seconds"], course, fields["remote"])


def _finalist(stored: Mapping[str, Any]) -> Finalist:
    formula = Formula(
        rebuilt(stored["skeleton"]),
        dict(stored["values"]),
        {hole: rebuilt(body) for hole, body in stored["bodies"].items()},
        {name: tuple(values) for name, values in stored["groups"].items()},
        {name: (low, high) for name, (low, high) in stored["ranges"].items()},
    )
    return Finalist(
        tuple(stored["tokens"]), formula, stored["size"], **{name: stored[name] for name in _SCORES}
    )
