"""A search for formulas to and from a checkpoint. The names of its fields are part of format 1."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from udsr_dsl.expression.stored import flattened, rebuilt
from udsr_dsl.family.record import Record
from udsr_dsl.formulas.components.archive import Finalist
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.results.evidence import Step
from udsr_dsl.formulas.results.stored import stored_decomposition

_PROGRESS = ("evaluations", "bits", "improved_at")
_COUNTERS = {"settled_at": 0, "powers_rounds": 0, "powers_admitted": False}  # there whatever the pipeline
_SCORES = ("loss", "careful", "screened", "bits")


@dataclass(frozen=True)
class Checkpoint:
    """`epoch` is the number of the one that starts from here. `remote` counts the islands on a cluster.

    The losses in `state` are those without the `outliers`, and under errors from any `witness`.
    """

    state: SearchState = field(default_factory=SearchState)
    epoch: int = 0
    seconds: float = 0.0
    course: tuple[Step, ...] = ()
    remote: int = 0
    outliers: tuple[int, ...] = ()
    witness: Formula | None = None


def to_record(checkpoint: Checkpoint, names: Sequence[str]) -> Record:
    """Tokens are stored as positions in `names`."""
    state = checkpoint.state
    fields = {
        "leg": checkpoint.epoch,
        "seconds": checkpoint.seconds,
        "course": list(map(asdict, checkpoint.course)),
        "remote": checkpoint.remote,
        "outliers": checkpoint.outliers,
        "witness": checkpoint.witness and _stored_formula(checkpoint.witness),
        "tokens": names,
        "front": list(map(_stored, state.front)),
        "contenders": list(map(_stored, state.contenders)),
        "misshapen": [state.misshapen[0], list(map(int, state.misshapen[1]))],
        **{name: getattr(state, name) for name in _PROGRESS},
        **(_COUNTERS | dict(state.counters)),
        "decomposition": state.decomposition and asdict(state.decomposition),
        "notes": state.notes,
    }
    return Record(fields, state.arrays)


def _stored(finalist: Finalist) -> dict[str, Any]:
    return {
        "tokens": list(map(int, finalist.tokens)),
        **_stored_formula(finalist.formula),
        **{name: getattr(finalist, name) for name in _SCORES},
        "size": int(finalist.size),
    }


def _stored_formula(formula: Formula) -> dict[str, Any]:
    return {
        "skeleton": flattened(formula.skeleton),
        "bodies": {hole: flattened(body) for hole, body in formula.bodies.items()},
        **{name: getattr(formula, name) for name in ("values", "groups", "ranges")},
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
    own = to_record(Checkpoint(), names).fields.keys() - _COUNTERS  # any other field is a component's
    state = SearchState(
        front,
        contenders,
        misshapen=(fields["misshapen"][0], tuple(fields["misshapen"][1])),
        counters={name: fields[name] for name in fields if name not in own},
        arrays=record.arrays,
        decomposition=fields["decomposition"] and stored_decomposition(fields["decomposition"]),
        notes=tuple(fields["notes"]),
        **{name: fields[name] for name in _PROGRESS},
    )
    course = tuple(Step(**step) for step in fields["course"])
    outliers, witness = tuple(map(int, fields.get("outliers", ()))), fields.get("witness")
    return Checkpoint(
        state,
        fields["leg"],
        fields["seconds"],
        course,
        fields["remote"],
        outliers,
        witness and _formula(witness),
    )


def _formula(stored: Mapping[str, Any]) -> Formula:
    return Formula(
        rebuilt(stored["skeleton"]),
        dict(stored["values"]),
        {hole: rebuilt(body) for hole, body in stored["bodies"].items()},
        {name: tuple(values) for name, values in stored["groups"].items()},
        {name: (low, high) for name, (low, high) in stored["ranges"].items()},
    )


def _finalist(stored: Mapping[str, Any]) -> Finalist:
    return Finalist(
        tuple(stored["tokens"]), _formula(stored), stored["size"], **{name: stored[name] for name in _SCORES}
    )
