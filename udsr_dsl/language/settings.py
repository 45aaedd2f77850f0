"""The components that `pipeline` can name, their settings, and the limits of `stop`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, get_args, get_type_hints


def _setting(default: float, low: float, high: float) -> Any:
    """A numeric setting and its inclusive range. One with an `int` default takes whole numbers only."""
    return field(default=default, metadata={"range": (low, high)})


def _optional() -> Any:
    """Whether the component is only a reserve, for which the spec's author has not asked."""
    return field(default="no", metadata={"choices": ("no", "yes")})


def is_optional(settings: object) -> bool:
    return getattr(settings, "optional", "no") == "yes"


@dataclass(frozen=True)
class DsrSettings:
    batch: int = _setting(500, 2, 100_000)
    objective: str = field(default="risk", metadata={"choices": ("risk", "pqt")})
    epsilon: float = _setting(0.02, 1e-6, 1.0)
    queue: int = _setting(10, 1, 1_000)
    learning_rate: float = _setting(0.0025, 0.0, 1.0)
    entropy: float = _setting(0.03, 0.0, 100.0)
    entropy_decay: float = _setting(0.7, 0.0, 1.0)
    hidden: int = _setting(32, 1, 1_024)
    share: float = _setting(0.0, 0.0, 0.99)


@dataclass(frozen=True)
class GpSettings:
    population: int = _setting(500, 2, 100_000)
    generations: int = _setting(25, 1, 100_000)
    tournament: int = _setting(5, 1, 1_000)
    crossover: float = _setting(0.5, 0.0, 1.0)
    mutation: float = _setting(0.5, 0.0, 1.0)
    elite: int = _setting(50, 0, 100_000)
    parsimony: float = _setting(0.0, 0.0, 100.0)
    dropout: float = _setting(0.0, 0.0, 1.0)
    groups: float = _setting(0.0, 0.0, 1.0)
    memory: float = _setting(0.0, 0.0, 1.0)
    length: int = _setting(200, 1, 200)
    constants: int = _setting(200, 0, 200)


@dataclass(frozen=True)
class AifSettings:
    share: float = _setting(0.5, 0.01, 0.99)
    rows: int = _setting(1_000, 50, 3_000)
    optional: str = _optional()


@dataclass(frozen=True)
class PretrainedSettings:
    """Without a `path`, the weights are those that come with the package."""

    path: str = field(default="", metadata={"file": True})
    optional: str = _optional()


@dataclass(frozen=True)
class PowersSettings:
    share: float = _setting(0.5, 0.01, 1.0)


@dataclass(frozen=True)
class SettleSettings:
    patience: int = _setting(120_000, 1_000, 10**12)


@dataclass(frozen=True)
class Pipeline:
    """Each field is a component; None means that the spec leaves it out."""

    aif: AifSettings | None = None
    pretrained: PretrainedSettings | None = None
    dsr: DsrSettings | None = None
    gp: GpSettings | None = None
    powers: PowersSettings | None = None
    settle: SettleSettings | None = None

    @property
    def batch(self) -> int:
        """The expressions that are sampled in each round, also where that is from the priors alone."""
        return (self.dsr or DsrSettings()).batch

    @property
    def needs_torch(self) -> bool:
        return bool(self.dsr or self.pretrained)


COMPONENTS: dict[str, type] = {name: get_args(hint)[0] for name, hint in get_type_hints(Pipeline).items()}


@dataclass(frozen=True)
class Stop:
    """At least one limit is set."""

    seconds: float | None = None
    evaluations: int | None = None
