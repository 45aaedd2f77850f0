"""The search as a scikit-learn regressor."""

from __future__ import annotations

import numbers
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from udsr_dsl import api
from udsr_dsl.errors import DataError, Diagnostic, SpecError
from udsr_dsl.language.checking.columns import declared_columns, distinct_names, names_in
from udsr_dsl.language.spec import CheckedSpec, read_spec
from udsr_dsl.language.syntax.nodes import with_column
from udsr_dsl.language.syntax.sources import read_text
from udsr_dsl.runs.launch import cores


class UDSRRegressor(RegressorMixin, BaseEstimator):
    """Find a formula for `y` in the columns of `X`, within what a spec allows.

    `spec` is a spec's text, the path of a `.sr` file, or a compiled `Spec`. It knows the columns by their
    names in a DataFrame, and otherwise as `x0`, `x1` and so on. Its target, if it names one, is `y`.
    `time` (in seconds) and `evaluations`, if either is given, replace its `stop`. `n_jobs` counts cores as
    elsewhere in scikit-learn: None is one and -1 is all.

    After `fit`, `result_` holds the whole result and `expression_` the chosen formula in SymPy.
    """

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
        X, y = validate_data(self, X, y, dtype=self._dtype, y_numeric=True, ensure_min_samples=2)
        columns, program = self._columns(X), spec.program
        supplied = {"target": ("y", y)}
        if sample_weight is not None:
            supplied["weight"] = "sample_weight", _weights(sample_weight, y, spec)
        for role, (wish, values) in supplied.items():
            taken = {*columns, *names_in(program)}
            own = [
                column.header for column in declared_columns(program, role) if column.header not in columns
            ]
            header = own[0] if own else _free(wish, taken)
            columns[header], program = values, with_column(program, role, header)
        self.result_: Any = api.Spec(replace(spec, program=program)).run(
            columns, time=self.time, evaluations=self.evaluations, seed=self._seed(), jobs=self._jobs()
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """NaN on rows where the formula is undefined."""
        check_is_fitted(self, "result_")
        return self.result_.predict(self._columns(validate_data(self, X, dtype=self._dtype, reset=False)))

    @property
    def expression_(self) -> Any:
        check_is_fitted(self, "result_")
        return self.result_.expression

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
        raise SpecError(Diagnostic("bad-option", f"spec must be text, a path or a Spec, not {spec!r:.40}"))
    if spec._checked.program.family == "matrices":
        raise SpecError(Diagnostic("not-applicable", "a search over matrices has no target to regress on"))
    return spec._checked


def _read(text: str, path: Path | None) -> api.Spec:
    """A guess or a model may speak of `y` without declaring it."""
    try:
        return api.Spec(read_spec(text, path))
    except SpecError as error:
        if not any(fault.code == "no-target" for fault in error.diagnostics):
            raise
    return api.Spec(read_spec(f"{text}\ndata {{ target y }}", path))


def _free(wish: str, taken: Collection[str]) -> str:
    return distinct_names([wish], str, (), taken)[0]


def _weights(given: Any, y: np.ndarray, spec: CheckedSpec) -> np.ndarray:
    if spec.program.family != "formulas":
        message = f"`sample_weight` does not apply to {spec.program.family}"
        raise SpecError(
            Diagnostic("not-applicable", message, hint="give each row's error as a `sigma` column")
        )
    for column in declared_columns(spec.program, "weight"):
        message, hint = "the spec has a weight column, and `sample_weight` is given too", "keep one of them"
        raise SpecError(Diagnostic("duplicate", message, column.span, hint))
    given = np.full(len(y), given) if isinstance(given, numbers.Real) else given
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    check_consistent_length(y, weights)
    if weights.ndim != 1 or weights.min() < 0 or not weights.any():
        message = "sample_weight must hold one weight for each row: none negative, and not all zero"
        raise DataError(Diagnostic("bad-value", message))
    return weights
