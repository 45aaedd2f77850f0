"""The search as a scikit-learn regressor."""

from __future__ import annotations

import numbers
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from udsr_dsl import api
from udsr_dsl.errors import DataError, Diagnostic, SpecError, fault
from udsr_dsl.language.checking.columns import declared_columns, distinct_names, identifier, names_in
from udsr_dsl.language.checking.scope import RESERVED
from udsr_dsl.language.checking.targets import FAMILY, with_its_family
from udsr_dsl.language.spec import CheckedSpec, read_spec
from udsr_dsl.language.syntax.nodes import Program, with_column
from udsr_dsl.language.syntax.sources import read_text
from udsr_dsl.runs.launch import cores


class UDSRRegressor(RegressorMixin, BaseEstimator):
    """Find a formula for `y` in the columns of `X`, within what a spec allows.

    `spec` is a spec's text, the path of a `.sr` file, or a compiled `Spec`. It knows the columns by their
    names in a DataFrame, and otherwise as `x0`, `x1` and so on. Its target, if it names one, is `y`.
    A `y` with several columns holds several targets, by name or else in order, and NaN where one was not
    measured.
    `time` (in seconds) and `evaluations`, if either is given, replace its `stop`. `n_jobs` counts cores as
    elsewhere in scikit-learn: None is one and -1 is all.

    After `fit`, `result_` holds the whole result and `expression_` the chosen formula in SymPy, or a list of
    them for several targets.
    """

    _targets: Sequence[str] = ("y",)  # a model that the first release pickled has none

    def __init__(
        self,
        spec: str | os.PathLike[str] | api.Spec = "use standard",
        *,
        time: float | None = None,
        evaluations: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.spec, self.time, self.evaluations = spec, time, evaluations
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> UDSRRegressor:
        """A weight multiplies its row's squared residual, and 0 leaves the row out."""
        spec = _checked(self.spec)
        # A group's labels may be text, so then the cells are left for the table to judge.
        self._dtype = None if declared_columns(spec.program, "group") else np.float64
        labels, (X, y) = getattr(y, "columns", None), self._validated(X, y)
        columns, program = self._columns(X), spec.program
        names = _target_names(program, y, labels, columns)
        supplied = {"target": dict(zip(names, y.reshape(len(y), -1).T, strict=True))}
        if sample_weight is not None:
            name = _free("sample_weight", {*columns, *names, *names_in(program)})
            supplied["weight"] = {name: _weights(sample_weight, y, spec)}
        for role, given in supplied.items():
            own = {column.name: column.header for column in declared_columns(program, role)}
            for name, values in given.items():
                header = own.get(name, name)
                header = _free(header, {*columns, *names_in(program)}) if header in columns else header
                columns[header], program = values, with_column(program, role, header, name)
        self._targets, program = names, with_its_family(program)
        self.result_: Any = api.Spec(replace(spec, program=program)).run(
            columns, time=self.time, evaluations=self.evaluations, seed=self._seed(), jobs=self._jobs()
        )
        return self

    def _validated(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        of_x = {"dtype": self._dtype, "ensure_min_samples": 2}
        of_y = {"dtype": np.float64, "ensure_2d": False, "ensure_all_finite": "allow-nan"}
        X, y = validate_data(self, X, y, validate_separately=(of_x, of_y))
        check_consistent_length(X, y)
        if y.size == len(y):  # only one of several targets may have gaps
            assert_all_finite(y, input_name="y")
        return X, y

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """NaN on rows where the formula is undefined."""
        check_is_fitted(self, "result_")
        columns = self._columns(validate_data(self, X, dtype=self._dtype, reset=False))
        predicted = self.result_.predict(columns)
        if len(self._targets) == 1:
            return predicted
        return predicted[:, [list(self.result_.targets).index(name) for name in self._targets]]

    @property
    def expression_(self) -> Any:
        check_is_fitted(self, "result_")
        several = len(self._targets) > 1
        return (
            [self.result_.equations[name] for name in self._targets] if several else self.result_.expression
        )

    def _columns(self, X: np.ndarray) -> dict[str, np.ndarray]:
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
        if len(set(names)) < len(names):
            raise DataError(Diagnostic("duplicate-column", "two columns of X have the same name"))
        return dict(zip(map(str, names), X.T, strict=True))

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(10**6))

    def _jobs(self) -> int:
        jobs = 1 if self.n_jobs is None else self.n_jobs
        return max(1, cores() + 1 + jobs) if isinstance(jobs, numbers.Integral) and jobs < 0 else jobs


def _checked(spec: Any) -> CheckedSpec:
    if isinstance(spec, os.PathLike) or (isinstance(spec, str) and spec.endswith(".sr") and "\n" not in spec):
        spec = _read(read_text(Path(spec)), Path(spec))
    elif isinstance(spec, str):
        spec = _read(spec, None)
    if not isinstance(spec, api.Spec):
        raise fault("bad-option", f"spec must be text, a path or a Spec, not {spec!r:.40}")
    if (family := spec._checked.program.family) in ("matrices", "dynamics"):
        raise fault("not-applicable", f"a search over {family} has no target to regress on")
    return spec._checked


def _read(text: str, path: Path | None) -> api.Spec:
    """A guess or a model may speak of `y` without declaring it."""
    try:
        return api.Spec(read_spec(text, path))
    except SpecError as error:
        if not any(fault.code == "no-target" for fault in error.diagnostics):
            raise
    return api.Spec(read_spec(f"{text}\ndata {{ target y }}", path))


def _target_names(program: Program, y: np.ndarray, labels: Any, columns: Collection[str]) -> list[str]:
    """The spec's name for each column of `y`. `labels` are those of a DataFrame."""
    declared, count = declared_columns(program, "target"), y.size // len(y)
    if count > 1 and program.family not in ("formulas", FAMILY):
        raise fault("not-applicable", f"a search over {program.family} has one target")
    if declared and len(declared) != count:
        message = f"y has {count} column{'s' * (count > 1)}, and the spec names the targets"
        message += f" {', '.join(column.name for column in declared)}"
        raise fault("bad-option", message, declared[0].span, "give a column for each")
    labels = [] if labels is None else [label for label in labels if isinstance(label, str)]
    if declared:
        known = {spelling: one.name for one in declared for spelling in (one.header, one.name)}
        names = [known.get(label) for label in labels]
        return list(map(str, names)) if {*names} == {*known.values()} else [one.name for one in declared]
    wishes = ["y"] if count == 1 else labels if len(labels) == count else [f"y{i}" for i in range(count)]
    return distinct_names(wishes, identifier, RESERVED, {*columns, *names_in(program)})


def _free(wish: str, taken: Collection[str]) -> str:
    return distinct_names([wish], str, (), taken)[0]


def _weights(given: Any, y: np.ndarray, spec: CheckedSpec) -> np.ndarray:
    if spec.program.family not in ("formulas", FAMILY):
        message = f"`sample_weight` does not apply to {spec.program.family}"
        raise fault("not-applicable", message, hint="give each row's error as a `sigma` column")
    for column in declared_columns(spec.program, "weight"):
        message, hint = "the spec has a weight column, and `sample_weight` is given too", "keep one of them"
        raise fault("duplicate", message, column.span, hint)
    given = np.full(len(y), given) if isinstance(given, numbers.Real) else given
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    check_consistent_length(y, weights)
    if weights.ndim != 1 or weights.min() < 0 or not weights.any():
        message = "sample_weight must hold one weight for each row: none negative, and not all zero"
        raise DataError(Diagnostic("bad-value", message))
    return weights
