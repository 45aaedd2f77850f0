"""What a run of differential equations returns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from udsr_dsl.data.table import read_table
from udsr_dsl.dynamics.exports.sheet import Sheet
from udsr_dsl.dynamics.exports.targets import export
from udsr_dsl.dynamics.law import Bands, Law, Setting
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Expr, Symbol, inputs_of, replaced
from udsr_dsl.family.abilities import COVERAGE, require_coverage
from udsr_dsl.formulas.results.noise import Noise
from udsr_dsl.formulas.results.result import FORMAT, Check, Constant, HeldOut

Starts = Mapping[str, float] | None
SHOWN_DIGITS = 5
GIVEN = "given"  # the flag of a start that was not fitted


@dataclass(frozen=True)
class SystemModel:
    """One system. `sse`, `r2` and `rmse` are unweighted and in declared units, and leave out outliers.

    `initial` has the start of each state in each group. `covariance` is that of `constants`, with NaN where
    one has no error. `chi2` and `dof` are None unless the errors are stated. A guess has a `name`.
    """

    complexity: int
    bits: float
    sse: float
    r2: float
    rmse: float
    chi2: float | None
    dof: int | None
    constants: tuple[Constant, ...]
    initial: tuple[Constant, ...]
    covariance: np.ndarray = field(repr=False, compare=False)
    checks: tuple[Check, ...]
    holes: Mapping[str, str]
    held_out: HeldOut | None
    name: str | None
    _law: Law = field(repr=False, compare=False)
    _setting: Setting = field(repr=False, compare=False)

    def texts(self, digits: int | None = None) -> dict[str, str]:
        """The right side of each rate and target."""
        return {left: to_text(right, digits) for left, right in self._law.printed.items()}

    @property
    def equations(self) -> dict[str, Any]:
        """The same in SymPy."""
        from udsr_dsl.expression.symbolic import to_sympy

        return {left: to_sympy(right) for left, right in self._law.printed.items()}

    @property
    def columns(self) -> list[str]:
        """The names of the states and the targets, in the order in which they are predicted."""
        return [column.name for column in self._setting.predicted]

    def predict(self, data: Any, initial: Starts = None) -> np.ndarray:
        """As `[row, column]`: a simulation at the table's times, with its inputs, from the fitted start.

        With `initial`, a trajectory starts at its first row, with these values for these states.
        """
        from udsr_dsl.dynamics.prediction import Forecast

        return Forecast(self._law, self._setting, read_table(data), initial).values()

    def bands(self, data: Any, coverage: float = COVERAGE, initial: Starts = None) -> Bands:
        """The prediction, with the intervals of a new measurement and of the trajectory itself."""
        from udsr_dsl.dynamics.prediction import Forecast

        require_coverage(coverage)
        return Forecast(self._law, self._setting, read_table(data), initial).bands(coverage)

    def export(self, to: str, *, digits: int | None = None) -> str:
        """The system for "numpy", "sympy", "latex" or "sbml", as `udsr export` prints it."""
        return export(self._sheet, to, digits)

    @property
    def _sheet(self) -> Sheet:
        return Sheet(self._law, self._setting, self.constants, self.initial)

    def __str__(self) -> str:
        return "; ".join(f"{left} = {right}" for left, right in self.texts(SHOWN_DIGITS).items())


@dataclass(frozen=True)
class DynamicsResult:
    """`front` runs from simple to accurate, and `best` is its member of least description length.

    `near_ties` are systems, or sets of numbers, that the data support almost as well.
    """

    best: SystemModel
    front: Sequence[SystemModel]
    near_ties: Sequence[SystemModel]
    guesses: Sequence[SystemModel]
    param_names: Sequence[str]
    noise: Noise
    notes: Sequence[str]
    evaluations: int
    seconds: float
    seed: int
    stopped: str
    _starts: Starts = field(default=None, repr=False)

    @property
    def equations(self) -> dict[str, Any]:
        """The chosen right side of each rate and target, in SymPy."""
        return self.best.equations

    @property
    def columns(self) -> list[str]:
        return self.best.columns

    @property
    def sse(self) -> float:
        return self.best.sse

    @property
    def params(self) -> dict[str, Any]:
        """Each param's value and error, or a map from a group's label to those."""
        symbols = self.best._setting.symbols
        return _by_name([one for one in self.best.constants if one.name in symbols], symbols)

    @property
    def initial(self) -> dict[str, Any]:
        """The same for the start of each state."""
        return _by_name(self.best.initial)

    @property
    def variables(self) -> dict[str, str]:
        """The header of each symbol. A hidden state has none, and is given its name."""
        setting = self.best._setting
        columns = (setting.reading.time, *setting.measured, *setting.reading.inputs)
        names = {column.symbol: column.name for column in setting.predicted}
        return names | {column.symbol: column.header for column in columns}

    def predict(self, data: Any, initial: Starts = None) -> np.ndarray:
        """The chosen system's simulation, with a column for each of `columns`."""
        return self.best.predict(data, initial or self._starts)

    def bands(self, data: Any, coverage: float = COVERAGE, initial: Starts = None) -> Bands:
        return self.best.bands(data, coverage, initial or self._starts)

    def interval(
        self, data: Any, coverage: float = COVERAGE, initial: Starts = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends within which a new measurement falls with this probability."""
        bands = self.bands(data, coverage, initial)
        return bands.lower, bands.upper

    def export(self, to: str, *, digits: int | None = None) -> str:
        return self.best.export(to, digits=digits)

    def to_dict(self) -> dict[str, Any]:
        """What `udsr run --json` prints."""
        covariance = [[x if math.isfinite(x) else None for x in row] for row in self.best.covariance.tolist()]
        return {
            "format": FORMAT,
            "family": "dynamics",
            **_entry(self.best),
            "covariance": covariance,
            "variables": self.variables,
            "params": self.params,
            "unused_params": [name for name in self.param_names if name not in self.params],
            "front": list(map(_entry, self.front)),
            "near_ties": list(map(_entry, self.near_ties)),
            "guesses": [{"name": one.name, **_entry(one)} for one in self.guesses],
            "noise": self.noise.to_dict(),
            "notes": list(self.notes),
            **{key: getattr(self, key) for key in ("evaluations", "seconds", "seed", "stopped")},
        }

    def __str__(self) -> str:
        return "; ".join(f"{left} = {right}" for left, right in self.best.texts().items())


def _by_name(constants: Sequence[Constant], symbols: Mapping[str, str] | None = None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for one in constants:
        entry = {key: getattr(one, key) for key in ("value", "error", "unit", "flag")}
        if one.group is None:
            found[one.name] = entry
        else:
            found.setdefault(one.name, {})[one.group] = entry | (
                {"symbol": symbols[one.name]} if symbols else {}
            )
    return found


def _for_sympy(right: Expr) -> str:
    """SymPy reads no prime in a name, so a slope is spelled as the symbol that `equations` has for it."""
    slopes = (name for name in inputs_of(right) if name.endswith("'"))
    return to_text(replaced(right, {Symbol(name): Symbol(f'Symbol("{name}")') for name in slopes}))


def _entry(model: SystemModel) -> dict[str, Any]:
    return {
        "equations": {left: _for_sympy(right) for left, right in model._law.printed.items()},
        **{key: getattr(model, key) for key in ("complexity", "sse", "r2", "rmse", "bits", "chi2", "dof")},
        "constants": list(map(asdict, model.constants)),
        "initial": _by_name(model.initial),
        "checks": list(map(asdict, model.checks)),
        "holes": dict(model.holes),
        "held_out": model.held_out and asdict(model.held_out),
    }
