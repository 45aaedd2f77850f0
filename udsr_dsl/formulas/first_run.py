"""Compiling on two cores, when the cache has no kernels yet.

numba compiles on one thread, so another process takes the kernels that fit, and leaves them in the cache.
Should it fail, this one compiles them when it comes to them. A third would not shorten the longer half.
"""

from __future__ import annotations

import subprocess
from contextlib import suppress
from typing import Any

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.errors import SpecError
from udsr_dsl.expression.population import Population
from udsr_dsl.expression.tree import Number
from udsr_dsl.formulas.components.gp import variation
from udsr_dsl.formulas.components.powers import fitter
from udsr_dsl.formulas.fitting.candidates import score
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.preparation import prepare
from udsr_dsl.formulas.search.processes import call_elsewhere
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.spec import CheckedSpec, bind, read_spec
from udsr_dsl.numerics.cache import is_worth_compiling_elsewhere


def prepare_with_kernels(spec: CheckedSpec, source: Any, jobs: int) -> tuple[Space, Dataset | None]:
    """As `prepare`. A fault in the data is reported without waiting for the compiler."""
    if not (jobs > 1 and is_worth_compiling_elsewhere(score) and _has_holes(spec)):
        return prepare(spec, source)
    silent = subprocess.DEVNULL
    try:
        other = call_elsewhere(compile_fitting, stdin=silent, stdout=silent, stderr=silent)
    except OSError:
        return prepare(spec, source)
    with other:
        try:
            space, data = prepare(spec, source)
            compile_searching(space)
            other.wait()
        finally:
            other.kill()
    return space, data


def _has_holes(spec: CheckedSpec) -> bool:
    """A model without any needs one small kernel. A spec that cannot do without its table may have some."""
    with suppress(SpecError):
        return bool(bind(spec, None).holes)
    return True


def compile_searching(space: Space) -> None:
    if not space.spec.holes:
        return
    rng, pipeline = np.random.default_rng(0), space.spec.pipeline
    space.mask(space.sample(1, rng))
    if pipeline.gp:
        kit, nobody = variation.new_kit(space, rng), Population.empty(0, space.width)
        variation.vary(space.rules, kit, nobody, 0.0, 0.0, np.zeros(0, bool))
    if pipeline.powers:
        fitter.load_kernels()


def compile_fitting() -> None:
    """Kernels take the same types whatever the problem."""
    space, rng = Space(bind(read_spec("data { target y; input x }"), None)), np.random.default_rng(0)
    x = np.linspace(1, 2, 16)
    scorer = Scorer(space, Problem(space.spec, Dataset({"x": x}, x**2), rng), rng)
    scorer.problem.trial.refit(Formula(Number(1), {}))
    scorer.screen(Population.of([[space.names.index("x")]], space.width))
