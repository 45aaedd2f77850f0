"""What a search knows between rounds, and how a checkpoint holds it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

from udsr_dsl.family.record import Record
from udsr_dsl.kernels.kernel import is_stationary
from udsr_dsl.kernels.model import Model, plain_model, read_model

_BEAM = 8
_PROGRESS = 1.0  # of BIC
_PATIENCE = 8  # rounds without progress end a climb
_CLIMBS = 3  # that fail to beat the best model end the search


@dataclass(frozen=True)
class State:
    """A search makes one climb after another, each from the shortest kernels.

    `best` holds the best model of each length so far, and the `beam` those of this climb. By a kernel's
    key, `tried` counts its fits and `expanded` its turns as a parent, in this climb. `stationary_error`
    is the least `Model.error` with which a stationary kernel has led a climb.
    """

    rounds: int = 0
    evaluations: int = 0
    seconds: float = 0.0
    best: Sequence[Model] = ()
    beam: Sequence[Model] = ()
    tried: Mapping[str, int] = field(default_factory=dict)
    expanded: Mapping[str, int] = field(default_factory=dict)
    idle_rounds: int = 0
    idle_climbs: int = 0
    stationary_error: float = math.inf

    @property
    def settled(self) -> bool:
        return self.idle_climbs >= _CLIMBS

    @property
    def chosen(self) -> Model:
        return min(self.best, key=lambda model: model.bic)

    @property
    def parent(self) -> Model:
        """The best of the beam, with a handicap for each turn that it has had."""
        return min(self.beam, key=lambda model: model.bic + 2 * self.expanded.get(model.kernel.key, 0) ** 2)

    def after(self, fitted: Sequence[Model], evaluations: int, seconds: float) -> State:
        tried, expanded = dict(self.tried), dict(self.expanded)
        for key in (model.kernel.key for model in fitted):
            tried[key] = tried.get(key, 0) + 1
        if self.beam:
            expanded[self.parent.kernel.key] = expanded.get(self.parent.kernel.key, 0) + 1
        ranked = sorted([*self.beam, *fitted], key=lambda model: model.bic)
        beam = list(_firsts((model.kernel.key, model) for model in ranked))[:_BEAM]
        ranked = sorted([*self.best, *fitted], key=lambda model: model.bic)
        best = list(_firsts((model.kernel.size, model) for model in ranked))
        idle_rounds = 0 if _is_progress(beam, self.beam) else self.idle_rounds + 1
        idle_climbs = -1 if _is_progress(best, self.best) else self.idle_climbs
        counts = self.rounds + 1, self.evaluations + evaluations, seconds
        error = min([self.stationary_error, *(one.error for one in beam[:1] if is_stationary(one.kernel))])
        if idle_rounds >= _PATIENCE:
            return State(*counts, best, idle_climbs=idle_climbs + 1, stationary_error=error)
        return State(*counts, best, beam, tried, expanded, idle_rounds, idle_climbs, error)

    def record(self) -> Record:
        plain = {one.name: getattr(self, one.name) for one in fields(self)}
        return Record(plain | {name: list(map(plain_model, plain[name])) for name in ("best", "beam")})


def restored(record: Record) -> State:
    state = State(**record.fields)
    return replace(state, **{name: list(map(read_model, record.fields[name])) for name in ("best", "beam")})  # type: ignore[arg-type]


def _firsts(pairs: Iterable[tuple[object, Model]]) -> Iterable[Model]:
    found: dict[object, Model] = {}
    for key, model in pairs:
        found.setdefault(key, model)
    return found.values()


def _is_progress(new: Sequence[Model], old: Sequence[Model]) -> bool:
    return bool(new) and (not old or new[0].bic < old[0].bic - _PROGRESS)
