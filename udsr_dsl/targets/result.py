"""What a run on several targets returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from udsr_dsl.data.table import Table, read_table
from udsr_dsl.errors import fault
from udsr_dsl.family.abilities import COVERAGE, SUGGESTED
from udsr_dsl.family.request import INTERRUPTED
from udsr_dsl.formulas.results.forecasting.suggesting import suggestions
from udsr_dsl.formulas.results.result import FORMAT, Result
from udsr_dsl.language.faults import listing, suggest
from udsr_dsl.targets.exports import together
from udsr_dsl.targets.views import WithoutGroups

_LIMITS = INTERRUPTED, "time", "evaluations"  # reasons to stop that say more than another part's success


@dataclass(frozen=True)
class TargetsResult:
    """`targets` holds an ordinary `Result` for each, by name. Each of the `parts` was one fit.

    The `free` targets had no model, so any param in their formulas is their own.
    """

    targets: Mapping[str, Result]
    parts: Sequence[Sequence[str]]
    free: Sequence[str]

    @property
    def equations(self) -> dict[str, Any]:
        """Each target's chosen formula as a SymPy expression."""
        return {name: result.expression for name, result in self.targets.items()}

    @property
    def params(self) -> dict[str, Any]:
        """The param `k` of a free target `y` is `y.k`."""
        params: dict[str, Any] = {}
        for name, result in self.targets.items():
            for param, entry in result.params.items():  # a per-group one may have other groups in each
                params.setdefault(f"{name}.{param}" if name in self.free else param, {}).update(entry)
        return params

    @property
    def unused_params(self) -> list[str]:
        used = {param for result in self.targets.values() for param in result.params}
        unused = (param for result in self.targets.values() for param in result.unused_params)
        return [param for param in dict.fromkeys(unused) if param not in used]

    @property
    def notes(self) -> list[str]:
        return attributed({name: result.notes for name, result in self.targets.items()})

    @property
    def _runs(self) -> list[Result]:
        return [self.targets[part[0]] for part in self.parts]

    @property
    def evaluations(self) -> int:
        return sum(run.evaluations for run in self._runs)

    @property
    def seconds(self) -> float:
        return sum(run.seconds for run in self._runs)

    @property
    def seed(self) -> int:
        return self._runs[0].seed

    @property
    def stopped(self) -> str:
        reasons = [run.stopped for run in self._runs]
        telling = [reason for reason in (*_LIMITS, *reasons) if reason in reasons and reason != "fitted"]
        return (telling or reasons)[0]

    def _views(self, data: Any) -> list[tuple[Result, Table]]:
        """A target has no prediction for a group in which only the others were measured."""
        table, results = read_table(data), self.targets.values()
        known = [{constant.group or "" for constant in one.best.constants} for one in results]
        return [
            (one, WithoutGroups(table, set().union(*known) - own))
            for one, own in zip(results, known, strict=True)
        ]

    def predict(self, data: Any) -> np.ndarray:
        """A row for each row of the data, and a column for each of `targets`."""
        return np.column_stack([result.predict(table) for result, table in self._views(data)])

    def interval(self, data: Any, coverage: float = COVERAGE) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends for a new measurement of each target, shaped like `predict`."""
        lower, upper = zip(*(one.interval(table, coverage) for one, table in self._views(data)), strict=True)
        return np.column_stack(lower), np.column_stack(upper)

    def suggest(self, count: int = SUGGESTED) -> dict[str, np.ndarray]:
        """The inputs at which to measure all targets next, by header, with the most telling row first."""
        return suggestions([one._forecast for one in self.targets.values()], count)

    def export(self, to: str, *, digits: int | None = None) -> str:
        """The chosen formulas in one text. In code, the function of a target `y` is `predict_y`."""
        return together({one.target: one.export(to, digits=digits) for one in self.targets.values()}, to)

    def to_dict(self) -> dict[str, Any]:
        """What `udsr run --json` prints."""
        each = {name: result.to_dict() for name, result in self.targets.items()}
        return {
            "format": FORMAT,
            "equations": {name: one["expression"] for name, one in each.items()},
            "variables": {x: header for one in each.values() for x, header in one["variables"].items()},
            "params": self.params,
            "unused_params": self.unused_params,
            "holes": {hole: text for one in each.values() for hole, text in one["holes"].items()},
            "checks": list({c["property"]: c for one in each.values() for c in one["checks"]}.values()),
            "fitted_together": [list(part) for part in self.parts if len(part) > 1],
            "targets": each,
            "notes": self.notes,
            **{key: getattr(self, key) for key in ("evaluations", "seconds", "seed", "stopped")},
        }

    def __str__(self) -> str:
        return "\n".join(map(str, self.targets.values()))


def one_target(result: Result | TargetsResult, name: str | None) -> Result:
    """For a command's `--target`, which a run with a single target does not need."""
    targets = result.targets if isinstance(result, TargetsResult) else {result.target: result}
    if name is None and isinstance(result, Result):
        return result
    if name not in targets:
        message = (
            "say with `--target` which target is meant" if name is None else f"there is no target {name!r}"
        )
        hint = suggest(name or "", targets, f"the run's targets are: {listing(targets)}")
        raise fault("bad-option", message, hint=hint)
    return targets[name or ""]


def attributed(sentences: Mapping[str, Iterable[str]]) -> list[str]:
    """Each sentence once, after the names of the targets that it is about, unless it is about all."""
    subjects: dict[str, dict[str, None]] = {}
    for name, own in sentences.items():
        for sentence in own:
            subjects[sentence] = subjects.pop(sentence, {}) | {name: None}
    return [f"{', '.join(names)}: " * (len(names) < len(sentences)) + s for s, names in subjects.items()]
