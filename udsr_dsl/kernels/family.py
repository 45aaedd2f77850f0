"""Kernels as a `Family`, and one search from the table to the result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from udsr_dsl.data.table import read_table
from udsr_dsl.family.protocol import Columns
from udsr_dsl.family.record import reading
from udsr_dsl.family.request import Request
from udsr_dsl.kernels.catalogue import Catalogue
from udsr_dsl.kernels.description import TermDescription, doubtful_periods, is_noise, terms_of
from udsr_dsl.kernels.doubt import rivals_among
from udsr_dsl.kernels.kernel import strength, text_of, without
from udsr_dsl.kernels.model import NO_NOISE, Model
from udsr_dsl.kernels.observations import EXACT_ROWS, Observations, bound_to, observe
from udsr_dsl.kernels.posterior import Posterior, prior_variance, unfactorisable
from udsr_dsl.kernels.preview import explain as explain, restate as restate, sample as sample
from udsr_dsl.kernels.result import (
    Component,
    KernelResult,
    Member,
    from_record as from_record,
    posterior_of,
    to_record as to_record,
)
from udsr_dsl.kernels.space import Space
from udsr_dsl.kernels.tables_and_plots import sections as sections, summary as summary, tables as tables
from udsr_dsl.language.spec import CheckedSpec

_SECONDS_PER_ENTRY = 1.5e-7  # of a posterior's covariance, on a slow processor


def predictions(result: KernelResult, source: Any) -> Columns:
    return result._forecast(read_table(source))


def intervals(result: KernelResult, source: Any, coverage: float, _: Callable[[str], None]) -> Columns:
    return result._forecast(read_table(source), coverage)


def search(checked: CheckedSpec, source: Any, request: Request) -> KernelResult:
    from udsr_dsl.kernels.beam_search import BeamSearch, BeamState, likelihood_on, warm_up  # loads numba
    from udsr_dsl.kernels.wild_rows import PASSED_OVER, trusted

    spec, table = bound_to(checked, source)
    assert table is not None
    data = observe(spec, table, request.seed)
    catalogue = Catalogue(Space(spec, [extent.levels for extent in data.search_sample.extents]))
    catalogue.require_any()
    likelihood = likelihood_on(request.device, data.search_sample)
    held = data.held.y if data.held else None
    checkpoint = request.journal.begin(data.rows.x, data.rows.y, data.rows.sigma, held)
    with reading("the checkpoint"):
        state = BeamState.restored(checkpoint) if checkpoint else BeamState()
    # One thread to a candidate is quicker than many to a matrix, and rounds alike whatever `jobs` is.
    with (
        threadpool_limits(1, "blas"),
        request.workers(warm_up, request.device, data.search_sample) as workers,
    ):
        search = BeamSearch(likelihood, catalogue, request, state, workers)
        reserve = min(_finishing_seconds(data), (request.stop.seconds or 0) / 2)
        stopped = search.run(request.jobs if request.device == "cpu" else 1, reserve)
        if not search.state.best:
            raise unfactorisable()
        best, notes = search.state.best, data.notes
        if len(data.inputs) > 1 and search.state.opening:
            best = trusted(best, search.state.opening[0], likelihood)
            notes += (PASSED_OVER,) * (best[0] is not search.state.best[0])
        front = _front([_tidied(model, catalogue.space) for model in best], data)
        model = front[-1].model
        components = _components(model, data)
    data = replace(data, notes=(*notes, *doubtful_periods(model.kernel, data)))
    evaluations = search.state.evaluations
    rivals = rivals_among([one for one in (*best, *search.state.beam) if one.bic >= model.bic], model)
    return KernelResult(components, evaluations, search.seconds, request.seed, stopped, front, data, rivals)


def _finishing_seconds(data: Observations) -> float:
    rows = data.sample.rows
    basis = rows if rows <= EXACT_ROWS else data.searched
    entries = data.searched**2 * (3 if len(data.inputs) > 1 else 1) + basis * rows
    if data.held:
        entries += basis * (rows + len(data.held.y)) * (5 if rows == data.searched else 1)
    return 0.05 + _SECONDS_PER_ENTRY * entries


def _tidied(model: Model, space: Space) -> Model:
    """The search cannot tell a lone WN from the noise, nor a product from one with a constant factor."""
    if model.kernel.kind == "WN":
        return replace(model, kernel=model.kernel.with_values(strength(model.whole)), noise=NO_NOISE)
    products = [(path, one.children) for path, one in model.kernel.places() if one.kind == "*"]
    constants = [(*at, i) for at, factors in products for i, k in enumerate(factors[:-1]) if k.kind == "C"]
    kernel = without(model.kernel, constants)
    return replace(model, kernel=kernel) if kernel and space.admits(kernel) else model


def _front(models: list[Model], data: Observations) -> tuple[Member, ...]:
    """Each model that scores better than every shorter one."""
    front: list[Model] = []
    for model in sorted(models, key=lambda model: (model.kernel.size, model.bic)):
        if not front or model.bic < front[-1].bic:
            front.append(model)
    affordable = front if data.sample.rows == data.searched else front[-1:]
    return tuple(Member(model, _held_out(model, data) if model in affordable else None) for model in front)


def _held_out(model: Model, data: Observations) -> float | None:
    if data.held is None:
        return None
    errors = posterior_of(model, data).mean(data.points(data.held.x)) - data.target.standard(data.held.y)
    return float(np.sqrt(np.mean(errors**2))) * data.target.spread


def _components(model: Model, data: Observations) -> tuple[Component, ...]:
    points, posterior, components = data.search_sample.points, Posterior(model, data.search_sample), []
    for term in terms_of(model.kernel):
        if is_noise(term):
            values = np.sqrt(prior_variance(term, points))
            size = np.sqrt(np.mean(values**2))
        else:
            size = (values := posterior.mean(points, term)).std()
        text, sentence = text_of(term, data.names), TermDescription(term, values, data).sentence()
        components.append(Component(text, sentence, float(size) * data.target.spread, term))
    return tuple(sorted(components, key=lambda part: (is_noise(part._term), -part.size)))
