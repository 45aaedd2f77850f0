"""One search for a kernel, from the table to the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from udsr_dsl.family.request import Request
from udsr_dsl.kernels.catalogue import Catalogue
from udsr_dsl.kernels.fitting import Fit
from udsr_dsl.kernels.kernel import node, strength, text_of, without
from udsr_dsl.kernels.likelihood import CompiledLikelihood, Likelihood
from udsr_dsl.kernels.model import NO_NOISE, Model
from udsr_dsl.kernels.observations import EXACT_ROWS, Observations, bound_to, observe
from udsr_dsl.kernels.posterior import Posterior, prior_variance, unfactorisable
from udsr_dsl.kernels.result import Component, KernelResult, Member, posterior_of
from udsr_dsl.kernels.sample import Sample
from udsr_dsl.kernels.search import Search
from udsr_dsl.kernels.sentences import describe_term, doubtful_periods
from udsr_dsl.kernels.space import Space
from udsr_dsl.kernels.state import State, restored
from udsr_dsl.kernels.terms import is_noise, terms_of
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.numerics.notice import compile_notice
from udsr_dsl.runs.manifest import reading

_SECONDS_PER_ENTRY = 1.5e-7  # of a posterior's covariance, on a slow processor


def run(checked: CheckedSpec, source: Any, request: Request) -> KernelResult:
    spec, table = bound_to(checked, source)
    assert table is not None
    data = observe(spec, table, request.seed)
    catalogue = Catalogue(Space(spec, [extent.levels for extent in data.search_sample.extents]))
    catalogue.require_any()
    likelihood = _likelihood(data.search_sample, request.device)
    held = data.held.y if data.held else None
    checkpoint = request.journal.begin(data.rows.x, data.rows.y, data.rows.sigma, held)
    with reading("the checkpoint"):
        state = restored(checkpoint) if checkpoint else State()
    # One thread to a candidate is quicker than many to a matrix, and rounds alike whatever `jobs` is.
    with threadpool_limits(1, "blas"):
        search = Search(likelihood, catalogue, request, state)
        reserve = min(_finishing_seconds(data), (request.stop.seconds or 0) / 2)
        stopped = search.run(request.jobs if request.device == "cpu" else 1, reserve)
        if not search.state.best:
            raise unfactorisable()
        result = _finished([_tidied(model, catalogue.space) for model in search.state.best], data)
    return replace(
        result,
        evaluations=search.state.evaluations,
        seconds=search.seconds,
        seed=request.seed,
        stopped=stopped,
    )


def _likelihood(sample: Sample, device: str) -> Likelihood:
    if device != "cpu":
        from udsr_dsl.kernels.device import TorchLikelihood, device_named

        return TorchLikelihood(sample, device_named(device))
    likelihood = CompiledLikelihood(sample)
    with compile_notice():  # before the clock starts
        Fit(Model(node("WN"), 0.0), CompiledLikelihood(sample.take(slice(2)))).advance(0, 0.0)
    return likelihood


def _finishing_seconds(data: Observations) -> float:
    rows = data.sample.rows
    basis = rows if rows <= EXACT_ROWS else data.searched
    entries = data.searched**2 + basis * rows
    if data.held:
        entries += basis * (rows + len(data.held.y)) * (5 if rows == data.searched else 1)
    return 0.05 + _SECONDS_PER_ENTRY * entries


def _tidied(model: Model, space: Space) -> Model:
    """The search cannot tell a lone WN from the noise, nor a product from one with a constant factor."""
    if model.kernel.kind == "WN":
        return replace(model, kernel=model.kernel.with_values(strength(model.whole)), noise=NO_NOISE)
    products = [(path, one.children) for path, one in model.kernel.places() if one.kind == "*"]
    constants = [
        (*path, i) for path, factors in products for i, one in enumerate(factors[:-1]) if one.kind == "C"
    ]
    kernel = without(model.kernel, constants)
    return replace(model, kernel=kernel) if kernel and space.admits(kernel) else model


def _finished(models: Sequence[Model], data: Observations) -> KernelResult:
    """The front holds each model that scores better than every shorter one."""
    front: list[Model] = []
    for model in sorted(models, key=lambda model: (model.kernel.size, model.bic)):
        if not front or model.bic < front[-1].bic:
            front.append(model)
    affordable = front if data.sample.rows == data.searched else front[-1:]
    members = [Member(model, _held_out(model, data) if model in affordable else None) for model in front]
    data = replace(data, notes=(*data.notes, *doubtful_periods(front[-1].kernel, data)))
    return KernelResult(_components(front[-1], data), 0, 0.0, 0, "", tuple(members), data)


def _held_out(model: Model, data: Observations) -> float | None:
    if data.held is None:
        return None
    errors = posterior_of(model, data).mean(data.points(data.held.x)) - data.target.standard(data.held.y)
    return float(np.sqrt(np.mean(errors**2))) * data.target.spread


def _components(model: Model, data: Observations) -> tuple[Component, ...]:
    sample, names = data.search_sample, [axis.name for axis in data.inputs]
    posterior, components = Posterior(model, sample), []
    for term in terms_of(model.kernel):
        if is_noise(term):
            values = np.sqrt(prior_variance(term, sample.points))
            size = np.sqrt(np.mean(values**2))
        else:
            size = (values := posterior.mean(sample.points, term)).std()
        sentence = describe_term(term, values, data)
        components.append(Component(text_of(term, names), sentence, float(size) * data.target.spread, term))
    return tuple(sorted(components, key=lambda part: (is_noise(part._term), -part.size)))
