"""What a search leaves to go on from: its best systems, and how far it had come."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from udsr_dsl.dynamics.terms import Filling, Term
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.stored import flattened, rebuilt
from udsr_dsl.expression.tree import Expr, Number, call, fold
from udsr_dsl.family.record import Record
from udsr_dsl.formulas.fitting.formula import Formula

Kept = tuple[Filling, Formula, float]  # the terms, the other numbers, and the pull


@dataclass(frozen=True)
class Checkpoint:
    seconds: float = 0.0
    evaluations: int = 0
    kept: Sequence[Kept] = ()

    def record(self) -> Record:
        kept = [
            {
                "terms": {
                    hole: [(flattened(_defs(t.shape, "?")), t.numbers) for t in x]
                    for hole, x in filling.items()
                },
                "values": dict(formula.values),
                "groups": dict(formula.groups),
                "pull": pull,
            }
            for filling, formula, pull in self.kept
        ]
        return Record({"seconds": self.seconds, "evaluations": self.evaluations, "kept": kept})

    @classmethod
    def of(cls, record: Record) -> Checkpoint:
        kept = [
            (
                {
                    hole: tuple(Term(_defs(rebuilt(s), ""), (*x,)) for s, x in each)
                    for hole, each in one["terms"].items()
                },
                Formula(Number(0), one["values"], groups={name: (*x,) for name, x in one["groups"].items()}),
                float(one["pull"]),
            )
            for one in record.fields["kept"]
        ]
        return cls(float(record.fields["seconds"]), int(record.fields["evaluations"]), kept)


def _defs(shape: Expr, mark: str) -> Expr:
    """A stored formula may call holes but no defs, so those are marked as holes."""
    return fold(
        shape,
        lambda leaf: leaf,
        lambda node, args: call(node.name if node.name in OPERATORS else mark + node.name.lstrip("?"), *args),
    )
